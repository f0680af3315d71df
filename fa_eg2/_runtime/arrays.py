"""The float array type, and grouping sequences into padded_lengths batches."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def round_up(length: int, step: int = 8) -> int:
    """Round `length` up to a multiple of `step`, which limits the number of kernels cached per shape."""
    return max(-(-length // step), 1) * step


def batch_by_length(
    lengths: Sequence[int], budget: int, rng: np.random.Generator | None = None
) -> list[list[int]]:
    """Group indices by length, into batches of at most `budget` padded items. `rng` shuffles them."""
    padded_lengths = [round_up(length) for length in lengths]
    order = rng.permutation(len(padded_lengths)).tolist() if rng else range(len(padded_lengths))
    groups: list[list[int]] = []
    for index in sorted(order, key=padded_lengths.__getitem__, reverse=True):
        if not groups or (len(groups[-1]) + 1) * padded_lengths[groups[-1][0]] > budget:
            groups.append([])
        groups[-1].append(index)
    return [groups[index] for index in rng.permutation(len(groups))] if rng else groups
