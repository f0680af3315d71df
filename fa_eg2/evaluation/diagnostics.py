"""Diagnostics that separate faults in an evaluation pipeline from the errors of a weak model."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from fa_eg2.evaluation.inputs.ids import format_ids
from fa_eg2.evaluation.inputs.references import References
from fa_eg2.evaluation.metrics.rules import STRICT_WER, Normaliser
from fa_eg2.evaluation.metrics.scores import NormalisedTexts, count_errors

_LONG_CLIP_SECONDS = 20  # longer clips are checked for truncation
_TYPICAL_WORDS_PER_SECOND = 2  # estimates a clip's duration when its audio is unavailable
_MIN_WORDS_PER_SECOND = 0.3  # in a long clip's reference
_MIN_LENGTH_RATIO = 0.7  # of a long clip's hypothesis to its reference, in characters
_PREFIX_LENGTH = 120  # characters compared when searching for a hypothesis's true reference
_MAX_SUSPECTS = 100  # hypotheses compared with every other reference
_PERSIAN = re.compile("[\u0621-\u06d3]")
_LONG_WORD = re.compile(r"\S{16}")
_REPEAT = re.compile(r"(.{1,120}?)\1{2,}")


@dataclass(frozen=True)
class Fault:
    """One kind of fault, and the clips that show it."""

    kind: str
    message: str
    ids: list[str]

    def __str__(self) -> str:
        return f"{self.message} ({len(self.ids)}): {format_ids(self.ids)}"


class ResultValidator:
    """Detects faults in a test set and in systems' transcripts of it."""

    def __init__(self, references: References, texts: NormalisedTexts, normalise: Normaliser) -> None:
        self._references, self._texts, self._normalise = references, texts, normalise
        self._reference_texts = texts.get_normalised(normalise)
        self._long_clip_seconds = {
            index: seconds
            for index, (text, known_seconds) in enumerate(
                zip(self._reference_texts, references.seconds, strict=True)
            )
            if (seconds := known_seconds or (text.count(" ") + 1) / _TYPICAL_WORDS_PER_SECOND)
            >= _LONG_CLIP_SECONDS
        }

    def check_references(self) -> list[Fault]:
        """Return the faults of the test set itself."""
        written, references = self._texts.written, self._reference_texts
        sparse = [
            index
            for index, seconds in self._long_clip_seconds.items()
            if 0 < len(references[index].split()) < _MIN_WORDS_PER_SECOND * seconds
        ]
        return self._build_faults(
            ("emptied", "references that normalising empties", _find_emptied(written, references)),
            ("blank", "blank references", [index for index, text in enumerate(written) if not text]),
            ("cut", "long clips whose references have far too few words a second", sparse),
        )

    def check_system(self, texts: NormalisedTexts, raw_texts: Sequence[str | None]) -> list[Fault]:
        """Return the faults of one system. `raw_texts` has its texts as read, with None for a missing one."""
        references, hypotheses = self._reference_texts, texts.get_normalised(self._normalise)
        pairs = list(enumerate(zip(references, hypotheses, strict=True)))
        blank = [index for index, text in enumerate(raw_texts) if text == "" and references[index]]
        foreign = [
            index
            for index, (reference, hypothesis) in pairs
            if hypothesis and not _PERSIAN.search(hypothesis) and _PERSIAN.search(reference)
        ]
        copied = texts.written == self._texts.written and len(references) >= 20
        return self._build_faults(
            ("mispaired", *self._find_mispaired(hypotheses)),
            ("emptied", "transcripts that normalising empties", _find_emptied(texts.written, hypotheses)),
            ("blank", "many blank transcripts; did the run fail?", _keep_if_common(blank, len(references))),
            (
                "script",
                "no Persian letters; check language and encoding",
                _keep_if_common(foreign, len(references)),
            ),
            ("cut", *self._find_truncated(hypotheses, raw_texts)),
            (
                "loop",
                "repetition loops",
                [
                    index
                    for index, (reference, hypothesis) in pairs
                    if reference != hypothesis and _has_repetition_loop(hypothesis, reference)
                ],
            ),
            (
                "copied",
                "the very text of the references; is it the wrong column?",
                range(len(references) * copied),
            ),
        )

    def _build_faults(self, *candidates: tuple[str, str, Sequence[int]]) -> list[Fault]:
        ids = self._references.ids
        return [
            Fault(kind, message, [ids[index] for index in rows]) for kind, message, rows in candidates if rows
        ]

    def _find_truncated(
        self, hypotheses: list[str], raw_texts: Sequence[str | None]
    ) -> tuple[str, list[int]]:
        references = self._reference_texts
        rows = [
            index
            for index in self._long_clip_seconds
            if raw_texts[index] is not None
            and len(hypotheses[index]) < _MIN_LENGTH_RATIO * len(references[index])
        ]
        expected, actual = (
            sum(len(texts[index].split()) for index in rows) for texts in (references, hypotheses)
        )
        if rows and all(self._references.seconds[index] for index in rows):
            seconds = sum(self._long_clip_seconds[index] for index in rows)
            detail = f" a second ({actual / seconds:.1f} against the references' {expected / seconds:.1f})"
        else:
            detail = f" ({actual} against the references' {expected})"
        return f"long clips with far too few words{detail}; were they cut short?", rows

    def _find_mispaired(self, hypotheses: list[str]) -> tuple[str, list[int]]:
        moves, suspect_count = _find_better_references(self._reference_texts, hypotheses)
        if len(set(moves.values())) < max(2, suspect_count / 5):
            return "", []
        old_wer, new_wer = (
            count_errors(
                STRICT_WER,
                NormalisedTexts(self._reference_texts[index] for index in rows),
                NormalisedTexts(hypotheses[index] for index in moves),
            ).rate
            for rows in (moves, moves.values())
        )
        shift, count = Counter(target_row - row for row, target_row in moves.items()).most_common(1)[0]
        hint = f", mostly {abs(shift)} {'down' if shift > 0 else 'up'} the test set" * (
            count > len(moves) / 2
        )
        message = f"transcripts that fit other clips{hint}; re-pairing takes their WER from {old_wer:.0f} to"
        sampled = f"; only {suspect_count} very bad ones were tried" * (suspect_count == _MAX_SUSPECTS)
        return f"{message} {new_wer:.0f}{sampled}", list(moves)


def _find_better_references(references: list[str], hypotheses: list[str]) -> tuple[dict[int, int], int]:
    """Find poor hypotheses that are twice as close to another poorly matched reference as to their own.

    Returns a map from each such row to the row that it matches, and the number of hypotheses examined.
    """
    references, hypotheses = ([text[:_PREFIX_LENGTH] for text in texts] for texts in (references, hypotheses))
    distances = process.cpdist(references, hypotheses, scorer=Levenshtein.normalized_distance)
    bad_rows = [index for index in np.flatnonzero(distances >= 0.6).tolist() if references[index]]
    nonempty_rows = [index for index in bad_rows if hypotheses[index]]
    # A weak model often mistakes one short word for another, but not nearly every time.
    suspects = (
        nonempty_rows
        if len(nonempty_rows) > 0.8 * len(references)
        else [index for index in nonempty_rows if len(hypotheses[index]) >= 10]
    )
    sample = np.sort(np.random.default_rng(0).permutation(suspects)[:_MAX_SUSPECTS]).tolist()
    choices, moves = [references[index] for index in bad_rows], {}
    for index in sample:
        nearest = process.extractOne(
            hypotheses[index],
            choices,
            scorer=Levenshtein.normalized_distance,
            score_cutoff=distances[index] / 2,
        )
        if nearest:
            moves[index] = bad_rows[nearest[2]]
    return moves, len(sample)


def _find_emptied(written: list[str], normalised: list[str]) -> list[int]:
    return [index for index, text in enumerate(normalised) if not text and written[index].strip()]


def _keep_if_common(rows: list[int], total: int) -> list[int]:
    return rows if len(rows) > total / 5 else []


def _has_repetition_loop(hypothesis: str, reference: str) -> bool:
    """Whether `hypothesis` has a long repetition that `reference` lacks."""
    words = hypothesis.split()
    repeats = len(set(words)) < len(words) - 2 and len(set(pairwise(words))) < len(words) - 2
    return (repeats or bool(_LONG_WORD.search(hypothesis))) and any(
        part not in f"{reference} " for part in _find_repetitions(hypothesis)
    )


def _find_repetitions(text: str) -> Iterator[str]:
    for match in _REPEAT.finditer(f"{text} "):
        repetition, unit = match[0], match[1]
        if len(repetition) >= (12 if len(repetition) > 3 * len(unit) else 36):
            yield repetition[len(unit) :].strip()
