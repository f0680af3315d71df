"""The subtitle options, shared by the command line, the Python API and the server."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from fa_eg2.errors import InputError


def _declare_option(default: float, minimum: float, maximum: float, description: str) -> Any:
    return field(default=default, metadata={"range": (minimum, maximum), "description": description})


@dataclass(frozen=True)
class SubtitleOptions:
    """Limits on subtitle cues. Each field is also a flag, a keyword argument and a server field.

    Raises:
        InputError: A value has the wrong type or is out of range.
    """

    max_line_width: int = _declare_option(40, 1, 200, "maximum characters in a line")
    max_line_count: int = _declare_option(2, 1, 5, "maximum lines in a cue")
    max_cue_seconds: float = _declare_option(7.0, 0.5, 60, "maximum duration of a cue")
    # The default is two frames at 23.976 frames per second, rounded up to the centiseconds of ASS.
    min_cue_gap: float = _declare_option(0.09, 0, 2, "minimum seconds between two cues")

    def __post_init__(self) -> None:
        for option in fields(self):
            value, (minimum, maximum) = getattr(self, option.name), option.metadata["range"]
            has_valid_type = isinstance(value, int if option.type is int else int | float)
            if isinstance(value, bool) or not (has_valid_type and minimum <= value <= maximum):
                expected = "an integer" if option.type is int else "a number of seconds"
                raise InputError(
                    f"{option.name} must be {expected} from {minimum} to {maximum}, not {value!r}"
                )

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Take the options from `values`, ignoring other keys. A missing key or None selects the default."""
        names = [option.name for option in fields(cls)]
        return cls(**{name: values[name] for name in names if values.get(name) is not None})


DEFAULT_SUBTITLE_OPTIONS = SubtitleOptions()


def describe_subtitle_options() -> dict[str, dict[str, Any]]:
    """Each option's `default`, `minimum` and `maximum`, by its name."""
    return {
        option.name: dict(
            zip(("default", "minimum", "maximum"), (option.default, *option.metadata["range"]), strict=True)
        )
        for option in fields(SubtitleOptions)
    }
