"""A flag for each field of `SubtitleOptions`."""

import argparse
from dataclasses import Field, fields
from functools import partial
from typing import Any

from fa_eg2.formats import SubtitleOptions


def add_subtitle_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `SubtitleOptions.from_mapping(vars(arguments))` reads."""
    group = parser.add_argument_group("subtitles")
    for option in fields(SubtitleOptions):
        group.add_argument(
            "--" + option.name.replace("_", "-"),
            type=partial(_parse_value, option),
            default=option.default,
            metavar="N" if option.type is int else "SECONDS",
            help=option.metadata["description"],
        )


def _parse_value(option: Field[Any], text: str) -> float:
    try:
        value = int(text) if option.type is int else float(text.replace(",", ".").replace("٫", "."))
    except ValueError:
        expected = "an integer" if option.type is int else "a number"
        raise argparse.ArgumentTypeError(f"{text!r} is not {expected}") from None
    try:
        SubtitleOptions.from_mapping({option.name: value})
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error).removeprefix(f"{option.name} ")) from None
    return value
