"""Numbering, naming and hiding the speakers of segments."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fa_eg2.errors import InputError
from fa_eg2.formats.gaps import GapSegment
from fa_eg2.transcript_data import Segment, TranscriptData

_MAX_NAME_LENGTH = 100


def parse_speaker_names(names: str | Sequence[str]) -> tuple[str, ...]:
    """Normalize a list of names, or one string with commas between them. Raises `InputError`."""
    if isinstance(names, str):
        names = re.split("[,،;؛]", names.strip(",،;؛ "))
    normalized = tuple(" ".join(str(name).split()) for name in names)
    if not all(0 < len(name) <= _MAX_NAME_LENGTH for name in normalized):
        raise InputError(f"each speaker's name must have from 1 to {_MAX_NAME_LENGTH} characters")
    return normalized


def get_speaker_label(number: int, names: Sequence[str]) -> int | str:
    """The name of speaker `number`, counted from 1, or `number` itself if `names` is too short."""
    return names[number - 1] if number <= len(names) else number


def list_speakers(segments: Sequence[Segment]) -> list[int | str]:
    """The distinct speakers, in the order that they first speak."""
    return list(dict.fromkeys(segment.speaker for segment in segments if segment.speaker is not None))


def assign_speaker_names(segments: Sequence[Segment], names: Sequence[str]) -> tuple[Segment, ...]:
    """Name the speakers in the order that they first speak.

    A speaker past the last of `names` keeps an existing name, or else is numbered in that order.
    """
    labels: dict[int | str | None, int | str] = {
        speaker: speaker
        if isinstance(speaker, str) and number > len(names)
        else get_speaker_label(number, names)
        for number, speaker in enumerate(list_speakers(segments), 1)
    }
    return tuple(replace(segment, speaker=labels.get(segment.speaker)) for segment in segments)


def remove_monologue_label(transcript: TranscriptData) -> TranscriptData:
    """Remove the speaker if all speech has the same one and it has no name, since a number tells nothing."""
    speakers = {segment.speaker for segment in transcript.segments if not isinstance(segment, GapSegment)}
    if [type(speaker) for speaker in speakers] != [int]:
        return transcript
    return replace(
        transcript, segments=tuple(replace(segment, speaker=None) for segment in transcript.segments)
    )
