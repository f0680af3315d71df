"""Fine-tuning a model on a user's recordings: its character model, and a domain language model."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from fa_eg2._io.files import StrPath, check_directory_empty, compute_fingerprint, write_json
from fa_eg2._runtime.progress import track_progress
from fa_eg2.data.corpora.text import TextSources
from fa_eg2.decoding.loading import DecoderFactory
from fa_eg2.errors import InputError
from fa_eg2.evaluation.metrics.scores import Scores
from fa_eg2.lm.domain import build_domain_model
from fa_eg2.model.acoustic.model import open_reader
from fa_eg2.model.directory import (
    CHARACTER_MODEL_FILE,
    DESCRIPTION_FILE,
    DOMAIN_FILE,
    ModelDirectory,
    store_files,
)
from fa_eg2.training.acoustic.character_task import CharacterCtcTask
from fa_eg2.training.config import ReaderConfig, RecipeConfig
from fa_eg2.training.engine.curves import CURVES_FILE, draw_curves
from fa_eg2.training.engine.distributed import ProcessGroup
from fa_eg2.training.engine.trainer import ParameterGroup
from fa_eg2.training.export.onnx_export import export_character_graph, load_character_model
from fa_eg2.training.export.tuning import compute_cost, score_dev_set
from fa_eg2.training.outputs import OutputRegistry
from fa_eg2.training.stages import METRICS_FILE, TrainingPipelineBase

log = logging.getLogger(__name__)

_DOMAIN_LM_WEIGHTS = (0.1, 0.3, 0.5)  # higher weights degrade out-of-domain speech
_TEMPORARY_FILE_PATTERN = f".{'[0-9a-f]' * 12}.part*"  # what `atomic` leaves if the process is killed


class FinetuningPipeline(TrainingPipelineBase):
    """One run of `fa-eg2 finetune`. A killed run resumes from its checkpoints.

    Raises:
        InputError: `base` does not support this schedule, or the output directory has a model or other files.
    """

    def __init__(
        self,
        config: RecipeConfig,
        process_group: ProcessGroup,
        encoder_directory: StrPath | None,
        base: ModelDirectory,
    ) -> None:
        base.require_character_head("fine-tuning")
        self._base, self._reader_config = base, ReaderConfig(**base.reader)
        block_count = self._reader_config.layers - self._reader_config.word_layers
        if config.finetune.unfreeze_layers > block_count:
            raise InputError(
                f"unfreeze_layers is {config.finetune.unfreeze_layers}, "
                f"but must be at most {block_count} for this model"
            )
        self._outputs = OutputRegistry(config)
        self._check_output(config.output)
        config = config.model_copy(update={"encoder": base.encoder, "skipped_units": base.pruning_mask_path})
        super().__init__(config, process_group, encoder_directory, alignment_model=base.path)
        self._sources = TextSources(config, self.splits)

    def get_speller(self) -> Callable[[str], str]:
        return cache(self._decoder_factory.speller)

    def run(self) -> None:
        """Train, write the new model directory, and log the error rates before and after."""
        self.cache_features()
        self.process_group.run_on_rank_zero(self.speech.report_exclusions)
        character_graph = self._train_character_model()
        if self.process_group.rank:
            return
        # All other files of the base are copied, including its word table, so the result is self-contained.
        base, output_directory = self._base, self.config.output
        files: dict[str, bytes | Path] = {
            (Path(name).name if name.startswith("..") else name): base.path / name for name in base.checksums
        }
        files |= {CHARACTER_MODEL_FILE: character_graph, DOMAIN_FILE: self._build_domain_lm()}
        self._check_output(output_directory)
        with self._outputs.claim(
            [output_directory / name for name in (*files, CURVES_FILE, METRICS_FILE, DESCRIPTION_FILE)]
        ):
            for temporary_path in list(output_directory.rglob(_TEMPORARY_FILE_PATTERN)):
                temporary_path.unlink()
            checksums = store_files(output_directory, files)
            adapted = self._tune_domain_lm_weight(
                replace(base, path=output_directory, word_table=".", checksums=checksums)
            )
            draw_curves(self.histories, output_directory / CURVES_FILE)
            before, after = (self.score_splits(model, "dev", "test") for model in (base, adapted))
            write_json(output_directory / METRICS_FILE, {**self.histories, "before": before, "after": after})
            adapted.save()  # last, because the description file marks the directory as complete
        for name in before:
            log.info("%s, before: %s", name, Scores(**before[name]))
            log.info("%s, after:  %s", name, Scores(**after[name]))
        log.info("The model is in %s", output_directory)

    def _check_output(self, directory: Path) -> None:
        """Require an empty directory, apart from files left by a run that was killed while writing."""
        files = (path for path in directory.rglob("*") if not path.match(_TEMPORARY_FILE_PATTERN))
        if (
            directory.is_file()
            or (directory / DESCRIPTION_FILE).exists()
            or not all(map(self._outputs.is_replaceable, files))
        ):
            check_directory_empty(directory)

    def _train_character_model(self) -> bytes:
        """Train the CTC head, and after `freeze_after` epochs the top blocks too. Returns the ONNX graph."""
        schedule, network = self.config.finetune, load_character_model(self._base)
        task = CharacterCtcTask(network, schedule, self.speech, self.process_group)
        initial_cost = task.validate(network)["dev_cost"]
        top_blocks = network.blocks[len(network.blocks) - schedule.unfreeze_layers :]
        groups = [
            ParameterGroup(network.head, schedule.learning_rate),
            ParameterGroup(top_blocks, schedule.unfreeze_lr, schedule.freeze_after),
        ]
        settings: Any = schedule.model_dump(), self.config.seed
        base_checksums = self._base.drop_accurate_branch().checksums
        self.fit(task, compute_fingerprint(base_checksums, self.feature_cache_key, settings), groups)
        if min(metrics["dev_cost"] for metrics in self.histories["letters"]) > initial_cost:
            log.warning("No epoch had a lower dev CER than the base model, so its acoustic weights are kept")
            return (self._base.path / CHARACTER_MODEL_FILE).read_bytes()
        return export_character_graph(network)

    def _build_domain_lm(self) -> Path:
        """Build a language model of the transcripts and of any additional text."""
        if self._base.domain_lm_weight:
            log.warning("The language model from %s's own fine-tuning is replaced", self._base.path)
        path = self.config.work / f"domain-{self._sources.cache_key}.arpa"
        text = ((words, source.weight) for words, source in self._sources.iterate_unique_sentences())
        build_domain_model(text, path, self._decoder_factory.speller)
        return path

    def _tune_domain_lm_weight(self, model: ModelDirectory) -> ModelDirectory:
        """Return `model` with the domain language model weight that has the lowest dev cost."""
        reader = open_reader(model)
        splits = [self.speech.cached[name] for name in self.splits.list_names("dev")]
        dev = [
            (split.clips[example.clips[0]].text, reader.read(example.features))
            for split in splits
            for example in track_progress(split.examples, "Dev posteriors")
            if not example.copy
        ]
        candidates = [replace(model, domain_lm_weight=weight) for weight in _DOMAIN_LM_WEIGHTS]
        return min(
            candidates,
            key=lambda trial: compute_cost(score_dev_set(DecoderFactory(trial).create_decoder(), dev)),
        )

    @cached_property
    def _decoder_factory(self) -> DecoderFactory:
        return DecoderFactory(self._base)
