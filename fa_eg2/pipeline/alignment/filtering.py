"""Classifying the matched text as spoken or unspoken, and finding speech that is not in the text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from typing import TypeVar

import numpy as np

from fa_eg2.pipeline.alignment.matching import TokenMatch, compute_mean_agreement, count_letters
from fa_eg2.pipeline.alignment.peaks import PAUSE_SECONDS, Peaks
from fa_eg2.text.letters import has_persian

T = TypeVar("T")
K = TypeVar("K")

_MIN_AGREEMENT = 0.25  # of words that count as spoken
_MAX_SUBSTITUTED_LETTERS = 15  # consecutive Persian letters that the model may misrecognize in a sentence
_MAX_DELETED_LETTERS = 7  # consecutive letters for which it may emit no peak
_MIN_SPEECH_LETTERS = 5  # fewer beside a gap may be noise, or match by chance
_SPAN_BREAK_SECONDS = 2.0  # of silence, which ends a run of unmatched speech


@dataclass(frozen=True)
class AlignmentResult:
    """The text in parts, each a sentence or what lies between its gaps, and the remaining speech."""

    spoken: list[list[TokenMatch]]
    unspoken: list[list[TokenMatch]]
    unmatched: list[range]  # of peak indices
    matched_fraction: float  # agreeing letters, over the letter count of the text or speech if that is lower

    @property
    def spoken_matches(self) -> list[TokenMatch]:
        return [match for part in self.spoken for match in part]


def filter_matches(matches: Sequence[TokenMatch], peaks: Peaks, *, whole_sentences: bool) -> AlignmentResult:
    """With `whole_sentences`, as for cues, a sentence counts as spoken if any part of it was."""
    sentences = split_at(matches, (match.token.starts_sentence for match in matches))
    parts = [part for sentence in sentences for part in _classify_parts(sentence, whole_sentences)]
    spoken = list(_assign_unused_peaks([part for is_spoken, part in parts if is_spoken], peaks))
    spoken_matches = [match for part in spoken for match in part]
    letter_count = max(min(count_letters(matches), float(peaks.strengths.sum())), 1)
    return AlignmentResult(
        spoken,
        [part for is_spoken, part in parts if not is_spoken],
        list(_find_unmatched_speech(spoken_matches, peaks)),
        compute_mean_agreement(spoken_matches) * count_letters(spoken_matches) / letter_count,
    )


def split_at(items: Sequence[T], starts_part: Iterable[bool]) -> list[list[T]]:
    """Split `items` before each one for which `starts_part` is true."""
    return [part for _, part in _group_runs(items, accumulate(map(int, starts_part)))]


def _classify_parts(sentence: list[TokenMatch], keep_whole: bool) -> list[tuple[bool, list[TokenMatch]]]:
    """The sentence in parts, each with whether it was spoken."""
    is_skipped, is_spoken = list(_flag_skipped_words(sentence)), []
    has_gap = any(is_skipped)
    for _, part in _group_runs(sentence, is_skipped):
        agreement = compute_mean_agreement(part)
        is_fragment = has_gap and agreement * count_letters(part) < _MIN_SPEECH_LETTERS
        is_spoken += [agreement >= _MIN_AGREEMENT and not is_fragment] * len(part)
    if not keep_whole:
        return _group_runs(sentence, is_spoken)
    matches = [
        match if keep else replace(match, peaks=range(0), agreement=0.0)
        for match, keep in zip(sentence, is_spoken, strict=True)
    ]
    return [(any(is_spoken), matches)]


def _flag_skipped_words(sentence: list[TokenMatch]) -> Iterator[bool]:
    """For each word, whether it is in a run without peaks that is too long to be a recognition error."""
    runs = _group_by_has_peaks(sentence)
    for index, run in enumerate(runs):
        peak_count = _MAX_DELETED_LETTERS
        if 0 < index < len(runs) - 1:
            peak_count = runs[index + 1][0].peaks.start - runs[index - 1][-1].peaks.stop
        # Digits and Latin words may have pronunciations that are not listed, so they are not counted here.
        persian_letter_count = count_letters(match for match in run if has_persian(match.token.text))
        is_skipped = not run[0].peaks and (
            count_letters(run) > _MAX_DELETED_LETTERS + 1.5 * peak_count
            or persian_letter_count > _MAX_SUBSTITUTED_LETTERS
        )
        yield from [is_skipped] * len(run)


def _assign_unused_peaks(parts: list[list[TokenMatch]], peaks: Peaks) -> Iterator[list[TokenMatch]]:
    """Divide the unused peaks between two matched words among the unmatched words between them."""
    phrase_indices = np.cumsum(peaks.gaps >= PAUSE_SECONDS)  # for each peak
    part_starts = [next(match.peaks.start for match in part if match.peaks) for part in parts]
    first_unused = 0
    for part, next_part_start in zip(parts, [*part_starts[1:], len(peaks)], strict=False):
        runs = _group_by_has_peaks(part)
        for index, run in enumerate(runs):
            if not run[0].peaks:
                is_last, letter_count = index + 1 == len(runs), count_letters(run)
                start, stop = first_unused, next_part_start if is_last else runs[index + 1][0].peaks.start
                # Next to other speech, the run takes at most `letter_count` peaks, all in one phrase.
                if index == 0:
                    phrase_start = int(phrase_indices.searchsorted(phrase_indices[stop]))
                    start = max(start, stop - letter_count, phrase_start)
                elif is_last or stop - start > 2 * letter_count + _MIN_SPEECH_LETTERS:
                    phrase_stop = int(phrase_indices.searchsorted(phrase_indices[start - 1] + 1))
                    stop = min(stop, start + letter_count, phrase_stop)
                bounds = pairwise(np.linspace(start, stop, len(run) + 1).astype(int).tolist())
                run[:] = [replace(match, peaks=range(*pair)) for match, pair in zip(run, bounds, strict=True)]
            first_unused = run[-1].peaks.stop
        yield [match for run in runs for match in run]


def _find_unmatched_speech(matches: list[TokenMatch], peaks: Peaks) -> Iterator[range]:
    """The runs of peaks between `matches` that are long enough to be speech."""
    starts = [0, *(match.peaks.stop for match in matches)]
    stops = [*(match.peaks.start for match in matches), len(peaks)]
    for start, stop in zip(starts, stops, strict=True):
        if stop - start >= _MIN_SPEECH_LETTERS:
            breaks = start + 1 + np.flatnonzero(peaks.gaps[start + 1 : stop] >= _SPAN_BREAK_SECONDS)
            for run_start, run_stop in pairwise([start, *breaks.tolist(), stop]):
                if peaks[run_start:run_stop].strengths.sum() >= _MIN_SPEECH_LETTERS:
                    yield range(run_start, run_stop)


def _group_by_has_peaks(matches: list[TokenMatch]) -> list[list[TokenMatch]]:
    return [list(run) for _, run in groupby(matches, lambda match: bool(match.peaks))]


def _group_runs(items: Sequence[T], keys: Iterable[K]) -> list[tuple[K, list[T]]]:
    """Runs of items that have the same key, each with its key."""
    runs = groupby(zip(keys, items, strict=True), lambda pair: pair[0])
    return [(key, [item for _, item in run]) for key, run in runs]
