"""Building the optional heads. A recipe trains those that it enables, and reuses the shipped ones."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path

import torch

from fa_eg2._io.files import build_directory_once, compute_checksum, compute_fingerprint
from fa_eg2._runtime.arrays import Floats
from fa_eg2.data.corpora.text import Corpus
from fa_eg2.encoders.base import EncoderSpec
from fa_eg2.encoders.embeddinggemma.cpu import CpuEncoder
from fa_eg2.encoders.xlm_roberta.model import TextEncoder
from fa_eg2.model.directory import (
    HEAD_FILES,
    LANGUAGE_HEAD_FILE,
    PUNCTUATION_FILE,
    RESCORING_HEAD_FILE,
    SPEAKER_HEAD_FILE,
    SUBWORDS_FILE,
    ModelDirectory,
)
from fa_eg2.training.acoustic.model import CharacterCtcModel
from fa_eg2.training.config import RecipeConfig
from fa_eg2.training.data.augment.sounds import SoundBank
from fa_eg2.training.data.dataset import SpeechDataset
from fa_eg2.training.heads.language import train_language_head
from fa_eg2.training.heads.punctuation.task import train_punctuation_head
from fa_eg2.training.heads.rescoring.task import train_rescoring_head, write_word_pieces
from fa_eg2.training.heads.speaker.task import train_speaker_head


class HeadBuilder:
    """Trains each head once, and caches it in the work directory under a hash of its inputs.

    `speech_cache_key` changes whenever the cached features do.
    """

    def __init__(
        self,
        config: RecipeConfig,
        corpus: Corpus,
        speech: SpeechDataset,
        speech_cache_key: object,
        sounds: SoundBank,
        encoder_spec: EncoderSpec,
    ) -> None:
        self._config = config
        self._corpus = corpus
        self._speech = speech
        self._speech_cache_key = speech_cache_key
        self._sounds, self._encoder_spec = sounds, encoder_spec

    def build_files(self, character_model: CharacterCtcModel, model_cache_key: str) -> dict[str, bytes]:
        """Return the content of every head's file, by file name."""
        config, trained = self._config, []
        if config.language_head:
            trained.append(self.build_language_head())
        if config.text_reader.phrases:
            trained += [self.build_word_pieces(), self.build_rescoring_head(character_model, model_cache_key)]
        if config.punctuation.text:
            trained += [self.build_word_pieces(), self.build_punctuation_head()]
        if config.speaker_head:
            trained.append(self.build_speaker_head())
        # Read them now, because the output directory may be the shipped one.
        contents = {path.name: path.read_bytes() for path in trained}
        if missing := set(HEAD_FILES) - contents.keys():
            shipped = ModelDirectory.open()
            borrowed = missing.intersection(shipped.list_compatible_heads(self._encoder_spec.name))
            contents |= {name: (shipped.path / name).read_bytes() for name in borrowed}
        return dict(sorted(contents.items()))

    def build_language_head(self) -> Path:
        def train(output_path: Path) -> None:
            output_path.write_bytes(train_language_head(self._speech, self._config.seed))

        return self._get_or_build(LANGUAGE_HEAD_FILE, self._speech_cache_key, train)

    def build_word_pieces(self) -> Path:
        return self._get_or_build(SUBWORDS_FILE, None, write_word_pieces)

    def build_rescoring_head(self, character_model: CharacterCtcModel, model_cache_key: str) -> Path:
        phrase_count, seed = self._config.text_reader.phrases, self._config.seed

        @torch.no_grad()
        def compute_posteriors(features: Floats) -> Floats:
            return character_model.cpu()(torch.from_numpy(features)[None])[0][0].exp().numpy()

        def train(output_path: Path) -> None:
            clips = [utterance.example for utterance in chain(*self._speech.train)]
            train_rescoring_head(
                phrase_count,
                self._corpus.text,
                compute_posteriors,
                clips,
                self.build_word_pieces(),
                seed,
                output_path,
            )

        return self._get_or_build(RESCORING_HEAD_FILE, (model_cache_key, phrase_count), train)

    def build_punctuation_head(self) -> Path:
        config, is_held_out = self._config, self._speech.splits.is_held_out

        def train(output_path: Path) -> None:
            encoder, vocabulary = TextEncoder(self.build_word_pieces()), self._corpus.words.vocabulary
            output_path.write_bytes(
                train_punctuation_head(
                    config.punctuation, encoder, vocabulary, is_held_out, config.source_directory, config.seed
                )
            )

        return self._get_or_build(
            PUNCTUATION_FILE, (self._corpus.cache_key, config.punctuation.model_dump()), train
        )

    def build_speaker_head(self) -> Path:
        splits, seed, mask_path = self._speech.splits, self._config.seed, self._encoder_spec.pruning_mask

        def train(output_path: Path) -> None:
            encoder = CpuEncoder(self._encoder_spec, 1)
            output_path.write_bytes(
                train_speaker_head([*splits.iterate_clips("foreign")], self._sounds, encoder, seed)
            )

        return self._get_or_build(
            SPEAKER_HEAD_FILE,
            (splits.cache_key, self._sounds.cache_key, mask_path and compute_checksum(mask_path)),
            train,
        )

    def _get_or_build(self, name: str, cache_key: object, write: Callable[[Path], None]) -> Path:
        directory = (
            self._config.work / f"{Path(name).stem}-{compute_fingerprint(cache_key, self._config.seed)}"
        )
        return (
            build_directory_once(directory, lambda temporary_directory: write(temporary_directory / name))
            / name
        )
