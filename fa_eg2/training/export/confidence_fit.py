"""Fitting and evaluating the logistic regression that gives each word its confidence."""

from collections.abc import Sequence

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.decoding.rescoring.confidence import ConfidenceFeatures, compute_confidence
from fa_eg2.evaluation.metrics.edits import align_words
from fa_eg2.evaluation.metrics.rules import FOLDED

_L2_PENALTY = 3.0  # on the square of each standardised coefficient
_NEWTON_STEPS = 12
_FOLD_COUNT = 5
_MIN_CLASS_COUNT = 20  # of correct words and of incorrect words, for a fit

# For each recording, its words' features and their `label_correct_words`.
LabelledFeatures = Sequence[tuple[list[ConfidenceFeatures], Floats]]


def label_correct_words(reference: str, words: Sequence[str]) -> Floats:
    """For each hypothesis word, 1 if it is correct, ignoring spacing errors, and otherwise 0."""
    scored = [(i, part) for i, word in enumerate(words) for part in FOLDED.split_words(word)]
    is_correct = np.ones(len(words), np.float32)
    for step in align_words(FOLDED.split_words(reference), [part for _, part in scored], plain=False):
        if step.kind not in ("equal", "respace"):
            is_correct[[i for i, _ in scored[step.first : step.stop]]] = 0
    return is_correct


def fit_confidence(recordings: LabelledFeatures) -> dict[str, float]:
    """The coefficients by feature name, or an empty dict if either class has too few words."""
    words = [word for features, _ in recordings for word in features]
    is_correct = np.concatenate([[], *(labels for _, labels in recordings)])
    if min(is_correct.sum(), len(is_correct) - is_correct.sum()) < _MIN_CLASS_COUNT:
        return {}
    names = [name for name in words[0] if len({word[name] for word in words}) > 1]
    values = np.array([[word[name] for name in names] for word in words])
    mean, deviation = values.mean(axis=0), values.std(axis=0)
    x = np.column_stack([(values - mean) / deviation, np.ones(len(words))])
    weights, penalty = np.zeros(len(names) + 1), np.append(np.full(len(names), _L2_PENALTY), 0)
    for _ in range(_NEWTON_STEPS):
        probabilities = 1 / (1 + np.exp(-x @ weights))
        weights += np.linalg.solve(
            x.T * (probabilities * (1 - probabilities)) @ x + np.diag(penalty),
            x.T @ (is_correct - probabilities) - penalty * weights,
        )
    slopes = weights[:-1] / deviation
    coefficients = np.append(slopes, weights[-1] - slopes @ mean).round(4).tolist()
    return dict(zip([*names, "intercept"], coefficients, strict=True))


def cross_validate_confidence(recordings: LabelledFeatures, folds: Sequence[int]) -> list[list[float]]:
    """Each word's out-of-fold confidence. Recordings with the same fold number are held out together."""
    pairs = list(zip(recordings, folds, strict=True))
    fits = [
        fit_confidence([recording for recording, fold in pairs if fold % _FOLD_COUNT != i])
        for i in range(_FOLD_COUNT)
    ]
    return [
        [compute_confidence(word, fits[fold % _FOLD_COUNT]) for word in words] for (words, _), fold in pairs
    ]


def compute_error_recall(confidences: Sequence[float], is_correct: Floats, fraction: float = 0.2) -> float:
    """The percentage of all incorrect words that are in the least confident `fraction` of the words."""
    least_confident = np.argsort(confidences, kind="stable")[: round(fraction * len(is_correct))]
    return float(100 * (1 - is_correct[least_confident]).sum() / max((1 - is_correct).sum(), 1))
