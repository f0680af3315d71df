"""The stages shared by training from scratch and fine-tuning: feature caching, fitting and scoring."""

import logging
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path

from fa_eg2._io.files import StrPath, compute_checksum
from fa_eg2._runtime.ray import Cluster
from fa_eg2.data.corpora.audio_files import find_audio_files
from fa_eg2.data.corpora.config import NOISE, SYNTHETIC
from fa_eg2.data.corpora.splits import Splits
from fa_eg2.data.feature_cache import INDEX_FILE
from fa_eg2.data.manifest import Clip
from fa_eg2.decoding.loading import DecoderFactory
from fa_eg2.encoders.base import EncoderSpec
from fa_eg2.encoders.registry import resolve_spec
from fa_eg2.evaluation.metrics.scores import compute_scores
from fa_eg2.evaluation.runs import decode_split
from fa_eg2.model.acoustic.model import AcousticModel, open_reader
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.training.config import RecipeConfig
from fa_eg2.training.data.augment.sounds import SoundBank
from fa_eg2.training.data.caching import FeatureCacheWriter
from fa_eg2.training.data.dataset import SpeechDataset
from fa_eg2.training.data.long_recordings.corpus import Segmenter
from fa_eg2.training.data.long_recordings.sources import segment_source
from fa_eg2.training.data.phones import compute_phone_targets
from fa_eg2.training.engine.curves import CURVES_FILE, draw_curves
from fa_eg2.training.engine.distributed import ProcessGroup
from fa_eg2.training.engine.trainer import Metrics, ParameterGroup, Trainer, TrainingTask

log = logging.getLogger(__name__)

METRICS_FILE = "metrics.json"
_CHECKPOINT_VERSION = 2  # raise it when the parameter names in a checkpoint change
TRAINING_ROLES = ("train", "inexact", "unlabelled", "foreign")
_MIN_PLOT_INTERVAL = 5  # seconds; after a shorter epoch, plotting would dominate the run time


class TrainingPipelineBase(ABC):
    """`alignment_model` is the model directory that aligns long recordings; None is the shipped one."""

    def __init__(
        self,
        config: RecipeConfig,
        process_group: ProcessGroup,
        encoder_directory: StrPath | None = None,
        alignment_model: Path | None = None,
    ) -> None:
        self.config, self.process_group, self.encoder_directory = config, process_group, encoder_directory
        if process_group.rank:
            logging.getLogger("fa_eg2").setLevel(logging.ERROR)
        open_model = partial(
            AcousticModel.open,
            encoder_directory=encoder_directory,
            threads=process_group.threads,
            device=str(process_group.device),
        )
        segmenter = Segmenter(alignment_model, open_model, config.source_directory)
        speech = {
            name: segment_source(source, segmenter, config.source_directory)
            for name, source in config.speech.items()
        }
        self.splits = Splits(speech, config.source_directory)
        self.histories: dict[str, list[Metrics]] = {}

    @cached_property
    def encoder_spec(self) -> EncoderSpec:
        return resolve_spec(
            self.config.encoder, local_directory=self.encoder_directory, pruning_mask=self.get_pruning_mask()
        )

    def get_pruning_mask(self) -> Path | None:
        return self.config.skipped_units

    @abstractmethod
    def get_speller(self) -> Callable[[str], str]:
        """Return the function that gives a transcript word its standard spelling."""

    def sample_synthesis_sentences(self) -> list[str]:
        return []

    def cache_features(
        self, shard: slice | None = None, cluster: Cluster | None = None, device: str | None = None
    ) -> None:
        """Encode `shard` of the clips, by default this rank's. `device` applies to the cluster's workers."""
        threads = cluster.threads if cluster else self.process_group.threads
        worker_device = device or str(self.process_group.device)
        cache_writer = FeatureCacheWriter(
            self.config.cache, self.encoder_spec, threads, worker_device, self.sounds
        )
        self.plan_cache(cache_writer)
        missing_count = cache_writer.fill(shard or self.process_group.shard, cluster)
        self.process_group.barrier()
        if shard and missing_count:
            log.info("This job's part is cached; %d shards are left to the others", missing_count)
        elif self.process_group.size > 1:
            self.process_group.run_on_rank_zero(cache_writer.fill)

    def plan_cache(self, cache_writer: FeatureCacheWriter) -> None:
        cache_writer.plan_parts(self.splits.by_name)
        cache_writer.plan_noise(NOISE, self.config.synthetic.noises)
        cache_writer.plan_synthetic_speech(
            SYNTHETIC, self.sample_synthesis_sentences(), self._sample_foreign_synthesis_clips()
        )

    def _sample_foreign_synthesis_clips(self) -> list[Clip]:
        """Without these, the language head would classify all synthetic speech as Persian."""
        clips, count = list(self.splits.iterate_clips("foreign")), self.config.synthetic.foreign_sentences
        sampled = random.Random(self.config.seed).sample(clips, min(2 * count, len(clips)))
        return [sampled[i] for i in sorted(compute_phone_targets(sampled))[:count]]

    @cached_property
    def sounds(self) -> SoundBank:
        return SoundBank({kind: find_audio_files(*locations) for kind, locations in self.config.sounds})

    @cached_property
    def speech(self) -> SpeechDataset:
        return SpeechDataset(self.config, self.splits, self.get_speller(), self.encoder_spec)

    @property
    def feature_cache_key(self) -> list[int]:
        split_names = [*self.splits.list_names(*TRAINING_ROLES, "dev"), SYNTHETIC, NOISE]
        return [compute_checksum(self.config.cache / name / INDEX_FILE) for name in split_names]

    def get_checkpoint_path(self, task: TrainingTask, cache_key: str) -> Path:
        """`cache_key` covers all inputs of the task, so a stale checkpoint is never resumed."""
        return self.config.work / f"{task.name.lower()}-{_CHECKPOINT_VERSION}-{cache_key}.pt"

    def fit(
        self, task: TrainingTask, cache_key: str, groups: Sequence[ParameterGroup] = (), *, train: bool = True
    ) -> None:
        trainer = Trainer(task, self.process_group, self.get_checkpoint_path(task, cache_key), groups)
        self.histories[task.name.lower()] = trainer.history
        for metrics in trainer.train_epochs(self.config.seed) if train else ():
            if self.process_group.rank == 0 and metrics["seconds"] > _MIN_PLOT_INTERVAL:
                draw_curves(self.histories, self.config.work / CURVES_FILE)
        trainer.load_best_weights()

    def score_splits(self, model: ModelDirectory, *roles: str) -> dict[str, dict[str, float]]:
        """Score each split that has one of `roles`, with the default decoder of `model`."""
        reader, decoder, scores = open_reader(model), DecoderFactory(model).create_decoder(), {}
        for name in self.splits.list_names(*roles):
            split = self.speech.cached[name]
            texts = [text or "" for text in decode_split(reader, decoder, split)]
            scores[name] = asdict(compute_scores([clip.text for clip in split.clips], texts))
        return scores
