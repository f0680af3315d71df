"""A CTC keyword spotter: Viterbi alignment of keywords at every position of the character posteriors.

Unlike a beam search it prunes no letter, and it permits phonetically weighted edits. The recursion loops
over a keyword's letters and is vectorized over frames and keywords.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fa_eg2.decoding.biasing import edit_costs
from fa_eg2.decoding.biasing.sparse_frames import COST_SCALE, SparseFrames
from fa_eg2.text.letters import ALPHABET, BLANK, SPACE

# A path is one integer, so that `minimum` selects its cost and its start frame together.
_START_BITS = 24
_START_MASK = (1 << _START_BITS) - 1
_MAX_CELL_COUNT = 1 << 16  # keywords times frames in one batch; it keeps the arrays in the CPU cache
_POSTERIOR_SCALE = 0.8  # the acoustic model is overconfident
_SCALED_COSTS = np.rint(np.arange(256) * _POSTERIOR_SCALE).astype(np.int16)

# Logistic regression from a keyword's information content and its alignment cost to the log odds of a hit.
_INTERCEPT, _LOG_INFORMATION_WEIGHT, _COST_WEIGHT, _RELATIVE_COST_WEIGHT = -0.8, 2.5, 0.105, 2.56

_Paths = NDArray[np.int64]


class Detection(NamedTuple):
    """One occurrence of a keyword. The frame indices refer to the spotter's input and are inclusive."""

    log_odds: float
    keyword_index: int
    first_frame: int
    last_frame: int
    cost: float  # nats


def select_pronunciations(pronunciations: Collection[str]) -> list[str]:
    """Drop each one that is another without its spaces, since the spotter treats spaces as optional."""
    joined = {form.replace(" ", "") for form in pronunciations if " " in form}
    return [form for form in pronunciations if form not in joined]


class KeywordSpotter:
    """Detects a fixed list of keywords, each a non-empty string of `ALPHABET`. Threads can share it.

    Attributes:
        class_ids: Each keyword's classes.
        max_log_odds: Each keyword's score for an alignment of cost 0.
        cost_weights: What each nat of alignment cost subtracts from that score.
    """

    def __init__(self, keywords: Sequence[str]) -> None:
        self.class_ids = [[ALPHABET.index(letter) for letter in keyword] for keyword in keywords]
        self._lengths = np.array([len(keyword) for keyword in keywords], np.intp)
        self._padded_ids = np.full((len(keywords), self._lengths.max(initial=0)), SPACE, np.uint8)
        for row, class_ids in zip(self._padded_ids, self.class_ids, strict=True):
            row[: len(class_ids)] = class_ids
        self._used_class_ids = np.union1d(self._padded_ids, [SPACE, BLANK]).astype(np.intp)
        information = edit_costs.INFORMATION[self._padded_ids].sum(axis=1)
        self.max_log_odds = _INTERCEPT + _LOG_INFORMATION_WEIGHT * np.log(information)
        self.cost_weights = _COST_WEIGHT + _RELATIVE_COST_WEIGHT / information

    def detect_keywords(
        self, frames: SparseFrames, min_log_odds: float, entry_costs: NDArray[np.float64] | None = None
    ) -> list[Detection]:
        """Return the detections that score at least `min_log_odds`, best first. They may overlap.

        Args:
            frames: Their start and end count as word boundaries.
            entry_costs: For each frame, the cost in nats of continuing a keyword into it from the previous.
        """
        if not len(frames):
            return []
        lattice = _Lattice(
            frames, self._used_class_ids, np.zeros(len(frames)) if entry_costs is None else entry_costs
        )
        max_costs = (self.max_log_odds - min_log_odds) / self.cost_weights * COST_SCALE
        keyword_indices = np.flatnonzero(max_costs >= 0)
        batch_size = max(_MAX_CELL_COUNT // len(frames), 1)
        detections = [
            detection
            for start in range(0, len(keyword_indices), batch_size)
            for detection in self._align_batch(
                lattice, keyword_indices[start : start + batch_size], max_costs
            )
        ]
        return sorted(detections, key=lambda detection: -detection.log_odds)

    def _align_batch(
        self, lattice: "_Lattice", keyword_indices: NDArray[np.intp], max_costs: NDArray[np.float64]
    ) -> Iterator[Detection]:
        paths, position = lattice.initial_paths[None], 0
        while len(keyword_indices):
            paths = lattice.extend_paths(
                paths, self._padded_ids[keyword_indices, position], is_first=not position
            )
            position += 1
            is_viable = paths.min(axis=1) >> _START_BITS <= max_costs[keyword_indices]
            is_complete = self._lengths[keyword_indices] == position
            for row in np.flatnonzero(is_viable & is_complete):
                index = int(keyword_indices[row])
                yield from self._extract_detections(index, paths[row] + lattice.end_costs, max_costs[index])
            is_active = is_viable & ~is_complete
            paths, keyword_indices = paths[is_active], keyword_indices[is_active]

    def _extract_detections(self, index: int, paths: _Paths, max_cost: float) -> Iterator[Detection]:
        """Yield the cheapest path for each start frame. `paths[t]` ends before frame `t`."""
        ends = np.flatnonzero(paths >> _START_BITS <= max_cost)
        unique_paths, first_indices = np.unique(paths[ends], return_index=True)
        starts_seen = set()
        for path, end in zip(unique_paths.tolist(), ends[first_indices].tolist(), strict=True):
            start, cost = path & _START_MASK, (path >> _START_BITS) / COST_SCALE
            if start < end and start not in starts_seen:
                starts_seen.add(start)
                log_odds = float(self.max_log_odds[index] - self.cost_weights[index] * cost)
                yield Detection(log_odds, index, start, end - 1, cost)


class _Lattice:
    """The transition costs of some frames. Column `t` of a path array has consumed the frames before `t`."""

    def __init__(
        self, frames: SparseFrames, class_ids: NDArray[np.intp], entry_costs: NDArray[np.float64]
    ) -> None:
        costs = np.zeros((BLANK + 1, len(frames)), np.int64)  # only the rows of `class_ids` are filled
        substitutions = edit_costs.SUBSTITUTION[class_ids].take(frames["class_ids"].T, axis=1)
        costs[class_ids] = (substitutions + _SCALED_COSTS[frames["costs"].T]).min(axis=1)
        entry = np.rint(entry_costs * COST_SCALE).astype(np.int64)
        self._entry_costs, self._match_costs = entry << _START_BITS, costs
        self._loop_sums = np.zeros((BLANK + 1, len(frames) + 1), np.int64)
        loop_costs = np.minimum(costs[class_ids], costs[BLANK]) + entry  # a repeated letter or a blank
        self._loop_sums[class_ids, 1:] = np.cumsum(loop_costs, axis=1) << _START_BITS

        # A word starts after a space and any blanks, or anywhere at a fixed cost.
        blank_sums = np.append(0, np.cumsum(costs[BLANK]))
        start_costs = np.minimum.accumulate(np.append(0, costs[SPACE]) - blank_sums) + blank_sums
        start_costs = np.minimum(start_costs, edit_costs.MID_WORD_START)
        self.initial_paths = (start_costs << _START_BITS) + np.arange(len(frames) + 1)
        self.end_costs = np.minimum(np.append(costs[SPACE], 0), edit_costs.MID_WORD_END) << _START_BITS

    def extend_paths(self, paths: _Paths, class_ids: NDArray[np.uint8], *, is_first: bool) -> _Paths:
        """Append one class to each row's paths. The first letter of a keyword pays no entry cost."""
        matched = paths[:, :-1] + (self._match_costs[class_ids] << _START_BITS)
        if not is_first:
            matched += self._entry_costs
        extended = paths + (edit_costs.DELETION[class_ids, None] << _START_BITS)
        np.minimum(extended[:, 1:], matched, out=extended[:, 1:])
        # The self-loop becomes a prefix minimum once its cumulative cost is subtracted.
        loop_sums = self._loop_sums[class_ids]
        return np.minimum.accumulate(extended - loop_sums, axis=1) + loop_sums
