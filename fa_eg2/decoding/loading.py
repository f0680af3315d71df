"""Building a model directory's decoder, with the user's overrides."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from fa_eg2._io.files import StrPath, get_file_signature
from fa_eg2.decoding.base import DecodingConfig
from fa_eg2.decoding.decoder import ACCURATE_CONFLICT_MESSAGE, Decoder
from fa_eg2.defaults import DOMAIN_LM_WEIGHT
from fa_eg2.encoders.xlm_roberta.model import TextEncoder
from fa_eg2.errors import InputError
from fa_eg2.lm.mixture import LanguageModel
from fa_eg2.lm.ngram_file import NgramFile
from fa_eg2.lm.prepare import open_cached_lm
from fa_eg2.model.directory import (
    ACCURATE_KEY,
    DOMAIN_FILE,
    LANGUAGE_MODEL_FILE,
    RESCORING_HEAD_FILE,
    SPOKEN_LANGUAGE_MODEL_FILE,
    SUBWORDS_FILE,
    ModelDirectory,
)
from fa_eg2.model.heads.rescoring import RescoringHead
from fa_eg2.text.spelling import Speller

FAST_BEAM_SETTINGS: dict[str, Any] = {
    name: getattr(DecodingConfig(), name) for name in ("beam", "beam_margin", "min_token_probability")
}


def get_config_key(name: str, *, use_lm: bool = True, fast: bool = False) -> str:
    """Return the key of a decoder's settings in `ModelDirectory.decoding_configs`."""
    return f"{name} without lm" if not use_lm else f"{name} fast" if fast else name


def check_accurate_arguments(
    directory: ModelDirectory, decoder: str | None, *, use_lm: bool, fast: bool
) -> None:
    """Raise `InputError` or `ModelError` if the arguments or `directory` rule out accurate mode."""
    if fast or not use_lm or decoder == "words":
        raise InputError(ACCURATE_CONFLICT_MESSAGE)
    directory.get_accurate_branch()


class DecoderFactory:
    """Lazily loads and caches a model directory's language model, speller and rescoring head.

    `thread_count` is the maximum number of threads in one pass of the text encoder.
    """

    def __init__(self, directory: ModelDirectory, thread_count: int = 1) -> None:
        self._directory, self._thread_count = directory, thread_count

    def create_decoder(
        self,
        decoder: str | None = None,
        *,
        use_lm: bool = True,
        fast: bool = False,
        lm_path: StrPath | None = None,
        lm_w2: float = DOMAIN_LM_WEIGHT,
        lm_alpha: float | None = None,
        lm_beta: float | None = None,
        lm_beam: int | None = None,
    ) -> Decoder:
        """The arguments are those of `Recognizer.from_pretrained`. None keeps the tuned value.

        Raises `InputError` for incompatible arguments, and `ModelError` for a file that cannot be read or
        downloaded.
        """
        if lm_path is not None and not use_lm:
            raise InputError("a language model file (lm_path) is given, but the language model is disabled")
        lm = (
            self.mix_language_models(None if lm_path is None else self.open_domain_lm(lm_path), lm_w2)
            if use_lm
            else None
        )
        default_name = (fast and self._directory.decoder_fast) or self._directory.decoder
        name = decoder or (default_name if lm else self._directory.decoder_without_lm)
        if name != "words" and not self._directory.has_character_head:
            raise InputError(
                f"an imported reader has no character head, so decoder must be words, not {name}"
            )
        requested: dict[str, Any] = {"alpha": lm_alpha, "beta": lm_beta, "beam": lm_beam}
        tuned_configs = self._directory.decoding_configs
        # Imported readers, and model directories of earlier releases, are tuned for only one mode.
        fallback: dict[str, Any] = (
            tuned_configs.get(name, {}) | {"confidence": {}} | (FAST_BEAM_SETTINGS if fast else {})
        )
        settings = tuned_configs.get(get_config_key(name, use_lm=use_lm, fast=fast), fallback)
        overrides = {key: value for key, value in requested.items() if value is not None}
        result = Decoder(
            name, lm, DecodingConfig(**settings | overrides), self._spell, self._directory.has_character_head
        )
        if fast or not lm:
            return result
        if decoder == "letters":
            overrides["word_head_weight"] = 0.0
        allows_accurate = ACCURATE_KEY in tuned_configs and decoder != "words"
        accurate_config = (
            DecodingConfig(**tuned_configs[ACCURATE_KEY] | overrides) if allows_accurate else None
        )
        return replace(
            result,
            text_encoder=self.text_encoder,
            rescoring_head=self._rescoring_head,
            accurate_config=accurate_config,
        )

    @cached_property
    def _rescoring_head(self) -> RescoringHead | None:
        if self.text_encoder is None or RESCORING_HEAD_FILE not in self._directory.checksums:
            return None
        return RescoringHead(self.text_encoder, self._directory.path / RESCORING_HEAD_FILE)

    @cached_property
    def text_encoder(self) -> TextEncoder | None:
        """None for a model directory that predates the text encoder."""
        return (
            TextEncoder(self._directory.path / SUBWORDS_FILE, self._thread_count)
            if SUBWORDS_FILE in self._directory.checksums
            else None
        )

    def mix_language_models(self, domain: NgramFile | None, domain_weight: float) -> LanguageModel:
        """Return the directory's language model, interpolated with `domain` at `domain_weight`."""
        if not 0 <= domain_weight <= 1:
            raise InputError(f"the second language model's weight must be from 0 to 1, not {domain_weight}")
        adapted_weight = self._directory.domain_lm_weight or 0.0
        components = [
            (self.general_lm, 1 - adapted_weight),
            *([(self._adapted_lm, adapted_weight)] if adapted_weight else []),
        ]
        if domain:
            components = [
                *((file, weight * (1 - domain_weight)) for file, weight in components),
                (domain, domain_weight),
            ]
        return LanguageModel(components, self._spoken_lm)

    def open_domain_lm(self, path: StrPath) -> NgramFile:
        """Open a user's language model. The latest one is cached until its file changes."""
        file = Path(path).expanduser()
        return self._load_domain_lm(file, file.is_file() and get_file_signature(file))

    @cached_property
    def _load_domain_lm(self) -> Callable[[Path, object], NgramFile]:
        return lru_cache(1)(lambda path, _: NgramFile.open(path, self.speller))

    @cached_property
    def _adapted_lm(self) -> NgramFile:
        return NgramFile.open(self._directory.path / DOMAIN_FILE)

    @cached_property
    def general_lm(self) -> NgramFile:
        """The model directory's general language model."""
        return self._open_stored_lm(LANGUAGE_MODEL_FILE)

    @cached_property
    def _spoken_lm(self) -> NgramFile | None:
        has_file = SPOKEN_LANGUAGE_MODEL_FILE in self._directory.checksums
        return self._open_stored_lm(SPOKEN_LANGUAGE_MODEL_FILE) if has_file else None

    def _open_stored_lm(self, name: str) -> NgramFile:
        return open_cached_lm(self._directory.path / name, self._directory.checksums[name])

    @cached_property
    def speller(self) -> Speller:
        """A speller with the general language model's vocabulary."""
        return Speller(self.general_lm.lexicon.list_words_by_frequency())

    @cached_property
    def _spell(self) -> Callable[[str], str]:
        return Speller(self._directory.table.words)
