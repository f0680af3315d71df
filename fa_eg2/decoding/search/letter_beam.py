"""A CTC prefix beam search over the character head, with the lexicon, language model and word head.

Scores are probabilities, rescaled at every frame, because multiplication is faster than log addition in
Python.

Paths with the same language model state and word prefix are recombined. The lower-scoring one is recorded on
the survivor and yields an n-best entry: its own words up to that point, followed by the survivor's.
"""

import heapq
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.decoding.base import DecodingConfig, Hypothesis, TimedWord
from fa_eg2.decoding.search.word_scores import ScorerState, WordScorer
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.text.letters import ALPHABET, BLANK, HOMOPHONES, to_sounded_form

_HOMOPHONE_WEIGHT = 0.1  # the fraction of a letter's probability that is added to each homophone
_SUPPORT_FLOOR = 0.02  # added to the word head's probability, which bounds its penalty
_NEUTRAL_SUPPORT = 0.25  # the word head's probability that leaves a score unchanged
_MIN_BLANK_PROBABILITY = 1e-30  # prevents every hypothesis from reaching zero probability
# A wide search releases the GIL periodically, so that it does not block the encoder's threads.
_GIL_RELEASE_INTERVAL, _GIL_RELEASE_PATH_COUNT = 2, 30
_BASE_HYPOTHESIS_COUNT, _HYPOTHESES_PER_WORD = 12, 4  # the n-best size grows with the phrase length

# A word's letters, as a reversed linked list: (previous letters, frame, probability). One node is allocated
# for each extension, and a plain tuple is several times cheaper than a named one.
_Letters: TypeAlias = "tuple[_Letters, int, float] | None"


class _History(NamedTuple):
    """A path's complete words, as a reversed linked list."""

    state: ScorerState
    state_hash: int
    words_hash: int = 0
    length: int = 0
    previous: "_History | None" = None
    word: str = ""
    letters: _Letters = None


class _RecombinedPath(NamedTuple):
    """A history that was recombined into a path, as a reversed linked list."""

    previous: "_RecombinedPath | None"
    history: _History
    replaced_count: int  # the number of the path's leading words that it replaces
    odds: float


@dataclass(slots=True)
class _PrefixPath:
    history: _History
    prefix: str  # the letters of the incomplete word
    letters: _Letters
    look_ahead: float  # the factor in `total` that estimates the incomplete word's score
    recombined: _RecombinedPath | None
    total: float
    blank_mass: float = 0.0  # the part of `total` from alignments that end in a blank


class CtcPrefixBeamSearch:
    """`spell` formats out-of-vocabulary words. `word_head_weight` is an exponent."""

    def __init__(
        self, scorer: WordScorer, word_head_weight: float, spell: Callable[[str], str] = str
    ) -> None:
        self._scorer, self._word_head_weight, self._spell = scorer, word_head_weight, spell
        self._config, self._min_odds = scorer.config, math.exp(-scorer.config.beam_margin)
        self.restart(scorer.start)

    def advance(self, posteriors: Posteriors) -> None:
        letters = share_homophones(posteriors.letters)
        candidates = _select_candidates(letters, self._config.min_token_probability)
        blanks = np.maximum(letters[:, BLANK] * math.exp(self._config.blank), _MIN_BLANK_PROBABILITY)
        support = {entry.frame: entry.words for entry in posteriors.word_posteriors}
        for index, blank in enumerate(blanks.tolist()):
            if index in candidates:
                frame = posteriors.start + index
                self._decode_frame(frame, blank, candidates[index], support.get(frame, {}))
                if index % _GIL_RELEASE_INTERVAL == 0 and len(self._paths) > _GIL_RELEASE_PATH_COUNT:
                    time.sleep(0)
            elif index - 1 in candidates or index == 0:
                for path in self._paths:
                    path.blank_mass = path.total

    def get_best_words(self) -> list[TimedWord]:
        return list(self._build_words(max(self._score_endings(), key=itemgetter(0))[1]))

    def commit(self) -> list[Hypothesis]:
        totals: dict[int, float] = {}
        ends: dict[int, tuple[_History, _RecombinedPath | None]] = {}
        for score, history, recombined in sorted(self._score_endings(), key=itemgetter(0), reverse=True):
            totals[history.words_hash] = totals.get(history.words_hash, 0) + score
            ends.setdefault(history.words_hash, (history, recombined))
        winner = max(totals, key=totals.__getitem__)
        history, recombined_path = ends[winner]
        best, best_total = self._build_words(history), totals.pop(winner) or 1
        others = {
            (key, len(best)): (total / best_total, ends[key][0], len(best)) for key, total in totals.items()
        }
        while recombined_path:
            key = recombined_path.history.words_hash, recombined_path.replaced_count
            if key not in others or others[key][0] < recombined_path.odds:
                others[key] = recombined_path.odds, recombined_path.history, recombined_path.replaced_count
            recombined_path = recombined_path.previous
        n_best = heapq.nlargest(
            _BASE_HYPOTHESIS_COUNT + _HYPOTHESES_PER_WORD * len(best), others.values(), itemgetter(0)
        )
        hypotheses = [
            Hypothesis(self._build_words(start) + best[replaced_count:], math.log(odds))
            for odds, start, replaced_count in n_best
            if odds >= self._min_odds
        ]
        self.restart(ScorerState(history.state.context))
        return [Hypothesis(best), *hypotheses]

    def restart(self, state: ScorerState) -> None:
        """Discard all paths, and start a phrase in `state`."""
        self._paths = [_PrefixPath(_History(state, hash(state)), "", None, 1.0, None, 1.0, 1.0)]  # best first
        self._word_score_cache: dict[tuple[int, str, bool], tuple[float, ScorerState, int]] = {}
        self._words_cache: dict[int, tuple[_History, tuple[TimedWord, ...]]] = {}

    def _decode_frame(
        self, frame: int, blank: float, letters: dict[str, float], support: dict[str, float]
    ) -> None:
        """Extend each path by each of `letters`, which are sorted by decreasing probability."""
        look_ahead, scale, starts = self._scorer.estimate_prefix_score, 1 / self._paths[0].total, []
        for path in self._paths:  # unextended paths come first, because they set the threshold
            total, blank_mass, prefix = path.total * scale, path.blank_mass * scale, path.prefix
            last = prefix[-1] if prefix else " "
            starts.append((path, total, blank_mass, last, path.recombined))
            # A letter that repeats the last one is a new letter only after a blank. A space never is.
            repeating = total - blank_mass if prefix else total
            path.blank_mass = total * blank
            path.total = total * blank + repeating * letters.get(last, 0.0)
        beam, candidates = _Beam(self._paths, self._config, self._min_odds), letters.items()
        threshold, max_probability = beam.threshold, next(iter(letters.values()))
        for path, total, blank_mass, last, recombined in starts:
            if total * max_probability < threshold:
                break
            for letter, probability in candidates:
                if (mass := total * probability) < threshold:
                    break
                if letter == last:
                    mass = blank_mass * probability
                if letter != " ":
                    estimate = look_ahead(next_prefix := path.prefix + letter)
                    if (new_total := mass * estimate / path.look_ahead) > threshold:
                        letter_chain = (path.letters, frame, probability)
                        threshold = beam.add(
                            _PrefixPath(
                                path.history, next_prefix, letter_chain, estimate, recombined, new_total
                            )
                        )
                elif path.prefix:
                    for new_total, history in self._complete_word(path, mass, support, threshold):
                        threshold = beam.add(_PrefixPath(history, "", None, 1.0, recombined, new_total))
        self._paths = beam.get_sorted_paths()

    def _complete_word(
        self, path: _PrefixPath, mass: float, support: dict[str, float], threshold: float
    ) -> list[tuple[float, _History]]:
        """Return the score and history of each word that `path.prefix` spells, above `threshold`."""
        scorer, previous, pronunciation, results = self._scorer, path.history, path.prefix, []
        for word, max_score in scorer.get_spellings(pronunciation):
            # A hotword may be outside the word head's vocabulary, and must not be penalized for it.
            is_hotword = scorer.bias and scorer.bias.contains_word(word)
            word_support = max(support.values(), default=0) if is_hotword else support.get(word, 0)
            factor = (
                mass
                * ((word_support + _SUPPORT_FLOOR) / _NEUTRAL_SUPPORT) ** self._word_head_weight
                / path.look_ahead
            )
            if factor * max_score <= threshold:
                continue
            key = previous.state_hash, word, (after_pause := not previous.length)
            if (cached := self._word_score_cache.get(key)) is None:
                score, state = scorer.score_word(
                    previous.state,
                    word,
                    after_pause=after_pause,
                    min_score=scorer.score_unknown(pronunciation),
                )
                cached = self._word_score_cache[key] = score, state, hash(state)
            score, state, state_hash = cached
            if (new_total := factor * score) > threshold:
                words_hash = hash((previous.words_hash, word))
                history = _History(
                    state, state_hash, words_hash, previous.length + 1, previous, word, path.letters
                )
                results.append((new_total, history))
        return results

    def _score_endings(self) -> Iterator[tuple[float, _History, _RecombinedPath | None]]:
        """Yield each hypothesis with its score if the phrase ends at this frame."""
        for path in self._paths:
            completed = (
                self._complete_word(path, path.total, {}, -1) if path.prefix else [(path.total, path.history)]
            )
            for score, history in completed:
                yield score * self._scorer.score_end(history.state), history, path.recombined

    def _build_words(self, history: _History) -> tuple[TimedWord, ...]:
        """Histories share prefixes, so each one's words are cached until the phrase ends."""
        if history.previous is None:
            return ()
        if id(history) not in self._words_cache:
            frames, product, letters = [], 1.0, history.letters
            while letters:
                letters, frame, probability = letters
                frames.append(frame)
                product *= probability
            known = self._scorer.lm.get_spellings(to_sounded_form(history.word))
            text = history.word if known else self._spell(history.word)
            word = TimedWord(text, frames[-1], frames[0], min(product ** (1 / len(frames)), 1.0))
            self._words_cache[id(history)] = history, (*self._build_words(history.previous), word)
        return self._words_cache[id(history)][1]


class _Beam:
    """One frame's paths, with at most one for each state and word prefix.

    Attributes:
        threshold: The score below which a path is pruned. It rises as better paths are added.
    """

    def __init__(self, paths: list[_PrefixPath], config: DecodingConfig, min_odds: float) -> None:
        self._paths = {(path.history.state_hash, path.prefix): path for path in paths}
        self._size = config.beam
        self._sum_recombined_paths = config.sum_recombined_paths
        self._min_odds = min_odds
        self._top_scores = sorted(map(_get_total, paths))  # a min-heap of at most `_size` scores
        self.threshold = max(
            self._top_scores[-1] * self._min_odds, self._top_scores[0] if len(paths) == self._size else 0
        )

    def add(self, new_path: _PrefixPath) -> float:
        """Add a path and return the threshold. Recombination keeps the more probable path's words."""
        total, threshold = new_path.total, self.threshold
        winner = self._paths.setdefault(key := (new_path.history.state_hash, new_path.prefix), new_path)
        if winner is not new_path:
            loser = new_path
            if total > winner.total:
                self._paths[key], winner, loser = new_path, new_path, winner
            has_other_words = winner.history.words_hash != loser.history.words_hash
            if has_other_words:
                odds = loser.total / winner.total
                winner.recombined = _RecombinedPath(
                    winner.recombined, loser.history, winner.history.length, odds
                )
            if self._sum_recombined_paths or not has_other_words:
                winner.total += loser.total
                winner.blank_mass += loser.blank_mass
        elif len(self._top_scores) < self._size:
            heapq.heappush(self._top_scores, total)
        else:
            heapq.heappushpop(self._top_scores, total)
            if self._top_scores[0] > threshold:
                threshold = self._top_scores[0]
        if total * self._min_odds > threshold:
            threshold = total * self._min_odds
        self.threshold = threshold
        return threshold

    def get_sorted_paths(self) -> list[_PrefixPath]:
        threshold = self.threshold
        paths = [path for path in self._paths.values() if path.total >= threshold]
        paths.sort(key=_get_total, reverse=True)
        return paths[: self._size]


_get_total = attrgetter("total")


def _select_candidates(letters: Floats, min_probability: float) -> dict[int, dict[str, float]]:
    """Return each frame's letters above `min_probability`, most probable first, if it has any."""
    frames, classes = np.nonzero(letters[:, :BLANK] > min_probability)
    probabilities = letters[frames, classes]
    order = np.lexsort((-probabilities, frames))
    candidates: dict[int, dict[str, float]] = {}
    for index, class_id, probability in zip(
        *(a[order].tolist() for a in (frames, classes, probabilities)), strict=True
    ):
        candidates.setdefault(index, {})[ALPHABET[class_id]] = probability
    return candidates


def share_homophones(letters: Floats) -> Floats:
    """Homophones such as س, ص and ث are acoustically identical, so the lexicon must decide."""
    letters = letters.copy()
    for group in HOMOPHONES:
        columns = letters[:, group]
        letters[:, group] = columns + _HOMOPHONE_WEIGHT * (columns.sum(axis=1, keepdims=True) - columns)
    return letters
