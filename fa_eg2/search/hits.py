"""What a search returns. Importing this loads no runtime."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

JSON_FORMAT_VERSION = 1


@dataclass(frozen=True)
class SearchHit:
    """A moment at which a searched word or phrase is said. Times are seconds from the recording's start.

    Attributes:
        score: From 0 to 1. Longer and clearer matches score higher.
        before, text, after: The transcript's words before, at and after the hit. `text` differs from the
            query where the transcript is wrong, and may be empty.
    """

    path: str
    start: float
    end: float
    score: float
    before: str
    text: str
    after: str


def serialize_hits(hits: Iterable[SearchHit]) -> dict[str, Any]:
    """Return the JSON object that the command prints and the server sends."""
    return {"format_version": JSON_FORMAT_VERSION, "hits": [vars(hit) for hit in hits]}
