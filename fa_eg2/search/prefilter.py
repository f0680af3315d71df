"""Selecting the frames that are worth the spotter's time, by an edit distance to the greedy letters."""

import numpy as np
from numpy.typing import NDArray

from fa_eg2.decoding.biasing import edit_costs
from fa_eg2.decoding.biasing.sparse_frames import COST_SCALE, SparseFrames
from fa_eg2.decoding.biasing.spotter import KeywordSpotter
from fa_eg2.text.letters import BLANK, SPACE

_CANDIDATE_FRACTION, _MIN_CANDIDATE_COUNT = 0.005, 1000  # of the letter positions at which a keyword may end
_FRAMES_PER_LETTER, _MARGIN_FRAMES = 2, 6
# The greedy letters omit the weaker classes, so edits cost less here than in the spotter.
_DELETION_COST, _INSERTION_COST = 5 * COST_SCALE, 4 * COST_SCALE
_TRANSLATIONS = [row.astype(np.uint8).tobytes() for row in edit_costs.SUBSTITUTION[:BLANK]]


def select_frames(frames: SparseFrames, spotter: KeywordSpotter) -> NDArray[np.intp]:
    """Return the indices of the frames around the best candidates, with the first and the last frame."""
    greedy = np.ascontiguousarray(frames["class_ids"][:, 0])
    letter_frames = np.flatnonzero((greedy < SPACE) & (greedy != np.roll(greedy, 1)))
    count = max(round(len(letter_frames) * _CANDIDATE_FRACTION), _MIN_CANDIDATE_COUNT)
    if len(letter_frames) <= count:
        return np.arange(len(frames))
    letters, scores = greedy[letter_frames].tobytes(), np.full(len(letter_frames), np.inf, np.float32)
    for class_ids, max_log_odds, cost_weight in zip(
        spotter.class_ids, spotter.max_log_odds.tolist(), spotter.cost_weights.tolist(), strict=True
    ):
        costs = _compute_edit_costs(letters, class_ids) * np.float32(cost_weight / COST_SCALE)
        np.minimum(scores, costs - max_log_odds, out=scores)
    ends = letter_frames[np.argpartition(scores, count)[:count]]
    span = _FRAMES_PER_LETTER * max(map(len, spotter.class_ids)) + _MARGIN_FRAMES
    is_selected = np.zeros(len(frames), np.bool_)
    is_selected[(ends[:, None] + np.arange(-span, _MARGIN_FRAMES + 1)).clip(0, len(frames) - 1)] = True
    is_selected[[0, -1]] = True
    return np.flatnonzero(is_selected)


def _compute_edit_costs(letters: bytes, class_ids: list[int]) -> NDArray[np.int16]:
    """Return, for each position, the cost of the best match that ends there. Insertions are single."""
    costs = np.zeros(len(letters) + 1, np.int16)
    for class_id in class_ids:
        if class_id != SPACE:
            matched = costs[:-1] + np.frombuffer(letters.translate(_TRANSLATIONS[class_id]), np.uint8)
            costs += _DELETION_COST
            np.minimum(costs[1:], matched, out=costs[1:])
            np.minimum(costs[1:], costs[:-1] + _INSERTION_COST, out=costs[1:])
    return costs[1:]
