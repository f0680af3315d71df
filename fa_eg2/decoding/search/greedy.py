"""Greedy decoding of the character head."""

from collections.abc import Callable
from statistics import geometric_mean

import numpy as np

from fa_eg2.decoding.base import Hypothesis, TimedWord
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.text.letters import ALPHABET, BLANK, SPACE


class CtcGreedySearch:
    """Takes each frame's argmax, merges repeats and drops blanks. `spell` gives written forms."""

    def __init__(self, spell: Callable[[str], str] = str) -> None:
        self._spell = spell
        self._previous_class = BLANK
        self._words: list[list[tuple[str, int, float]]] = [[]]  # each letter, its frame and its probability

    def advance(self, posteriors: Posteriors) -> None:
        class_ids = np.append(self._previous_class, posteriors.letters.argmax(axis=1))
        for index in np.flatnonzero((class_ids[1:] != class_ids[:-1]) & (class_ids[1:] != BLANK)).tolist():
            letter = class_ids[index + 1]
            if letter == SPACE:
                self._words.append([])
            else:
                probability = posteriors.letters[index, letter].item()
                self._words[-1].append((ALPHABET[letter], posteriors.start + index, probability))
        self._previous_class = class_ids[-1]

    def get_best_words(self) -> list[TimedWord]:
        unzipped = (zip(*word, strict=True) for word in self._words if word)
        return [
            TimedWord(self._spell("".join(letters)), frames[0], frames[-1], geometric_mean(probabilities))
            for letters, frames, probabilities in unzipped
        ]

    def commit(self) -> list[Hypothesis]:
        words, self._words = self.get_best_words(), [[]]
        return [Hypothesis(tuple(words))]
