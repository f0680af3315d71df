"""Fusion of two acoustic models, phrase by phrase.

The models' CTC peaks fall on different frames, so their posteriors cannot be averaged. Each is searched
separately instead. The pooled n-best lists are then scored by both CTC likelihoods and the language model,
and the winner takes every edit from the other hypotheses that raises its score.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from fa_eg2.audio.rates import FRAME_RATE
from fa_eg2.decoding.base import Hypothesis, TimedWord
from fa_eg2.decoding.ctc_scores import compute_ctc_log_likelihoods
from fa_eg2.decoding.rescoring.variants import (
    Variant,
    build_variants,
    get_word_texts,
    select_winning_variants,
)
from fa_eg2.decoding.search.letter_beam import CtcPrefixBeamSearch, share_homophones
from fa_eg2.decoding.search.word_scores import ScorerState, WordScorer
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.text.letters import BLANK, to_sounded_form

Words = tuple[TimedWord, ...]

_MAX_ROUNDS = 4
# The auxiliary model has collapsed if its best hypothesis falls short of the primary's by either of these.
_COLLAPSE_LETTER_RATIO, _COLLAPSE_CONFIDENCE_MARGIN = 0.6, 0.12
_MIN_TRUSTED_LETTERS, _MIN_TRUSTED_CONFIDENCE = 15, 0.7  # of the primary model's best hypothesis
_MAX_FRAMES = 90 * FRAME_RATE  # longer than any phrase; bounds memory where the VAD passes non-speech audio


class EnsembleSearch:
    """Searches the `letters` of each `Posteriors` with `primary`, and its `auxiliary` with `auxiliary`."""

    def __init__(
        self, primary: CtcPrefixBeamSearch, auxiliary: CtcPrefixBeamSearch, scorer: WordScorer
    ) -> None:
        self._primary, self._auxiliary, self._scorer = primary, auxiliary, scorer
        self._config, self._state = scorer.config, scorer.start
        self._blocks: list[Posteriors] = []  # of the open phrase

    def advance(self, posteriors: Posteriors) -> None:
        assert posteriors.auxiliary is not None
        self._primary.advance(posteriors)
        self._auxiliary.advance(Posteriors(posteriors.start, posteriors.auxiliary))
        self._blocks.append(posteriors)
        while posteriors.end - self._blocks[0].end > _MAX_FRAMES:
            del self._blocks[0]

    def get_best_words(self) -> list[TimedWord]:
        return self._primary.get_best_words()

    def commit(self) -> list[Hypothesis]:
        n_bests = self._primary.commit(), self._auxiliary.commit()
        blocks, self._blocks = self._blocks, []
        pool = [hypothesis.words for n_best in n_bests for hypothesis in n_best]
        one_bests = [n_best[0].words for n_best in n_bests]
        needs_fusion = any(pool) and not _has_collapsed(*one_bests)
        hypotheses = self._fuse(pool, Posteriors.concatenate(blocks)) if needs_fusion else n_bests[0]
        self._state = ScorerState(self._score_words(hypotheses[0].words)[1].context)
        self._primary.restart(self._state)
        self._auxiliary.restart(self._state)
        return [
            Hypothesis(tuple(_with_agreement(word, one_bests) for word in words), score)
            for words, score in hypotheses
        ]

    def _fuse(self, pool: Sequence[Words], posteriors: Posteriors) -> list[Hypothesis]:
        """Return the fused hypothesis, followed by those that differ from it by one edit, best first."""
        scores: dict[tuple[str, ...], float] = {}

        def score_all(candidates: Iterable[Words]) -> list[float]:
            keys = [(tuple(get_word_texts(words)), words) for words in candidates]
            if unscored := {key: words for key, words in keys if key not in scores}:
                scores.update(zip(unscored, self._score(list(unscored.values()), posteriors), strict=True))
            return [scores[key] for key, _ in keys]

        best = pool[int(np.argmax(score_all(pool)))]
        for round_number in range(1, _MAX_ROUNDS + 1):
            edits = _list_single_edits(best, pool)
            best_score, *edit_scores = score_all([best, *(tuple(edit.apply_to(best)) for edit in edits)])
            edits = [
                replace(edit, score=score - best_score)
                for edit, score in zip(edits, edit_scores, strict=True)
            ]
            if round_number == _MAX_ROUNDS or not (improvements := select_winning_variants(edits)):
                break
            pool = [*pool, best]
            for edit in reversed(improvements):
                best = tuple(edit.apply_to(best))
        edits.sort(key=lambda edit: -edit.score)
        close_edits = (edit for edit in edits if edit.score > -self._config.beam_margin)
        return [Hypothesis(best), *(Hypothesis(tuple(e.apply_to(best)), e.score) for e in close_edits)]

    def _score(self, candidates: Sequence[Words], posteriors: Posteriors) -> list[float]:
        """Return each candidate's weighted CTC log-likelihoods plus its language model score."""
        assert posteriors.auxiliary is not None
        labels = ["".join(f"{to_sounded_form(word.text)} " for word in words) for words in candidates]
        totals = np.array([self._score_words(words)[0] for words in candidates])
        weight = self._config.auxiliary_weight
        for letters, factor in ((posteriors.letters, 1 - weight), (posteriors.auxiliary, weight)):
            letters = share_homophones(letters)
            letters[:, BLANK] *= math.exp(self._config.blank)
            totals += factor * compute_ctc_log_likelihoods(letters, labels).clip(min=-1e6)
        return totals.tolist()

    def _score_words(self, words: Words) -> tuple[float, ScorerState]:
        """Return the log score that the beam search gives to `words`, and the state after them."""
        total, state = 0.0, self._state
        for index, word in enumerate(words):
            unknown_score = self._scorer.score_unknown(to_sounded_form(word.text))
            score, state = self._scorer.score_word(
                state, word.text, after_pause=not index, min_score=unknown_score
            )
            total += math.log(score)
        return total + math.log(self._scorer.score_end(state)), state


def _has_collapsed(primary: Words, auxiliary: Words) -> bool:
    """Whether the auxiliary model lost many letters or much confidence where the primary is confident.

    Whisper's encoder does that when the same audio recurs in one window, and on some synthetic voices.
    """
    primary_count, auxiliary_count = (sum(len(word.text) for word in words) for words in (primary, auxiliary))
    primary_confidence, auxiliary_confidence = (
        fmean([word.confidence for word in words] or [0.0]) for words in (primary, auxiliary)
    )
    if primary_count < _MIN_TRUSTED_LETTERS or primary_confidence < _MIN_TRUSTED_CONFIDENCE:
        return False
    return (
        auxiliary_count < _COLLAPSE_LETTER_RATIO * primary_count
        or auxiliary_confidence < primary_confidence - _COLLAPSE_CONFIDENCE_MARGIN
    )


def _list_single_edits(best: Words, pool: Sequence[Words]) -> list[Variant]:
    """Return each distinct run of words in which a hypothesis of `pool` differs from `best`."""
    edits: dict[object, Variant] = {}
    for variant in build_variants([Hypothesis(words) for words in (best, *pool)]):
        shift = -variant.start  # from an index into `best` to one into `variant.words`
        for edit in variant.edits:
            words = variant.words[edit.start + shift :][: len(edit.words)]
            shift += len(words) - (edit.end - edit.start)
            edits.setdefault(edit, Variant(edit.start, best[edit.start : edit.end], words, 0.0))
            # A run of substitutions may be right only in part.
            for offset, word in enumerate(words if len(words) == edit.end - edit.start > 1 else ()):
                index = edit.start + offset
                edits.setdefault((index, index + 1, (word.text,)), Variant(index, (best[index],), (word,), 0))
    return list(edits.values())


def _with_agreement(word: TimedWord, one_bests: Sequence[Words]) -> TimedWord:
    """Set the word's confidence under each model: that of the same word in the model's best hypothesis."""

    def get_confidence(words: Words) -> float:
        overlapping = (other for other in words if other.first <= word.last and word.first <= other.last)
        return max((other.confidence for other in overlapping if other.text == word.text), default=0.0)

    return replace(word, model_confidences=tuple(map(get_confidence, one_bests)))
