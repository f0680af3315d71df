"""Recording which files a recipe wrote, so that it never overwrites other files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fa_eg2._io.files import compute_checksum, compute_fingerprint, write_json
from fa_eg2._io.overwriting import check_output
from fa_eg2.training.config import RecipeConfig


class OutputRegistry:
    """The record is in the work directory. With `overwrite`, only the recipe's inputs are protected."""

    def __init__(self, config: RecipeConfig, overwrite: bool = False) -> None:
        self._record_path = config.work / f"written-{compute_fingerprint(config.output)}.json"
        self._overwrite = overwrite
        sources = [
            *(text.path for text in config.text),
            *(speech.manifest for speech in config.speech.values()),
        ]
        self._inputs = {*map(Path, sources), *(source.path for source in config.word_lists)}

    def is_replaceable(self, path: Path) -> bool:
        """Whether `path` is missing, or unchanged since this recipe wrote it."""
        return not path.is_file() or self._read_checksums().get(str(path), -1) in (
            None,
            compute_checksum(path),
        )

    def check_replaceable(self, paths: list[Path]) -> None:
        """Raise `InputError` if one of `paths` must not be overwritten."""
        for path in paths:
            check_output(path, self._inputs, overwrite=self._overwrite, is_generated=self.is_replaceable)

    @contextmanager
    def claim(self, paths: list[Path]) -> Iterator[None]:
        """Record `paths` before the block writes them, so that a run killed inside it can resume."""
        self.check_replaceable(paths)
        write_json(self._record_path, self._read_checksums() | dict.fromkeys(map(str, paths)))
        yield
        write_json(
            self._record_path,
            self._read_checksums()
            | {str(path): compute_checksum(path) if path.is_file() else -1 for path in paths},
        )

    def _read_checksums(self) -> dict[str, int | None]:
        """Each output's checksum, or None if it was still being written."""
        return json.loads(self._record_path.read_bytes()) if self._record_path.is_file() else {}
