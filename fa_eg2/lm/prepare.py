"""Caching a model directory's language model in binary form, because parsing it is slow."""

from pathlib import Path

import numpy as np

from fa_eg2._hub.prepared import get_or_build_artifact
from fa_eg2.lm.kenlm_binary import write_probing
from fa_eg2.lm.lexicon import Lexicon
from fa_eg2.lm.ngram_file import NgramFile, load_kenlm, read_format_version

_BINARY_FILE, _WORDS_FILE, _UNIGRAMS_FILE = "lm.bin", "words.txt", "unigrams.npy"


def open_cached_lm(arpa: Path, checksum: int) -> NgramFile:
    """Open an ARPA file that fa-eg2 wrote, through its binary copy and sorted lexicon in the cache.

    The copy is named by the file's `checksum`. Raises `ModelError` if a newer release wrote the file.
    """

    def build_artifact(directory: Path) -> None:
        read_format_version(arpa)
        words = write_probing(arpa, directory / _BINARY_FILE)
        lexicon = NgramFile.from_model(load_kenlm(directory / _BINARY_FILE), words).lexicon
        (directory / _WORDS_FILE).write_text(lexicon.text, "utf-8")
        np.save(directory / _UNIGRAMS_FILE, lexicon.unigrams)

    directory = get_or_build_artifact(f"lm-3-{checksum:08x}", build_artifact)
    lexicon = Lexicon((directory / _WORDS_FILE).read_text("utf-8"), np.load(directory / _UNIGRAMS_FILE))
    return NgramFile(load_kenlm(directory / _BINARY_FILE), lexicon, {})
