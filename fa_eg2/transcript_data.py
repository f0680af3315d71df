"""The data classes of a transcript, which the formats read and write. Times are in seconds."""

from dataclasses import dataclass, field
from textwrap import shorten


@dataclass(frozen=True, slots=True)
class Word:
    """A word, with any punctuation mark that follows it.

    Attributes:
        confidence: From 0 to 1.
        alternatives: Other words that may have been said here, the likeliest first.
    """

    text: str
    start: float
    end: float
    confidence: float
    alternatives: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of the recording."""

    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Segment:
    """A sentence or, without punctuation, the words between two pauses. It has at least one word.

    Attributes:
        final: False in a live stream while the segment may still change. The next segment replaces it.
        speaker: A number, counted from 1 in order of appearance, or a name from `speaker_names`. It is None
            unless speakers were asked for.
        lines: From aligning a subtitle file: the words with the cue's line breaks, and with its tags `<i>`,
            `<b>` and `<u>`. Their text is always taken from `words`.
        cue_index: From aligning a subtitle file: the index of the cue in `Transcript.subtitle_file`.
        has_fixed_start: Subtitles start a new cue here, however short the previous segment is.
        has_fixed_end: Subtitles end a cue at `end`, and do not extend it to its reading time.
    """

    words: tuple[Word, ...]
    final: bool = True
    speaker: int | str | None = None
    lines: tuple[str, ...] = ()
    cue_index: int | None = None
    has_fixed_start: bool = False
    has_fixed_end: bool = False

    def __post_init__(self) -> None:
        if self.lines:
            from fa_eg2._cue_markup import update_lines  # deferred, to keep `import fa_eg2` fast

            object.__setattr__(self, "lines", update_lines(self.lines, self.text))

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    @property
    def confidence(self) -> float:
        """The mean of its words' confidences."""
        return round(sum(word.confidence for word in self.words) / len(self.words), 3)


@dataclass(frozen=True, slots=True)
class SourceCue:
    """A cue of a subtitle file, with its original times and markup.

    Attributes:
        identifier: What precedes the times: an SRT number, a WebVTT identifier, or `Dialogue: 0,` in ASS.
        settings: What lies between the times and the text.
        prefix: What lies between the previous cue and this one, such as the header or a comment.
        aligned_text: The text of its segments when they were aligned, against which corrections are found.
            It is empty if the cue was not spoken.
        speakers: The speaker of each of those segments, or an empty string.
    """

    start: float
    end: float
    text: str
    identifier: str = ""
    settings: str = ""
    prefix: str = ""
    aligned_text: str = ""
    speakers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class SubtitleFile:
    """A subtitle file, split so that it can be written again with new times.

    Attributes:
        format: srt, vtt or ass.
        suffix: What follows the last cue.
        newline: The file's line ending. The other fields always use LF.
    """

    format: str
    cues: tuple[SourceCue, ...]
    suffix: str = ""
    newline: str = "\n"


@dataclass(frozen=True, slots=True)
class TranscriptData:
    """The segments of one recording, in order of time.

    Attributes:
        duration: Seconds of audio that were read.
        rtf: The real-time factor: the time that transcribing took, over `duration`. It is not saved.
        foreign_speech: Stretches in another language, which were left out.
        unspoken_text: From `align`: passages of the text that were not heard.
        unmatched_speech: From `align`: speech that matched none of the text.
        path: The recording's name, as the JSON, TSV and RTTM formats show it.
        error: Why the transcript is not whole, if it is not.
        damaged_audio: Where audio could not be decoded. Each span runs from a first to a last error.
        subtitle_file: From aligning a subtitle file: that file, which output in its own format reproduces.
    """

    segments: tuple[Segment, ...]
    duration: float
    rtf: float = field(default=0.0, compare=False)
    foreign_speech: tuple[Span, ...] = ()
    unspoken_text: tuple[str, ...] = ()
    unmatched_speech: tuple[Span, ...] = ()
    path: str = field(default="", compare=False)
    error: str | None = None
    damaged_audio: tuple[Span, ...] = ()
    subtitle_file: SubtitleFile | None = field(default=None, repr=False)

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        content = f"text={shorten(self.text, 50, placeholder=' …')!r}"
        counts = {name: len(getattr(self, name)) for name in ("segments", "foreign_speech")}
        details = "".join(f", {name}={count}" for name, count in counts.items() if count)
        details += ", incomplete" * bool(self.error)
        return f"<Transcript {self.duration:.1f} s{details}, {'no speech' if self.is_silent else content}>"

    @property
    def is_silent(self) -> bool:
        """Whether the whole recording was read, and no speech was detected in any language."""
        return not (self.segments or self.foreign_speech or self.unmatched_speech or self.error)

    @property
    def words(self) -> list[Word]:
        return [word for segment in self.segments for word in segment.words]
