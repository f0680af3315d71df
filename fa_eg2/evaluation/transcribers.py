"""The interface of a system under evaluation, and its implementation for `Recognizer`."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from fa_eg2._io.files import compute_checksum
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.errors import AudioError
from fa_eg2.pipeline.options import TranscriptionOptions

if TYPE_CHECKING:
    from fa_eg2.recognizer import Recognizer

log = logging.getLogger(__name__)


class Transcriber(Protocol):
    """A system under test. It loads its model only when called, so a fully resumed run loads none."""

    @property
    def settings(self) -> object:
        """JSON-like values that are stored with its figures, for people to read."""

    def compute_identity(self) -> object:
        """Return JSON-like values that change whenever the transcripts could."""

    def __call__(self, clips: Iterable[Floats]) -> Iterator[str | AudioError]:
        """Yield the text of each clip, given as 16 kHz mono samples, in order."""


@dataclass(frozen=True)
class RecognizerTranscriber:
    """Transcribes just as `fa-eg2 transcribe` does."""

    load_recognizer: Callable[[], "Recognizer"]
    options: TranscriptionOptions
    settings: object
    compute_fingerprint: Callable[[], object]  # changes whenever the loaded recognizer would

    def compute_identity(self) -> object:
        """Include the source code, since users evaluate their changes to it."""
        source_checksums = sorted(map(compute_checksum, Path(__file__).parents[1].rglob("*.py")))
        return self.compute_fingerprint(), self.options.get_cache_key(), source_checksums

    def __call__(self, clips: Iterable[Floats]) -> Iterator[str | AudioError]:
        recognizer = self.load_recognizer()
        log.info("%s", recognizer.decoder)
        results = recognizer.transcribe_each(clips, SAMPLE_RATE, **vars(self.options))
        return (result if isinstance(result, AudioError) else result.text for result in results)
