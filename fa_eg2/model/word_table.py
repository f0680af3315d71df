"""The vocabulary and its int8 table of text embeddings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats
from fa_eg2.errors import ModelError

VOCABULARY_FILE = "vocab_fa.txt"
TABLE_FILE = "word_table_fa.int8.npy"
EMBEDDING_SIZE = 768

# Rows have unit length, so they share one scale. Stored bytes are offset by ZERO_POINT.
QUANTIZATION_SCALE = 1 / 768
ZERO_POINT = 128


@dataclass(frozen=True)
class WordTable:
    words: list[str]
    rows: NDArray[np.uint8]

    @classmethod
    def load(cls, directory: Path) -> "WordTable":
        try:
            words = (directory / VOCABULARY_FILE).read_text("utf-8").split()
            rows = np.load(directory / TABLE_FILE, mmap_mode="r")
        except (OSError, ValueError, EOFError) as error:
            raise ModelError(f"the word table in {directory} is missing or damaged: {error}") from None
        if rows.shape != (len(words), EMBEDDING_SIZE) or rows.dtype != np.uint8:
            raise ModelError(
                f"{directory}: {len(words)} words, but a {rows.dtype} table of shape {rows.shape}"
            )
        return cls(words, rows)


def quantize_rows(unit_rows: Floats) -> NDArray[np.uint8]:
    return np.asarray(np.rint(unit_rows / QUANTIZATION_SCALE + ZERO_POINT).clip(0, 255), np.uint8)


def dequantize_rows(rows: NDArray[np.uint8]) -> Floats:
    return (rows.astype(np.float32) - np.float32(ZERO_POINT)) * np.float32(QUANTIZATION_SCALE)
