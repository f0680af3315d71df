"""Confidence intervals and significance tests for error rates.

Resampling groups clips with equal counts and draws the size of each group. That is equivalent to drawing
clips one by one, at a cost that hardly grows with their number.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]

SIGNIFICANCE_LEVEL = 0.05
_BOOTSTRAP_ROUNDS = 2000
_BATCH_SIZE = 100
_PERMUTATION_COUNT = 20_000


def compute_bootstrap_interval(errors: Counts, lengths: Counts) -> tuple[float, float]:
    """Return a 95% percentile bootstrap interval, over clips, of the error rate in percent."""
    base = lengths.max() + 1
    codes, clip_counts = np.unique(errors * base + lengths, return_counts=True)
    kinds, rng = np.stack(np.divmod(codes, base), axis=1), np.random.default_rng(0)
    sums = np.concatenate(
        [
            rng.multinomial(len(errors), clip_counts / len(errors), _BATCH_SIZE) @ kinds
            for _ in range(_BOOTSTRAP_ROUNDS // _BATCH_SIZE)
        ]
    )
    low, high = np.quantile(
        100 * sums[:, 0] / sums[:, 1].clip(min=1), [SIGNIFICANCE_LEVEL / 2, 1 - SIGNIFICANCE_LEVEL / 2]
    ).tolist()
    return low, high


def compute_permutation_p_value(differences: Counts) -> float:
    """Return the p-value of a paired permutation test, given each clip's difference in errors."""
    rng, statistics = np.random.default_rng(0), np.zeros(_PERMUTATION_COUNT, np.int64)
    for size, clip_counts in zip(*np.unique(abs(differences), return_counts=True), strict=True):
        statistics += size * (2 * rng.binomial(clip_counts, 0.5, _PERMUTATION_COUNT) - clip_counts)
    return (1 + int((abs(statistics) >= abs(differences.sum())).sum())) / (1 + _PERMUTATION_COUNT)


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Adjust `p_values` for multiple comparisons by Holm's method."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[np.argsort(order)].tolist()
