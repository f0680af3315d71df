"""Persian speech-to-text on EmbeddingGemma 2's audio encoder."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from fa_eg2.errors import AudioError, DamagedAudioError, FaEg2Error, InputError, ModelError
from fa_eg2.results import Segment, Span, Transcript, Word
from fa_eg2.search.hits import SearchHit

if TYPE_CHECKING:
    from fa_eg2.evaluation.api import score
    from fa_eg2.recognizer import Recognizer
    from fa_eg2.text.numbers import to_digits

# These libraries report their use unless told not to, and read the variables when they are imported.
# transformers follows the hub's client.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")

__version__ = "0.5.1"
__all__ = [
    "AudioError",
    "DamagedAudioError",
    "FaEg2Error",
    "InputError",
    "ModelError",
    "Recognizer",
    "SearchHit",
    "Segment",
    "Span",
    "Transcript",
    "Word",
    "score",
    "to_digits",
]

# These are imported on first use, so that `fa-eg2 --help` loads no runtime.
_LAZY = {
    "Recognizer": "fa_eg2.recognizer",
    "score": "fa_eg2.evaluation.api",
    "to_digits": "fa_eg2.text.numbers",
}


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
