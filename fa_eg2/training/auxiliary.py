"""Training a character CTC model besides the recipe's main one, on its own features of the same speech."""

from collections.abc import Callable
from functools import cached_property
from typing import Generic, TypeVar

import torch

from fa_eg2._io.files import compute_fingerprint
from fa_eg2.data.corpora.config import NOISE, SYNTHETIC
from fa_eg2.data.corpora.text import Corpus
from fa_eg2.training.acoustic.character_task import CharacterCtcTask
from fa_eg2.training.acoustic.model import CharacterCtcModel
from fa_eg2.training.acoustic.pseudo_labels import PseudoLabeller
from fa_eg2.training.config import AuxiliaryReaderConfig
from fa_eg2.training.data.caching import FeatureCacheWriter
from fa_eg2.training.stages import TrainingPipelineBase

Settings = TypeVar("Settings", bound=AuxiliaryReaderConfig)


class AuxiliaryPipeline(TrainingPipelineBase, Generic[Settings]):
    """Uses the splits, the text and the sounds of `primary`, with an unpruned `encoder`.

    Its features and checkpoints are in `subdirectory` of the cache and work directories.
    """

    def __init__(
        self,
        primary: TrainingPipelineBase,
        settings: Settings,
        corpus: Corpus,
        encoder: str,
        subdirectory: str,
    ) -> None:
        self.settings, self._corpus, self._primary_config = settings, corpus, primary.config
        self.config = primary.config.model_copy(
            update={
                "encoder": encoder,
                "skipped_units": None,
                "cache": primary.config.cache / subdirectory,
                "work": primary.config.work / subdirectory,
            }
        )
        self.process_group, self.encoder_directory = primary.process_group, primary.encoder_directory
        self.splits, self.sounds = primary.splits.select(settings.speech), primary.sounds
        self.histories = {}

    def get_speller(self) -> Callable[[str], str]:
        return self._corpus.words.spell

    def plan_cache(self, cache_writer: FeatureCacheWriter) -> None:
        for name, part in self.splits.by_name.items():
            encoding = self.settings.speech[name]
            cache_writer.plan_recordings(
                name, part.clips, encoding.copies, part.manifest, clean_count=encoding.clean_clips
            )
        cache_writer.plan_noise(NOISE, self.settings.noises)
        cache_writer.plan_synthetic_speech(SYNTHETIC, [])

    @cached_property
    def trained_task(self) -> CharacterCtcTask:
        """The task with its best weights. Caching and training resume where they stopped."""
        self.cache_features()
        self.process_group.run_on_rank_zero(self.speech.report_exclusions)
        torch.manual_seed(self.config.seed)
        network = CharacterCtcModel(self.settings.reader, self.encoder_spec.stacked_dim)
        relabel = PseudoLabeller(self._primary_config, self._corpus, self.speech)
        task = CharacterCtcTask(network, self.settings.letters, self.speech, self.process_group, relabel)
        self.fit(task, self.cache_key)
        return task

    @property
    def cache_key(self) -> str:
        """A hash of all inputs of the reader. It needs the cached features."""
        settings = self.settings.model_dump(include={"reader", "letters"})
        return compute_fingerprint(self._corpus.cache_key, self.feature_cache_key, settings)
