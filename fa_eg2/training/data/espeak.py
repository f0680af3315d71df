"""Synthetic speech and pronunciations, from the espeak-ng program."""

import io
import re
import subprocess
from collections.abc import Sequence

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.media import load_audio
from fa_eg2.errors import InputError

# The voices on which the encoder's features are most intelligible.
_VOICES = "m1 m2 m3 m4 m5 m6 m7 f2 f4 f5 klatt klatt2 klatt4 benjamin edward max paul quincy".split()
# Chinese, Japanese and Thai are left out, since espeak-ng cannot read their scripts reliably.
_UNSUPPORTED_LANGUAGES = ("zh", "ja", "th")
# For each language that espeak-ng lacks, one with a similar orthography.
_FALLBACK_VOICES = {"rw": "sw", "lg": "sw", "hsb": "pl", "cnh": "id", "sah": "ky", "en": "en-us"}


def get_espeak_voice(language: str) -> str | None:
    """The espeak-ng voice for a language code such as `sv-SE`, or None if it is unsupported."""
    code = language.lower().replace("_", "-").partition("-")[0]
    return None if not code or code in _UNSUPPORTED_LANGUAGES else _FALLBACK_VOICES.get(code, code)


def synthesize_speech(text: str, rng: np.random.Generator, language: str = "fa") -> Floats:
    """Synthesise `text` with a random voice, pitch and speed."""
    voice = ["-v", f"{language}+{rng.choice(_VOICES)}", "-p", str(rng.integers(30, 65))]
    wave = _run_espeak(["--stdout", "--stdin", *voice, "-s", str(rng.integers(135, 185))], text)
    if wave is None:
        raise InputError(f"espeak-ng has no voice for the language `{language}`")
    return load_audio(io.BytesIO(wave))


def transcribe_to_ipa(texts: Sequence[str], voice: str) -> list[str]:
    """Return each text in IPA, or empty strings if espeak-ng has no such `voice`."""
    lines = (re.sub(r"[\s.,;:!?…\"“”„«»()\[\]–—।،؟]+", " ", text).strip() or "-" for text in texts)
    output = _run_espeak(["-q", "--ipa", "-v", voice], "\n".join(lines) + "\n")
    if output is None:
        return [""] * len(texts)
    pronunciations = output.decode(errors="replace").splitlines()
    if len(texts) == 1 or len(pronunciations) == len(texts):
        return pronunciations if len(texts) > 1 else [" ".join(pronunciations)]
    half = len(texts) // 2  # some text produced several lines or none, so bisect
    return transcribe_to_ipa(texts[:half], voice) + transcribe_to_ipa(texts[half:], voice)


def _run_espeak(arguments: list[str], text: str) -> bytes | None:
    try:
        process = subprocess.run(["espeak-ng", *arguments], input=text.encode(), capture_output=True)
    except OSError:
        raise InputError("synthetic and foreign speech need the espeak-ng program; install it") from None
    return None if process.returncode else process.stdout
