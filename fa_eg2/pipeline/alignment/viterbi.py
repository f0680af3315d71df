"""The best match of a block of text to the peaks between two anchors.

It is a pair HMM with two states at each letter boundary. In the match state a peak is the next letter or an
insertion, or a letter is deleted. In the gap state peaks and words are skipped at no cost, which models
speech that is not in the text and text that was not spoken. Entering or leaving a gap has a cost, which is
lowest at a pause between sentences. Scores are log odds against unrelated speech.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats
from fa_eg2.pipeline.alignment.peaks import PAUSE_SECONDS, SOUNDS, Peaks

IN_WORD, BETWEEN_WORDS, BETWEEN_SENTENCES = range(3)  # the types of boundary before a letter
NO_PEAK = -1

_PRIORS = np.array([0.07 if sound in "ایردنهموتبس" else 0.016 for sound in SOUNDS], np.float32)
_SUBSTITUTION_PROBABILITY = 0.2  # that a peak carries no information about its letter
_INSERTION_PROBABILITY = 0.15  # that a peak has no letter
_DELETION_PROBABILITY = 0.1  # that a letter has no peak
# These two are indexed by boundary type.
_GAP_COSTS = np.array([1e4, 5.0, 2.0], np.float32)  # of entering or leaving a gap
_PAUSE_COSTS = np.array([5.0, 1.5, 0.0], np.float32)  # of a pause in the match state
_GAP_WITHOUT_PAUSE_COST = 3.0
_REFERENCE_CELL_COUNT = 30_000


def match_letters(
    peaks: Peaks, letters: NDArray[np.intp], boundary_types: NDArray[np.intp]
) -> NDArray[np.intp]:
    """The peak index of each letter, or `NO_PEAK`. Time and memory are O(peaks * letters).

    Args:
        letters: Indices into `SOUNDS`.
        boundary_types: The type of the boundary before each letter, and after the last.
    """
    strengths = peaks.strengths[:, None]
    odds = (
        (1 - _SUBSTITUTION_PROBABILITY) * peaks.sounds / _PRIORS
        + _SUBSTITUTION_PROBABILITY * strengths
        + _DELETION_PROBABILITY * (1 - strengths)
    )
    # A row is the boundary before a peak, and the last row follows all peaks.
    pause_weights = np.append((peaks.gaps / PAUSE_SECONDS * 2 - 1).clip(0, 1), 1).astype(np.float32)[:, None]
    pause_costs = (pause_weights * _PAUSE_COSTS)[:, boundary_types]
    # A larger matrix has more chance matches, so a match in it needs a higher score.
    size_cost = math.log(max(len(peaks) * len(letters) / _REFERENCE_CELL_COUNT, 1))
    switch_costs = (_GAP_COSTS + (1 - pause_weights) * _GAP_WITHOUT_PAUSE_COST + size_cost)[:, boundary_types]
    # Match scores are offset by the cost of deleting every letter so far. A deletion then leaves the score
    # unchanged, and becomes a cumulative maximum along the row.
    deletion_cost = np.float32(-np.log(_DELETION_PROBABILITY))
    offsets = deletion_cost * np.arange(len(boundary_types), dtype=np.float32)
    return _find_best_path(
        match_scores=np.log(odds)[:, letters] + deletion_cost,
        insertion_scores=np.log(1 - strengths * (1 - _INSERTION_PROBABILITY)),
        pause_costs=pause_costs,
        enter_scores=-switch_costs - offsets,
        exit_scores=offsets - switch_costs,
    )


def _find_best_path(
    match_scores: Floats,
    insertion_scores: Floats,
    pause_costs: Floats,
    enter_scores: Floats,
    exit_scores: Floats,
) -> NDArray[np.intp]:
    """Fill the matrices a row at a time, then trace the best path back from the last cell."""
    maximum, cumulative_maximum = np.maximum, np.maximum.accumulate
    # `incoming` is the match state after the previous peak, and `outgoing` that before the next one.
    incoming, gap, outgoing = np.empty((3, *pause_costs.shape), np.float32)
    incoming[0], gap[-1] = 0, -np.inf
    for row in range(len(pause_costs)):
        cumulative_maximum(maximum(gap[row - 1], incoming[row] + enter_scores[row]), out=gap[row])
        scores = maximum(incoming[row] - pause_costs[row], gap[row] + exit_scores[row])
        cumulative_maximum(scores, out=outgoing[row])
        if row < len(match_scores):
            scores = outgoing[row] + insertion_scores[row]
            maximum(scores[1:], outgoing[row, :-1] + match_scores[row], out=scores[1:])
            cumulative_maximum(scores, out=incoming[row + 1])

    peak_indices = np.full(match_scores.shape[1], NO_PEAK)
    row, column = match_scores.shape
    while row > 0 and column:
        column = int(outgoing[row].searchsorted(outgoing[row, column]))  # where the cumulative maximum began
        if outgoing[row, column] > incoming[row, column] - pause_costs[row, column]:  # the path left a gap
            score = gap[row, column]
            row = int(gap[: row + 1, column].searchsorted(score))
            column = int(gap[row].searchsorted(score))
        column = int(incoming[row].searchsorted(incoming[row, column]))
        row -= 1
        if row < 0 or not column:
            break
        if outgoing[row, column - 1] + match_scores[row, column - 1] == incoming[row + 1, column]:
            column -= 1
            peak_indices[column] = row
    return peak_indices
