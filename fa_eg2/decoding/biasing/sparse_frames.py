"""The spotter's input: the most probable classes of each non-blank frame of the character CTC head."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats
from fa_eg2.text.letters import BLANK

TOP_K = 5
COST_SCALE = 8  # integer cost units per nat
# Search indexes store these records, so any change here is a new index format version.
# `class_ids` is in order of decreasing probability. `costs` holds each class's negative log probability
# relative to the first, in units of 1 / COST_SCALE nats.
FRAME_DTYPE = np.dtype([("time_ms", "<u4"), ("class_ids", "u1", TOP_K), ("costs", "u1", TOP_K)])

SparseFrames: TypeAlias = NDArray[np.void]

_MAX_BLANK_PROBABILITY = 0.97
_MIN_PROBABILITY = 1e-12


def compute_top_class_costs(frames: SparseFrames) -> NDArray[np.float64]:
    """Return each frame's negative log probability of its first class, in nats. Noise raises it."""
    return np.log(np.exp(frames["costs"] / -COST_SCALE).sum(axis=1))


def sparsify_posteriors(probabilities: Floats) -> tuple[NDArray[np.intp], SparseFrames]:
    """Return the row indices of the non-blank frames, and their records with `time_ms` set to 0."""
    row_indices = np.flatnonzero(probabilities[:, BLANK] < _MAX_BLANK_PROBABILITY)
    costs = -np.log(np.maximum(probabilities[row_indices], _MIN_PROBABILITY))
    frames = np.zeros(len(row_indices), FRAME_DTYPE)
    frames["class_ids"] = class_ids = np.argsort(costs, axis=1, kind="stable")[:, :TOP_K]
    costs = np.take_along_axis(costs, class_ids, axis=1)
    frames["costs"] = np.minimum(np.rint((costs - costs[:, :1]) * COST_SCALE), 255)
    return row_indices, frames
