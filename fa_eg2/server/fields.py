"""Request options. They have the same names as the command-line flags."""

from typing import Annotated, Any, Literal, Self, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationInfo,
    field_validator,
)
from starlette.datastructures import FormData
from starlette.requests import HTTPConnection

from fa_eg2.audio.source import Selection
from fa_eg2.formats import FORMATS, SubtitleOptions
from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.server.errors import ApiError

_PERSIAN_CODES = {"fa", "fas", "per", "pes", "prs", "persian", "farsi", "dari", "فارسی"}

_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _validate_format(format_name: str) -> str:
    if format_name not in FORMATS:
        raise ValueError(f"choose from {', '.join(FORMATS)}")
    return format_name


FormatName = Annotated[str, AfterValidator(_validate_format)]


class RequestFields(BaseModel):
    """A request's fields. An unknown field is an error, since ignoring it would change the result."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def from_form(cls, form: FormData) -> Self:
        """Parse a form's text fields. A list's name may end in `[]`, and an empty field is omitted."""
        values: dict[str, Any] = {}
        for key, value in form.multi_items():
            name = key.removesuffix("[]")
            if not (isinstance(value, str) and value):
                continue
            if name in cls.model_fields and get_origin(cls.model_fields[name].annotation) is list:
                values.setdefault(name, []).append(value)
            else:
                values[name] = value
        return cls.model_validate(values)


class SubtitleFields(BaseModel):
    """The fields of `SubtitleOptions`, for the routes that can write subtitles. None selects the default."""

    max_line_width: int | None = None
    max_line_count: int | None = None
    max_cue_seconds: float | None = None
    min_cue_gap: float | None = None

    @field_validator(*SubtitleOptions.__annotations__)
    @classmethod
    def _validate_range(cls, value: float | None, info: ValidationInfo) -> float | None:
        SubtitleOptions.from_mapping({str(info.field_name): value})
        return value

    def get_subtitle_options(self) -> SubtitleOptions:
        return SubtitleOptions.from_mapping(vars(self))


class TranscriptionFields(RequestFields):
    """Transcription options. None selects the server's default."""

    hotwords: list[str] = Field(default=[], fail_fast=True)
    hotword_weight: float | None = None
    numbers: Literal["words", "digits"] | None = None
    punctuation: bool | None = None
    speakers: Literal["auto", "none"] | PositiveInt | None = None
    speaker_names: list[str] = Field(default=[], fail_fast=True)
    language: str | None = None

    def get_hotword_entries(self) -> list[str]:
        """Return the request's hotword entries."""
        return self.hotwords

    def needs_speakers(self) -> bool:
        """Whether the response format requires diarization, which implies `speakers=auto`."""
        return False

    def merge_options(self, defaults: TranscriptionOptions) -> dict[str, Any]:
        """Return `defaults` as a dict, overridden by the request's options except for its hotwords."""
        overrides = self.model_dump(
            include={"numbers", "punctuation", "speakers", "accurate"}, exclude_none=True
        )
        values = vars(defaults) | overrides
        if self.speakers == "none":
            values |= {"speakers": None, "speaker_names": ()}
        elif names := self.speaker_names:  # a single field may be a comma-separated list
            values |= {"speakers": self.speakers, "speaker_names": names if len(names) > 1 else names[0]}
        if self.needs_speakers() and not (values["speakers"] or values["speaker_names"]):
            values["speakers"] = "auto"
        if self.language:
            values["language"] = resolve_language([self.language], "language")
        return values


class SelectionFields(RequestFields):
    """The selected channel, track and time range of a recording."""

    channel: PositiveInt | None = None
    track: PositiveInt | None = None
    start: _Seconds = 0.0
    end: _Seconds | None = None

    def to_selection(self) -> Selection:
        channel = self.channel if isinstance(self.channel, int) else None
        return Selection(channel, self.track, self.start, self.end)


class UploadFields(TranscriptionFields, SelectionFields):
    channel: Literal["each"] | PositiveInt | None = None  # type: ignore[assignment]
    accurate: bool | None = None


def resolve_language(languages: list[str], param: str) -> str:
    """Return `fa` if all of `languages` are Persian, and otherwise `auto`.

    Raises:
        ApiError: None of `languages` is Persian or `auto`. The error names the field `param`.
    """
    codes = {name.strip().lower().replace("_", "-").partition("-")[0] for name in languages}
    if codes.isdisjoint(_PERSIAN_CODES | {"auto"}):
        message = f"this server transcribes only Persian, not {languages[0][:20]!r}; send `fa` or no language"
        raise ApiError(400, "unsupported_language", message, param)
    return "fa" if codes <= _PERSIAN_CODES else "auto"


async def reject_query_string(connection: HTTPConnection) -> None:
    """Reject a query string. Ignoring its options would change the result, and proxies log URLs."""
    if connection.scope["query_string"]:
        raise ApiError(400, "invalid_value", "send options as fields or in the first message, not in the URL")
