"""Word scores for a search, from the language model, its lexicon and the hotwords."""

import math
from functools import lru_cache
from typing import NamedTuple

from fa_eg2.decoding.base import DecodingConfig
from fa_eg2.decoding.biasing.bias import HotwordBias, PrefixMatch, compute_cancellation_factor
from fa_eg2.lm.mixture import Context, LanguageModel

_CACHE_SIZE = 1 << 15


class ScorerState(NamedTuple):
    """The state on which the next word's score depends."""

    context: Context
    match: PrefixMatch | None = None  # the incomplete hotword match


class WordScorer:
    """Scores are factors of a hypothesis's probability. Any number of searches can share a scorer."""

    def __init__(self, lm: LanguageModel, config: DecodingConfig, bias: HotwordBias | None = None) -> None:
        self.lm, self.config, self.bias = lm, config, bias
        self.start = ScorerState(lm.start)
        self.estimate_prefix_score = lru_cache(2 * _CACHE_SIZE)(self._estimate_prefix_score)
        self.get_spellings = lru_cache(_CACHE_SIZE)(self._get_spellings)

    def score_word(
        self, state: ScorerState, word: str, *, after_pause: bool, min_score: float
    ) -> tuple[float, ScorerState]:
        """Return the word's score and the next state.

        Args:
            after_pause: Whether a pause precedes the word, which makes a sentence boundary more probable.
            min_score: The score of an out-of-vocabulary word, before the insertion bonus.
        """
        probability, context = self.lm.score_word(state.context, word, after_pause)
        match, alpha = None, self.config.alpha
        if self.bias:
            unknown_probability = max(min_score ** (1 / max(alpha, 0.1)), 1e-100)
            probability, match = self.bias.advance_match(
                state.match, word, max(probability, unknown_probability)
            )
            min_score = 0
        return max(probability**alpha, min_score) * math.exp(self.config.beta), ScorerState(context, match)

    def score_end(self, state: ScorerState) -> float:
        """Return the score of ending the phrase in `state`."""
        return float(
            (self.lm.score_end(state.context) * compute_cancellation_factor(state.match)) ** self.config.alpha
        )

    def score_unknown(self, letters: str) -> float:
        """Return the score of an out-of-vocabulary word."""
        return math.exp(max(self.config.unknown + self.config.unknown_letter * len(letters), -300))

    def _get_spellings(self, pronunciation: str) -> tuple[tuple[str, float], ...]:
        """Return the words with this pronunciation, each with an upper bound on its score."""
        if known := self.lm.get_spellings(pronunciation):
            return tuple((word, math.inf) for word in known)
        return (
            (
                pronunciation,
                math.inf if self.bias else self.score_unknown(pronunciation) * math.exp(self.config.beta),
            ),
        )

    def _estimate_prefix_score(self, prefix: str) -> float:
        """Return the look-ahead score: the best unigram score of a word that starts with `prefix`."""
        probability = self.lm.get_best_unigram(prefix) + (self.bias.get_max_boost(prefix) if self.bias else 0)
        return float(max(probability**self.config.alpha, self.score_unknown(prefix)))
