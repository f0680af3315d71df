"""Minimum Bayes risk: the candidate that is closest to the others."""

from collections.abc import Sequence
from itertools import combinations

from fa_eg2.evaluation.combining.candidate import Candidate
from fa_eg2.evaluation.metrics.edits import compute_letter_distance
from fa_eg2.evaluation.metrics.rules import FOLDED


def combine_mbr(candidates: Sequence[Candidate]) -> str:
    """Return the text of the candidate with the lowest weighted character distance to the others."""
    texts = [FOLDED.split_words(candidate.text) for candidate in candidates]
    return candidates[find_medoid(texts, [candidate.weight for candidate in candidates])].text


def find_medoid(texts: Sequence[Sequence[str]], weights: Sequence[float]) -> int:
    """Return the index of the first word list with the lowest weighted distance to the others."""
    risks = [0.0] * len(texts)
    for a, b in combinations(range(len(texts)), 2):
        distance = compute_letter_distance(texts[a], texts[b])
        risks[a] += weights[b] * distance
        risks[b] += weights[a] * distance
    return min(range(len(texts)), key=lambda index: round(risks[index], 9))
