"""Hugging Face's Parquet files: text, and speech with its audio embedded."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fa_eg2._io.files import build_directory_once, compute_fingerprint, get_file_signature, get_safe_suffix
from fa_eg2._runtime.progress import track_progress
from fa_eg2.data.columns import COLUMNS
from fa_eg2.errors import InputError

_MANIFEST = "manifest.jsonl"


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def read_texts(file: Path) -> Iterator[str]:
    return (row["text"] for row in _read_rows(file, ["text"]) if row["text"])


def extract_clips(files: Sequence[Path], source_directory: Path) -> Path:
    """Write each clip's bytes to a file, unless already done, and return the path of their manifest."""

    def build(directory: Path) -> None:
        (directory / "clips").mkdir()
        rows = ((file, row) for file in files for row in _read_rows(file, ["audio", "text", "speaker"]))
        with (directory / _MANIFEST).open("w", encoding="utf-8") as manifest:
            for index, (file, row) in enumerate(track_progress(rows, "Unpacking clips")):
                audio = row.pop("audio") or {}
                original_path = audio.get("path") or ""
                path = f"clips/{index:06}{get_safe_suffix(original_path)}"
                if audio.get("bytes") is None and original_path:
                    path = str(file.parent / original_path)
                else:
                    (directory / path).write_bytes(audio.get("bytes") or b"")
                print(json.dumps({**row, "path": path, "text": row["text"] or ""}), file=manifest)

    name = compute_fingerprint([(file.resolve(), get_file_signature(file)) for file in files])
    return build_directory_once(source_directory / f"clips-{name}", build) / _MANIFEST


def _read_rows(file: Path, keys: list[str]) -> Iterator[dict[str, Any]]:
    try:
        # Read in small batches, since one row group can hold gigabytes of audio.
        with pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as table:
            columns = _find_columns(file, table.schema_arrow, keys)
            for batch in table.iter_batches(64, columns=list(columns.values()), use_threads=False):
                for row in batch.to_pylist():
                    yield {name: row[column] for name, column in columns.items()}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is damaged, or not Parquet: {error}") from None


def _find_columns(file: Path, schema: pa.Schema, keys: list[str]) -> dict[str, str]:
    names = {name.lower(): name for name in schema.names}
    aliases = {"text": COLUMNS["sentence"] + COLUMNS["text"], "speaker": COLUMNS["speaker"]}
    candidates = {key: [names[alias] for alias in aliases[key] if alias in names] for key in aliases}
    structs = (field for field in schema if pa.types.is_struct(field.type))
    candidates["audio"] = [field.name for field in structs if field.type.get_field_index("bytes") >= 0]
    candidates["audio"].sort(key=lambda name: name != "audio")
    for key in keys:
        if not candidates[key] and key != "speaker":
            raise InputError(f"{file} has no {key} column; it has {', '.join(schema.names)}")
    return {key: candidates[key][0] for key in keys if candidates[key]}
