"""Writing an imported reader as a model directory, with the shipped language model and heads."""

import io
import logging
from dataclasses import astuple
from pathlib import Path

import numpy as np

from fa_eg2._hub.prepared import get_or_build_artifact
from fa_eg2._io.files import StrPath, check_directory_empty, compute_fingerprint, get_file_signature
from fa_eg2.decoding.loading import DecoderFactory
from fa_eg2.encoders.embeddinggemma.download import SPEC
from fa_eg2.errors import InputError
from fa_eg2.importing.files import CheckpointFiles, find_checkpoint_files, find_reader_checkpoint
from fa_eg2.model.acoustic import imported as windows
from fa_eg2.model.directory import (
    CHARACTER_MODEL_FILE,
    DESCRIPTION_FILE,
    FRAMES_FILE,
    WORD_MODEL_FILE,
    ModelDirectory,
    store_files,
)
from fa_eg2.model.word_table import TABLE_FILE, VOCABULARY_FILE
from fa_eg2.text.letters import normalize_letters

log = logging.getLogger(__name__)

_CONVERSION_VERSION = 4  # increment it when the output changes; it names the cached conversions
_READER_FILES = (CHARACTER_MODEL_FILE, WORD_MODEL_FILE, VOCABULARY_FILE, TABLE_FILE)
# FA-EG2's tuned values. The rescoring head was trained on character CTC errors, so its weight is low.
_DECODING_CONFIG = {"alpha": 0.3, "beta": 1.0, "beam": 25, "rescoring_weight": 0.25, "rescoring_margin": 3.0}
_LAG = 0.15  # seconds: the reader emits a word up to 0.3 s after it ends


def resolve_model_directory(
    model: StrPath | None, table: Path | None, vocabulary: Path | None, encoder_directory: StrPath | None
) -> Path | None:
    """Return `model`, or, if it names FA-EG2's files, their cached conversion."""
    path = Path(model).expanduser() if model else None
    if (
        path is None
        or (path / DESCRIPTION_FILE).exists()
        or not (find_reader_checkpoint(path) or path.suffix == ".pt")
    ):
        if table or vocabulary:
            raise InputError("--word-table and --vocab go with an FA-EG2 checkpoint, named by --model")
        return path
    files = find_checkpoint_files(path, table, vocabulary)
    file_keys = [(file.resolve(), get_file_signature(file)) for file in astuple(files) if file.exists()]
    shipped_checksums = ModelDirectory.open().drop_accurate_branch().checksums
    name = f"imported-{compute_fingerprint(_CONVERSION_VERSION, shipped_checksums, file_keys)}"
    return get_or_build_artifact(name, lambda directory: import_model(files, directory, encoder_directory))


def import_model(
    files: CheckpointFiles, output_directory: Path, encoder_directory: StrPath | None = None
) -> None:
    """Write the model into `output_directory`, which must be new or empty. This requires torch.

    `encoder_directory` is the user's copy of EmbeddingGemma 2. Raises `ModelError` for files that do not fit.
    """
    from fa_eg2.importing.checkpoint import read_checkpoint
    from fa_eg2.importing.reader_graph import convert_checkpoint

    check_directory_empty(output_directory)
    log.info("Converting %s", files.reader)
    checkpoint, shipped = read_checkpoint(files, encoder_directory), ModelDirectory.open()
    graph, rows = convert_checkpoint(checkpoint)
    np.save(table := io.BytesIO(), rows)
    unfold = DecoderFactory(shipped).speller.unfold
    words = ["".join(unfold(normalize_letters(word)).split()) or word for word in checkpoint.words]
    contents: dict[str, bytes | Path] = {
        FRAMES_FILE: graph,
        VOCABULARY_FILE: "\n".join([*words, ""]).encode(),
        TABLE_FILE: table.getvalue(),
    }
    # The language model and the heads on text or encoder features do not depend on the reader.
    for name in shipped.drop_accurate_branch().checksums:
        if Path(name).name not in _READER_FILES:
            contents[name] = shipped.path / name
    ModelDirectory(
        path=output_directory,
        encoder=SPEC.name,
        reader=checkpoint.sizes,
        left_context_frames=windows.LEFT_CONTEXT_FRAMES,
        right_context_frames=windows.RIGHT_CONTEXT_FRAMES,
        word_context_frames=0,
        word_table=".",
        checksums=store_files(output_directory, contents),
        start_lag=_LAG,
        end_lag=_LAG,
        decoder="words",
        decoder_without_lm="words",
        decoding_configs={"words": _DECODING_CONFIG},
    ).save()
