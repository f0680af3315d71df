"""The rescoring head: a small network on the text encoder that scores each word in context.

It compares a text with its edited copies in one pass. The text is encoded whole. An edit adds only its own
words and their neighbours, which attend to the rest of the text except the words that they replace. An edit
therefore costs about four tokens at any text length.
"""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fa_eg2._onnx.session import open_session
from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.xlm_roberta.model import TextEncoder, pool_subwords
from fa_eg2.encoders.xlm_roberta.tokenizer import END_ID, START_ID

CONTEXT_WORDS = 6  # the number of preceding words that the encoder receives


class HypothesisEdit(NamedTuple):
    """Replaces a text's words `start:end` with `words`."""

    start: int
    end: int
    words: tuple[str, ...]


class RescoringHead:
    """`head` is the path of the ONNX graph. Any number of threads can share an instance."""

    def __init__(self, encoder: TextEncoder, head: Path) -> None:
        # numpy's product would wake BLAS threads, which then spin on the cores that the encoder needs.
        self._encoder, self._head = encoder, open_session(head)

    def score_edits(
        self, context_words: Sequence[str], words: Sequence[str], edits: Sequence[HypothesisEdit]
    ) -> tuple[Floats, Floats]:
        """Return the score of each of `words`, and the log odds that each edit adds.

        Args:
            context_words: The words that precede `words`.
        """
        rows, signs = compute_edit_features(self._encoder, context_words, words, edits)
        scores = self._head.run(None, {"features": rows})[0]
        return scores[: len(words)], (signs * scores).sum(axis=1)


def compute_edit_features(
    encoder: TextEncoder, context_words: Sequence[str], words: Sequence[str], edits: Sequence[HypothesisEdit]
) -> tuple[Floats, Floats]:
    """The head's input for a text and its edits.

    Returns:
        `[rows, FEATURE_DIM]`, with a row for each of `words`, one for the text's end, and then those of
        the edits. And `[edits, rows]`, which is 1 at the rows that an edit adds and -1 at those that
        it takes away.
    """
    tokenize = encoder.tokenizer.tokenize_word
    context = [START_ID, *chain(*map(tokenize, context_words[-CONTEXT_WORDS:]))]
    text = [*map(tokenize, words), [END_ID]]
    bounds = np.cumsum([len(context), *map(len, text)]).tolist()  # where each word's tokens start
    windows = [(max(edit.start - 1, 0), min(edit.end + 1, len(text))) for edit in edits]
    added = [
        [*text[start : edit.start], *map(tokenize, edit.words), *text[edit.end : end]]
        for edit, (start, end) in zip(edits, windows, strict=True)
    ]
    rows = [*text, *chain(*added)]
    ids, positions = [*context, *chain(*rows)], list(range(bounds[-1]))
    attention_mask = np.zeros((len(ids), len(ids)), bool)
    signs = np.zeros((len(edits), len(rows)), np.float32)
    attention_mask[:, : bounds[-1]] = True
    row = len(text)
    for sign, (start, end), edit_words in zip(signs, windows, added, strict=True):
        token_count = sum(map(len, edit_words))
        tokens = slice(len(positions), len(positions) + token_count)
        attention_mask[tokens, bounds[start] : bounds[end]], attention_mask[tokens, tokens] = False, True
        positions += range(bounds[start], bounds[start] + token_count)
        sign[start:end], sign[row : row + len(edit_words)] = -1, 1
        row += len(edit_words)
    return pool_subwords(encoder.encode(ids, positions, attention_mask)[len(context) :], rows), signs
