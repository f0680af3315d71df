"""The unit that every script reader produces, and the limits that they share."""

from dataclasses import dataclass, field

from fa_eg2.errors import InputError

MAX_CHARACTERS = 5_000_000  # about 100 hours of speech
MAX_LINE_COUNT = 500_000


@dataclass(frozen=True)
class Passage:
    """A line or paragraph of a document, or one speaker's part of a subtitle cue.

    Attributes:
        start, end: The cue's times in the file, in seconds.
        lines: The cue's lines, in the form of `Segment.lines`.
        cue_index: The cue's index in the file.
    """

    text: str
    start: float | None = None
    end: float | None = None
    speaker: int | str | None = None
    lines: tuple[str, ...] = field(default=(), compare=False)
    cue_index: int | None = field(default=None, compare=False)


def check_text_size(character_count: int, line_count: int, name: str) -> None:
    """Raise `InputError` if the script `name` exceeds `MAX_CHARACTERS` or `MAX_LINE_COUNT`."""
    if character_count > MAX_CHARACTERS:
        raise InputError(f"{name} is over {MAX_CHARACTERS:,} characters long; give one recording's text")
    if line_count > MAX_LINE_COUNT:
        raise InputError(f"{name} has over {MAX_LINE_COUNT:,} lines; give one recording's text")
