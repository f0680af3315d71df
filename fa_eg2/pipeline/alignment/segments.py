"""Timing the spoken words, and grouping them into segments."""

from collections.abc import Iterator
from itertools import islice

from fa_eg2.decoding.base import TimedWord
from fa_eg2.formats.scripts import Script
from fa_eg2.pipeline.alignment.filtering import AlignmentResult, split_at
from fa_eg2.pipeline.alignment.peaks import PAUSE_SECONDS, Peaks
from fa_eg2.pipeline.timing import WordTimer
from fa_eg2.results import Segment, Span, Word

_MAX_SENTENCE_WORDS = 40  # a longer sentence is split at its pauses, since its text lacks punctuation
_SENTENCE_PAUSE_SECONDS = 0.4


def build_segments(
    script: Script, result: AlignmentResult, peaks: Peaks, timing: WordTimer
) -> tuple[list[Segment], list[Span]]:
    """The segments, and the times of the unmatched speech.

    A segment is one speaker's part of a cue, a sentence, or the part of a sentence between two gaps.
    """
    timed_words = list(_time_words(result, peaks, timing))
    spoken_words = (word for word in timed_words if word.text)
    gap_ends = {run.stop for run in result.unmatched}
    segments: list[Segment] = []
    for part in result.spoken:
        passage, words = script.passages[part[0].token.passage_index], list(islice(spoken_words, len(part)))
        if passage.lines:
            cue_index = passage.cue_index if script.subtitle_file else None
            segments.append(Segment(tuple(words), True, passage.speaker, passage.lines, cue_index))
            continue
        is_long = len(part) > _MAX_SENTENCE_WORDS
        starts_segment = (
            match.peaks.start in gap_ends
            or (is_long and word.start - previous.end >= _SENTENCE_PAUSE_SECONDS)
            for match, previous, word in zip(part, [words[0], *words], words, strict=False)
        )
        segments += (Segment(tuple(run), speaker=passage.speaker) for run in split_at(words, starts_segment))
    return segments, [Span(word.start, word.end) for word in timed_words if not word.text]


def _time_words(result: AlignmentResult, peaks: Peaks, timing: WordTimer) -> Iterator[Word]:
    """The spoken words in order. Unmatched speech is included as words with no text, so nothing overlaps."""
    frames = peaks.frames.tolist()
    words = [TimedWord("", frames[run[0]], frames[run[-1]], 0) for run in result.unmatched]
    for part in result.spoken:
        first_peak = next(match.peaks.start for match in part if match.peaks)
        for match in part:
            # A word with no peak is timed at the end of the previous word, if the part has one.
            indices = match.peaks or [max(match.peaks.start - 1, first_peak)]
            words.append(
                TimedWord(match.token.text, frames[indices[0]], frames[indices[-1]], match.agreement)
            )
    words.sort(key=lambda word: word.first)
    follows_pause = (
        timing.frame_to_seconds(word.first) - timing.frame_to_seconds(previous.last) >= PAUSE_SECONDS
        for previous, word in zip(words[:1] + words, words, strict=False)
    )
    for phrase in split_at(words, follows_pause):
        yield from timing.time_words(phrase)
