"""The options for transcribing one recording."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypedDict

from fa_eg2._io.files import StrPath
from fa_eg2._io.paths import is_path
from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.defaults import LANGUAGES, MAX_SPEAKERS, NUMBER_STYLES
from fa_eg2.errors import InputError
from fa_eg2.formats.speakers import parse_speaker_names

_HotwordSource = StrPath | Iterable[str] | Mapping[str, str | Sequence[str] | None] | Hotwords | None


class TranscribeKwargs(TypedDict, total=False):
    """The keyword arguments that every `transcribe` method takes. `Recognizer.transcribe` describes them."""

    hotwords: _HotwordSource
    hotword_weight: float | None
    numbers: str
    punctuation: bool
    speakers: int | Literal["auto"] | None
    speaker_names: Sequence[str] | None
    language: str
    accurate: bool | None


@dataclass(frozen=True)
class TranscriptionOptions:
    """Validated `TranscribeKwargs`, with defaults. An invalid value raises `InputError`."""

    hotwords: Hotwords = field(default_factory=Hotwords)
    numbers: str = "words"
    punctuation: bool = True  # it requires the text encoder
    speakers: int | Literal["auto"] | None = None
    speaker_names: Sequence[str] = ()
    language: str = "auto"  # `auto` removes long spans in other languages, and `fa` keeps everything
    accurate: bool | None = None  # None takes the recognizer's default

    @classmethod
    def from_kwargs(cls, kwargs: TranscribeKwargs) -> Self:
        """`speaker_names` may be a comma-separated string. Without `speakers`, it sets the count."""
        if unknown := kwargs.keys() - TranscribeKwargs.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        names = parse_speaker_names(kwargs.get("speaker_names") or ())
        values: dict[str, Any] = {
            **kwargs,
            "hotwords": _load_hotwords(kwargs.get("hotwords")).with_weight(kwargs.get("hotword_weight")),
            "speaker_names": names,
        }
        values.pop("hotword_weight", None)
        if names and kwargs.get("speakers") is None:
            values["speakers"] = len(names)
        return cls(**values)

    def __post_init__(self) -> None:
        for name, choices in (("numbers", NUMBER_STYLES), ("language", LANGUAGES)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
        valid_counts = (None, "auto", *range(1, MAX_SPEAKERS + 1))
        if isinstance(self.speakers, bool | float) or self.speakers not in valid_counts:
            raise InputError(f"speakers must be 'auto' or from 1 to {MAX_SPEAKERS}, not {self.speakers!r}")

    def get_cache_key(self) -> object:
        """Return a JSON-like value that changes with any option, for a journal's settings hash."""
        boosts = {key: boost * self.hotwords.weight for key, boost in self.hotwords.boosts.items()}
        values = vars(self) | {"hotwords": (self.hotwords.written, boosts)}
        if not self.accurate:  # omitted, so that the journals of earlier releases still match
            del values["accurate"]
        return values


# A search index needs no post-processing.
INDEXING_OPTIONS = TranscriptionOptions(punctuation=False, language="fa", accurate=False)


def _load_hotwords(source: _HotwordSource) -> Hotwords:
    """A path is read as a file. The server passes `Hotwords`, so a client's text is never opened."""
    if isinstance(source, PathLike) or (isinstance(source, str) and is_path(source, may_be_term=True)):
        return Hotwords.read(Path(source).expanduser())
    return Hotwords.from_entries(source)
