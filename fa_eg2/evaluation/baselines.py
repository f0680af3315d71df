"""Baseline systems, run on the same samples as fa-eg2."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import faster_whisper
from ctranslate2 import set_random_seed

from fa_eg2._hub.credentials import withhold_token_from_mirrors
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.threads import count_usable_cores
from fa_eg2.errors import ModelError
from fa_eg2.evaluation.result_directory import compute_sha256

_SETTINGS = {"language": "fa", "beam_size": 5}
_COMPUTE_TYPE = "int8"
_FULL_SCALE = 32768


class FasterWhisper:
    """A `Transcriber`. `name` is a converted model's directory, a size such as `small`, or a hub repository.

    Raises:
        ModelError: The model cannot be found, downloaded or loaded.
    """

    def __init__(self, name: str, threads: int | None = None) -> None:
        self._directory, self._threads = _resolve_model_directory(name), threads or count_usable_cores()

    @property
    def settings(self) -> dict[str, object]:
        return {**_SETTINGS, "compute_type": _COMPUTE_TYPE, "faster_whisper": version("faster-whisper")}

    def compute_identity(self) -> object:
        files = [path for path in self._directory.glob("[!.]*") if path.suffix in (".bin", ".json", ".txt")]
        return self.settings, version("ctranslate2"), {path.name: compute_sha256(path) for path in files}

    def __call__(self, clips: Iterable[Floats]) -> Iterator[str]:
        return map(self.transcribe, clips)

    def transcribe(self, samples: Floats) -> str:
        """Transcribe a clip of any length, in Whisper's sliding 30 s windows."""
        # The library's own audio reader rounds to 16 bits, and in int8 even that rounding changes words.
        rounded = (samples * _FULL_SCALE).round().clip(-_FULL_SCALE, _FULL_SCALE - 1) / _FULL_SCALE
        segments, _ = self._model.transcribe(rounded, **_SETTINGS)
        return " ".join(word for segment in segments for word in segment.text.split())

    @cached_property
    @withhold_token_from_mirrors()  # the library downloads a tokenizer if the directory has none
    def _model(self) -> faster_whisper.WhisperModel:
        set_random_seed(0)  # Whisper falls back on sampling where its beam search fails
        try:
            model = faster_whisper.WhisperModel(
                str(self._directory), "cpu", compute_type=_COMPUTE_TYPE, cpu_threads=self._threads
            )
        except Exception as error:  # CTranslate2, tokenizers and the hub client share no narrower base
            raise ModelError(f"{self._directory} is not a complete faster-whisper model: {error}") from None
        if "fa" not in model.supported_languages:  # the library would transcribe as English
            raise ModelError(f"{self._directory} supports only English; choose a multilingual model")
        return model


@withhold_token_from_mirrors()
def _resolve_model_directory(name: str) -> Path:
    directory = Path(name).expanduser()
    if directory.is_dir():
        return directory
    if directory.is_absolute() or name.startswith(os.curdir) or len(directory.parts) > 2:
        raise ModelError(f"{name}: no such directory")
    try:
        return Path(faster_whisper.download_model(name))
    except ValueError as error:
        raise ModelError(f"{name} is not a directory, repository or faster-whisper size: {error}") from None
    except Exception as error:  # the hub client passes on its HTTP library's errors
        raise ModelError(
            f"cannot download faster-whisper's {name} ({type(error).__name__}); check the name and the "
            "network, or give a directory made by ct2-transformers-converter"
        ) from error
