"""The input of the combination methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Candidate:
    """One system's transcript of one clip. Earlier candidates win ties."""

    text: str
    weight: float = 1.0
    confidences: Sequence[float] = ()  # one for each word, or none
    mean_confidence: float = 1.0  # the system's mean, used for deletions and for words without a confidence


CombinationMethod = Callable[[Sequence[Candidate]], str]
