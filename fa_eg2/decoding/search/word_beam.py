"""Decoding the word head: greedily, or by a prefix beam search over its top words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fa_eg2.decoding.base import Hypothesis, TimedWord
from fa_eg2.decoding.search.word_scores import ScorerState, WordScorer
from fa_eg2.lm.mixture import Context
from fa_eg2.model.acoustic.posteriors import Posteriors, WordPosterior
from fa_eg2.text.letters import SPACE

_MIN_ODDS = 1e-3  # a word with lower odds against the best is pruned
_UNKNOWN_WORD_PROBABILITY = 1e-9
_LETTER_FRAMES = 2  # the assumed duration of a letter, if no letter frames are available


@dataclass(frozen=True)
class _WordPath:
    state: ScorerState
    words: tuple[TimedWord, ...] = ()
    emission_frame: int = -2  # the frame that last emitted a word

    def is_repeat(self, word: str, frame: int) -> bool:
        return self.emission_frame == frame - 1 and self.words[-1].text == word


class WordBeamSearch:
    """Without a `scorer`, takes each frame's most probable word, merges repeats and drops blanks.

    `blank` is added to the log probability of each blank.
    """

    def __init__(self, scorer: WordScorer | None, blank: float = 0.0) -> None:
        self._blank = math.exp(blank)
        self._scorer, self._size = scorer, scorer.config.beam if scorer else 1
        self._beam: list[tuple[float, _WordPath]]  # each path with its probability
        self._reset(scorer.start if scorer else ScorerState(Context()))

    def advance(self, posteriors: Posteriors) -> None:
        letter_indices = np.flatnonzero(posteriors.letters.argmax(axis=1) < SPACE)
        self._letter_frames += (letter_indices + posteriors.start).tolist()
        for posterior in posteriors.word_posteriors:
            min_mass = _MIN_ODDS * max(posterior.blank, *posterior.words.values())
            extensions = [
                extension
                for mass, path in self._beam
                for extension in self._list_extensions(mass, path, posterior, min_mass)
            ]
            extensions.sort(key=lambda extension: -extension[0])
            merged: dict[tuple[tuple[str, ...], bool], tuple[float, _WordPath]] = {}
            for mass, path, word, state in extensions[: self._size]:
                extended = self._extend_path(path, posterior, word, state) if word else path
                key = tuple(timed_word.text for timed_word in extended.words), bool(word)
                previous_mass, best_path = merged.get(key, (0.0, extended))
                merged[key] = previous_mass + mass / extensions[0][0], best_path
            self._beam = list(merged.values())

    def get_best_words(self) -> list[TimedWord]:
        return list(self._rank_paths()[0][1].words)

    def commit(self) -> list[Hypothesis]:
        ranked = self._rank_paths()
        best_mass, winner = ranked[0]
        self._reset(ScorerState(winner.state.context))
        return [Hypothesis(path.words, math.log(mass / best_mass)) for mass, path in ranked if mass]

    def _reset(self, state: ScorerState) -> None:
        self._beam = [(1.0, _WordPath(state))]
        self._letter_frames: list[int] = []

    def _list_extensions(
        self, mass: float, path: _WordPath, posterior: WordPosterior, min_mass: float
    ) -> Iterator[tuple[float, _WordPath, str, ScorerState]]:
        """Yield each extension's probability, source path, emitted word (or "") and next state."""
        yield mass * posterior.blank * self._blank + 1e-30, path, "", path.state
        for word, probability in posterior.words.items():
            if mass * probability < min_mass:
                break
            score, state = 1.0, path.state
            if self._scorer and not path.is_repeat(word, posterior.frame):
                unknown_score = _UNKNOWN_WORD_PROBABILITY**self._scorer.config.alpha
                score, state = self._scorer.score_word(
                    state, word, after_pause=not path.words, min_score=unknown_score
                )
            yield mass * probability * score, path, word, state

    def _extend_path(
        self, path: _WordPath, posterior: WordPosterior, word: str, state: ScorerState
    ) -> _WordPath:
        if path.is_repeat(word, posterior.frame):
            return replace(path, emission_frame=posterior.frame)
        # A word is emitted after its letters, so their frames give its time.
        frames = [frame for frame in self._letter_frames if path.emission_frame < frame < posterior.frame]
        frames = frames or [
            max(posterior.frame - _LETTER_FRAMES * len(word), path.emission_frame),
            posterior.frame,
        ]
        timed = TimedWord(word, frames[0], frames[-1], posterior.words[word])
        return _WordPath(state, (*path.words, timed), posterior.frame)

    def _rank_paths(self) -> list[tuple[float, _WordPath]]:
        """Return the paths, sorted by their score if the phrase ends at this frame."""
        scorer = self._scorer
        scored = [(mass * (scorer.score_end(path.state) if scorer else 1), path) for mass, path in self._beam]
        return sorted(scored, key=lambda item: -item[0])
