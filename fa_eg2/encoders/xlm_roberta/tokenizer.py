"""The part of XLM-RoBERTa's vocabulary that Persian needs: its word pieces, and their embeddings."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.text.letters import WRITTEN_CHARACTERS, ZWNJ

START_ID, END_ID, _UNKNOWN_ID = 0, 2, 3  # XLM-RoBERTa's first pieces are `<s>`, `<pad>`, `</s>` and `<unk>`
_WORD_START = "▁"
_PERSIAN = re.compile(f"{_WORD_START}?[{WRITTEN_CHARACTERS}۰-۹،؛؟«»]*")
_LATIN = re.compile(f"{_WORD_START}?[!-~]+")
_LATIN_PIECE_COUNT = 1500  # the most frequent, which suffice to tokenize any hotword
_MAX_PIECE_LENGTH = 16  # characters
_UNKNOWN_SCORE = -100.0  # far below any piece's log probability
_MAX_WORD_PIECES = 8  # of one word; its further pieces are dropped


class SubwordTokenizer:
    """Loads a file that `write_subwords` wrote."""

    def __init__(self, file: Path) -> None:
        with np.load(file) as stored:
            self._rows, self._scales = stored["rows"], stored["steps"]
            pieces = zip(stored["pieces"].tobytes().decode().split(), stored["scores"].tolist(), strict=True)
        self._pieces = {piece: (index, score) for index, (piece, score) in enumerate(pieces)}
        self.tokenize_word = lru_cache(1 << 13)(self._tokenize_word)

    def get_embeddings(self, ids: list[int]) -> Floats:
        """`[len(ids), 768]`."""
        return np.asarray(self._rows[ids] * self._scales[ids])

    def _tokenize_word(self, word: str) -> list[int]:
        """At least one piece. XLM-RoBERTa's own tokenizer reads a ZWNJ as a space too."""
        parts = word.replace(ZWNJ, " ").split() or [""]
        return [index for part in parts for index in self._segment(_WORD_START + part)][:_MAX_WORD_PIECES]

    def _segment(self, text: str) -> tuple[int, ...]:
        """The likeliest pieces under the unigram model, by Viterbi. A character with no piece is `<unk>`."""
        best: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]  # for each prefix, its score and pieces
        for end in range(1, len(text) + 1):
            candidates = [(best[-1][0] + _UNKNOWN_SCORE, (*best[-1][1], _UNKNOWN_ID))]
            for start in range(max(end - _MAX_PIECE_LENGTH, 0), end):
                if entry := self._pieces.get(text[start:end]):
                    candidates.append((best[start][0] + entry[1], (*best[start][1], entry[0])))
            best.append(max(candidates, key=lambda candidate: candidate[0]))
        return best[-1][1]


def write_subwords(vocabulary: list[tuple[str, float]], embeddings: Floats, output_path: Path) -> None:
    """Keep the Persian pieces and a few Latin ones, with their embeddings in int8.

    Args:
        vocabulary: Every piece and its log probability, as `tokenizer.json` lists them.
        embeddings: `[len(vocabulary), 768]`.
    """
    persian = [index for index, (piece, _) in enumerate(vocabulary) if _PERSIAN.fullmatch(piece)]
    latin = [index for index, (piece, _) in enumerate(vocabulary) if _LATIN.fullmatch(piece)]
    letters = [index for index in latin if len(vocabulary[index][0]) == 1]
    kept = sorted({*range(_UNKNOWN_ID + 1), *persian, *latin[:_LATIN_PIECE_COUNT], *letters})
    scales = np.abs(embeddings[kept]).max(axis=1, keepdims=True) / 127
    np.savez(
        output_path,
        pieces=np.frombuffer(" ".join(vocabulary[index][0] for index in kept).encode(), np.uint8),
        scores=np.array([vocabulary[index][1] for index in kept], np.float32),
        rows=np.rint(embeddings[kept] / scales).astype(np.int8),
        steps=scales,
    )
