"""`fa_eg2.score`."""

from collections.abc import Iterable, Mapping
from typing import Any

from fa_eg2.errors import InputError
from fa_eg2.evaluation.metrics import scores
from fa_eg2.results import Transcript
from fa_eg2.text.numbers import normalize_numbers

TextLike = str | Transcript
TextsLike = TextLike | Iterable[TextLike] | Mapping[Any, TextLike]


def score(references: TextsLike, hypotheses: TextsLike, *, equate_numbers: bool = False) -> scores.Scores:
    """The error rates that `fa-eg2 score` prints, in percent, over all the clips together.

    Args:
        references: One text, a list of texts, or a dict of texts by clip. A `Transcript` counts as its text.
        hypotheses: The same. A clip that their dict lacks counts as an empty transcript.
        equate_numbers: Whether digits and their words are equal, as under `--rule numbers`.

    Raises:
        InputError: The two do not pair up, one holds something that is no text, or the references have
            no words.
    """
    if isinstance(references, Mapping) and isinstance(hypotheses, Mapping):
        if extra := [clip for clip in hypotheses if clip not in references]:
            raise InputError(f"the hypothesis {extra[0]!r} has no reference")
        references, hypotheses = references.values(), [hypotheses.get(clip, "") for clip in references]
    elif isinstance(references, Mapping) or isinstance(hypotheses, Mapping):
        raise InputError("give references and hypotheses both as dicts, or neither")
    expected, actual = _to_strings(references, "references"), _to_strings(hypotheses, "hypotheses")
    if len(expected) != len(actual):
        raise InputError(
            f"there are {len(expected)} references and {len(actual)} hypotheses; they must pair up"
        )
    if equate_numbers:
        expected, actual = list(map(normalize_numbers, expected)), list(map(normalize_numbers, actual))
    return scores.compute_scores(expected, actual)


def _to_strings(texts: object, name: str) -> list[str]:
    strings = []
    for text in texts if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]:
        if not isinstance(text, TextLike):
            raise InputError(f"the {name} must be texts or transcripts, not {type(text).__name__}")
        strings.append(text if isinstance(text, str) else text.text)
        scores.check_length(strings[-1], name)
    return strings
