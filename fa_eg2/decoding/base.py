"""The configuration, result types and interface that all searches share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from fa_eg2.errors import InputError
from fa_eg2.model.acoustic.posteriors import Posteriors


@dataclass(frozen=True)
class TimedWord:
    """A word, and the frames of its first and last letters.

    A search sets `confidence` from the posteriors alone. Rescoring calibrates it, and sets `alternatives` if
    it is low.
    """

    text: str
    first: int
    last: int
    confidence: float
    alternatives: tuple[str, ...] = ()
    model_confidences: tuple[float, ...] = ()  # in accurate mode, each model's; 0 if it chose another word


class Hypothesis(NamedTuple):
    """One transcript of a phrase. `score` is the natural log of its odds against the best one."""

    words: tuple[TimedWord, ...]
    score: float = 0.0


@dataclass(frozen=True)
class DecodingConfig:
    """A decoder's score weights and pruning thresholds.

    Bonuses, costs and margins are natural logs. The defaults apply if a model directory stores no value.
    `model/schema.py` lists the stored name of each field.
    """

    alpha: float = 0.6  # the exponent of the language model's probability
    beta: float = 1.5  # the word insertion bonus
    blank: float = -0.5  # added to each blank, because deletions outnumber insertions
    word_blank: float = 0.0  # added to each blank of the word head, for the same reason
    unknown: float = -8.0  # the cost of an out-of-vocabulary word
    unknown_letter: float = -1.2  # and of each of its letters
    word_head_weight: float = 0.3  # the exponent of the word head's probability
    blank_skip_threshold: float | None = None  # the word head's blank logit above which its table is skipped
    beam: int = 24  # the maximum number of hypotheses
    beam_margin: float = 7.6  # a hypothesis this far below the best is pruned
    min_token_probability: float = 3e-3  # a less probable letter is pruned
    sum_recombined_paths: bool = True  # in a wide beam, summing favours non-words
    rescoring_weight: float = 1.0  # the weight of the rescoring head's score
    rescoring_margin: float = 6.0  # only hypotheses within this of the best are rescored
    auxiliary_weight: float = 0.0  # in accurate mode, the second acoustic model's weight, from 0 to 1
    confidence: Mapping[str, float] = field(default_factory=dict)  # see `confidence.py`

    def __post_init__(self) -> None:
        if not (0 <= self.alpha <= 5 and -20 <= self.beta <= 20 and 1 <= self.beam <= 10_000):
            raise InputError("alpha must be from 0 to 5, beta from -20 to 20, and the beam from 1 to 10000")


class Search(Protocol):
    """Decodes one recording, a phrase at a time."""

    def advance(self, posteriors: Posteriors) -> None:
        """Decode the next frames."""

    def get_best_words(self) -> list[TimedWord]:
        """Return the current best words of the unfinished phrase."""

    def commit(self) -> list[Hypothesis]:
        """End the phrase and return its sorted n-best list. The best is the next phrase's context."""
