"""Clustering word embeddings by speaker.

Short chunks are over-clustered first. The two closest clusters are then merged repeatedly, and after each
merge a Viterbi pass reassigns the words. The constants were tuned on the `dev` speakers of
benchmarks/speakers.py, with and without reverberation and noise.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats

Labels = NDArray[np.intp]  # a cluster index for each row, contiguous from 0

_CHUNK_SECONDS = 2.2  # of speech in each initial chunk
_EXTRA_CLUSTERS = 10  # the initial cluster count exceeds `min_count` by this
_CHANGE_COST = 20.0  # the cost of a change of speaker between two words
_TURN_DISCOUNT = 0.8  # the fraction of that cost that is waived at a turn score of 1
_MAX_COST_PER_SECOND = 20.0  # limits a word's assignment cost while clusters are being merged
_MAX_WEIGHT = 20.0  # seconds; more speech adds no precision, because a speaker's embedding drifts
_MERGE_THRESHOLD = 3.3  # clusters with a lower separation are one speaker
_FINAL_MERGE_THRESHOLD = 4.5  # for the last two clusters; splitting a monologue is the worse error
# The thresholds for a live segment: while fewer than `min_count` speakers are known, and afterwards.
_LIVE_EXPECTED_THRESHOLD, _LIVE_THRESHOLD = 1.3, 2.2
_PRIOR_VARIANCE, _PRIOR_PAIR_COUNT = 1.3, 20  # the variance estimate's prior, and its weight


@dataclass(frozen=True)
class SpeakerEmbeddings:
    """Embeddings of words or of clusters.

    Attributes:
        means: `[rows, dimensions]`.
        weights: The precision of each mean, which is approximately its seconds of speech.
    """

    means: Floats
    weights: Floats

    @classmethod
    def from_sums(cls, sums: Floats) -> "SpeakerEmbeddings":
        """From sums of the speaker head's rows."""
        weights = np.maximum(sums[:, -1], 1e-3)
        return cls(np.asarray(sums[:, :-1] / weights[:, None], np.float32), weights)

    def __len__(self) -> int:
        return len(self.weights)

    def __add__(self, other: "SpeakerEmbeddings") -> "SpeakerEmbeddings":
        return SpeakerEmbeddings(
            np.concatenate([self.means, other.means]), np.concatenate([self.weights, other.weights])
        )

    def pool_by_label(self, labels: Labels) -> "SpeakerEmbeddings":
        members = (np.arange(labels.max() + 1)[:, None] == labels) * self.weights
        totals = members.sum(axis=1)
        return SpeakerEmbeddings(np.asarray(members @ self.means / totals[:, None]), totals)


def estimate_within_speaker_variance(words: SpeakerEmbeddings) -> float:
    """Estimate the within-speaker variance of one second's embedding, from nearby words.

    It is higher for expressive speech, and lower in noise. Distances are normalized by it.
    """
    estimates = [np.full(_PRIOR_PAIR_COUNT, _PRIOR_VARIANCE)]
    for lag in (1, 2, 3):
        squares = np.square(words.means[lag:] - words.means[:-lag]).mean(axis=1)
        estimates.append(squares / (1 / words.weights[lag:] + 1 / words.weights[:-lag]))
    return float(np.concatenate(estimates).mean())


def cluster_words(
    words: SpeakerEmbeddings, turn_scores: Floats, variance: float, min_count: int, max_count: int
) -> Labels:
    """Return each word's speaker. There are fewer than `min_count` only if words are too few.

    Args:
        turn_scores: For each word, the evidence that a turn starts with it, from 0 to 1.
        variance: The within-speaker variance of `words`.
    """
    chunk_labels = _split_chunks(words.weights, turn_scores, min_count)
    change_costs = np.asarray(_CHANGE_COST * (1 - _TURN_DISCOUNT * turn_scores), np.float32)
    labels = _cluster_ward(words.pool_by_label(chunk_labels), min_count + _EXTRA_CLUSTERS)[chunk_labels]
    while True:
        labels = _reassign_words(words, labels, change_costs, variance, min_count, _MAX_COST_PER_SECOND)
        if not (pair := _select_merge_pair(words.pool_by_label(labels), variance, min_count, max_count)):
            return _reassign_words(words, labels, change_costs, variance, min_count, np.inf)
        labels = _merge_labels(labels, *pair)


def merge_clusters(clusters: SpeakerEmbeddings, variance: float, min_count: int, max_count: int) -> Labels:
    """Return the speaker of each cluster, for clusters from separate blocks of a recording."""
    labels = np.arange(len(clusters))
    while pair := _select_merge_pair(clusters.pool_by_label(labels), variance, min_count, max_count):
        labels = _merge_labels(labels, *pair)
    return labels


def match_speaker(
    embedding: SpeakerEmbeddings, known: SpeakerEmbeddings, variance: float, min_count: int, max_count: int
) -> int:
    """Return the row of `known` that matches `embedding`, or `len(known)` for a new speaker."""
    if not len(known):
        return 0
    threshold = _LIVE_EXPECTED_THRESHOLD if len(known) < min_count else _LIVE_THRESHOLD
    if len(known) < max_count and _compute_separations(embedding, known, variance).min() > threshold:
        return len(known)
    noise = embedding.means.shape[1] * variance / known.weights.clip(1)  # the sampling error of each mean
    return int((_compute_distances(embedding.means, known.means)[0] - noise).argmin())


def _compute_separations(rows: SpeakerEmbeddings, columns: SpeakerEmbeddings, variance: float) -> Floats:
    """Return the distance between each pair of means, relative to within-speaker sampling error.

    The distance is the geometric mean of the squared Euclidean and cosine distances, which discriminates
    better than either.
    """
    squared = _compute_distances(rows.means, columns.means) / rows.means.shape[1]
    unit_means = (
        side.means / (np.linalg.norm(side.means, axis=1, keepdims=True) + 1e-9) for side in (rows, columns)
    )
    first, second = (1 / np.minimum(side.weights, _MAX_WEIGHT) for side in (rows, columns))
    return np.asarray(
        np.sqrt(np.abs(squared * _compute_distances(*unit_means) / 2))
        / (variance * (first[:, None] + second))
    )


def _split_chunks(seconds: Floats, turn_scores: Floats, min_count: int) -> Labels:
    """Label runs of words. They are shorter in a short recording, and end early at a likely turn."""
    length = min(_CHUNK_SECONDS, seconds.sum() / (4 * min_count))
    labels, label, chunk_seconds = [], 0, 0.0
    for duration, turn_score in zip(seconds.tolist(), turn_scores.tolist(), strict=True):
        if chunk_seconds >= length * (1 - 0.6 * turn_score):
            label, chunk_seconds = label + 1, 0.0
        labels.append(label)
        chunk_seconds += duration
    return np.array(labels)


def _cluster_ward(rows: SpeakerEmbeddings, count: int) -> Labels:
    """Ward's agglomerative clustering of weighted rows."""
    means, weights, labels = rows.means.copy(), rows.weights.copy(), np.arange(len(rows))
    costs = _compute_ward_costs(rows)
    np.fill_diagonal(costs, np.inf)
    for _ in range(len(rows) - count):
        target, source = _locate_minimum(costs)
        weights[target] += weights[source]
        means[target] += (means[source] - means[target]) * weights[source] / weights[target]
        labels[labels == source] = target
        merged_costs = np.square(means - means[target]).sum(axis=1) / (1 / weights + 1 / weights[target])
        costs[target] = costs[:, target] = np.where(np.isinf(costs[target]), np.inf, merged_costs)
        costs[source] = costs[:, source] = np.inf
    return _compact_labels(labels)


def _select_merge_pair(
    clusters: SpeakerEmbeddings, variance: float, min_count: int, max_count: int
) -> tuple[int, int] | None:
    """Return the closest pair under the threshold, or above `max_count` the cheapest, or None."""
    if len(clusters) <= min_count:
        return None
    diagonal = np.diag(np.full(len(clusters), np.inf))
    separations = _compute_separations(clusters, clusters, variance) + diagonal
    if separations.min() < (_FINAL_MERGE_THRESHOLD if len(clusters) == 2 else _MERGE_THRESHOLD):
        return _locate_minimum(separations)
    return _locate_minimum(_compute_ward_costs(clusters) + diagonal) if len(clusters) > max_count else None


def _compute_ward_costs(rows: SpeakerEmbeddings) -> Floats:
    """Ward's criterion: how much merging each pair would add to the sum of squares."""
    return np.asarray(
        _compute_distances(rows.means, rows.means) / (1 / rows.weights[:, None] + 1 / rows.weights)
    )


def _reassign_words(
    words: SpeakerEmbeddings,
    labels: Labels,
    change_costs: Floats,
    variance: float,
    min_count: int,
    max_cost: float,
) -> Labels:
    """Reassign words to clusters, unless that would leave fewer than `min_count` clusters."""
    clusters, weights = words.pool_by_label(labels), words.weights[:, None]
    # Distances use leave-one-out means, and are corrected for the sampling error of small clusters.
    other_weights = np.maximum(
        clusters.weights - weights * (labels[:, None] == np.arange(len(clusters))), 0.01
    )
    distances = (
        _compute_distances(words.means, clusters.means)
        / variance
        * np.square(clusters.weights / other_weights)
    )
    distances -= (other_weights > 0.5) * words.means.shape[1] / other_weights
    costs = np.minimum((distances - distances.min(axis=1, keepdims=True)) / 2, max_cost) * weights
    new_labels = _compact_labels(_decode_viterbi(costs, change_costs))
    return new_labels if new_labels.max() + 1 >= min_count else labels


def _decode_viterbi(costs: Floats, change_costs: Floats) -> Labels:
    """Return the cheapest path through `[words, clusters]` costs, with a change cost per word."""
    totals = costs.astype(np.float64)
    for index in range(1, len(costs)):
        totals[index] += np.minimum(totals[index - 1], totals[index - 1].min() + change_costs[index])
    path = totals.argmin(axis=1)
    for index in range(len(costs) - 1, 0, -1):
        if totals[index - 1, path[index]] <= totals[index - 1, path[index - 1]] + change_costs[index]:
            path[index - 1] = path[index]
    return path


def _compute_distances(rows: Floats, columns: Floats) -> Floats:
    """Squared Euclidean distances."""
    return np.square(rows).sum(axis=1)[:, None] + np.square(columns).sum(axis=1) - 2 * rows @ columns.T


def _locate_minimum(matrix: Floats) -> tuple[int, int]:
    return divmod(int(matrix.argmin()), len(matrix))


def _merge_labels(labels: Labels, target: int, source: int) -> Labels:
    return _compact_labels(np.where(labels == source, target, labels))


def _compact_labels(labels: Labels) -> Labels:
    return np.unique(labels, return_inverse=True)[1]
