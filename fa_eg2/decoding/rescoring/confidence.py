"""Word confidence: a logistic regression on decoder features.

`training/export/confidence_fit.py` fits the coefficients, and `model/schema.py` lists their stored names.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from fa_eg2.decoding.base import TimedWord
from fa_eg2.lm.mixture import Context, LanguageModel
from fa_eg2.model.acoustic.posteriors import Posteriors

ConfidenceFeatures = dict[str, float]

_SPACE_FRAMES = 8  # the word head emits a word within this many frames of its last letter
_UNKNOWN_WORD_PROBABILITY = 1e-9


@dataclass(frozen=True)
class SelectedWord:
    """A word of the final hypothesis, with its n-best and rescoring statistics."""

    word: TimedWord
    posterior: float  # among the hypotheses that differ at its position
    rescoring_score: float | None  # None if the word was not rescored


def extract_confidence_features(
    selections: Sequence[SelectedWord], posteriors: Posteriors, lm: LanguageModel | None
) -> list[ConfidenceFeatures]:
    """Return the features of each word of a phrase, whose frames are `posteriors`."""
    uncertainty_sums = np.append(0, np.cumsum(1 - posteriors.letters.max(axis=1)))
    acoustic = [math.log(selection.word.confidence + 0.01) for selection in selections]
    context, rows = lm.start if lm else Context(), []
    for index, selection in enumerate(selections):
        word = selection.word
        first, end = (
            min(max(frame - posteriors.start, 0), len(uncertainty_sums) - 1)
            for frame in (word.first, word.last + 2)
        )
        nearby = (
            entry for entry in posteriors.word_posteriors if 0 <= entry.frame - word.last <= _SPACE_FRAMES
        )
        neighbours = [
            other.posterior
            for other in (*selections[max(index - 1, 0) : index], *selections[index + 1 : index + 2])
        ]
        probability, context = lm.score_word(context, word.text, not index) if lm else (1.0, context)
        rows.append(
            {
                "intercept": 1.0,
                "posterior": selection.posterior,
                "posterior_odds": math.log((selection.posterior + 0.01) / (1.001 - selection.posterior)),
                "neighbours": min(neighbours, default=1.0),
                "acoustic": acoustic[index],
                "phrase_acoustic": fmean(acoustic),
                "frame_uncertainty": math.sqrt(uncertainty_sums[end] - uncertainty_sums[first]),
                "word_head": math.log(
                    max((entry.words.get(word.text, 0) for entry in nearby), default=0) + 0.02
                ),
                "language_model": math.log(probability + _UNKNOWN_WORD_PROBABILITY),
                "letters": math.log(len(word.text)),
                "was_rescored": float(selection.rescoring_score is not None),
                "rescoring_score": selection.rescoring_score or 0.0,
                **_describe_agreement(word.model_confidences),
            }
        )
    return rows


def _describe_agreement(model_confidences: Sequence[float]) -> ConfidenceFeatures:
    """The features of accurate mode: how sure each acoustic model is of the word, if it chose it."""
    primary, auxiliary = model_confidences or (0.0, 0.0)
    return {
        "primary_confidence": primary,
        "auxiliary_confidence": auxiliary,
        "agreement": float(primary > 0 and auxiliary > 0),
    }


def compute_confidence(features: ConfidenceFeatures, coefficients: Mapping[str, float]) -> float:
    """Return the probability that the word is correct."""
    log_odds = sum(weight * features[name] for name, weight in coefficients.items())
    return (1 + math.tanh(log_odds / 2)) / 2
