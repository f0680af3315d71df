"""A recipe's stages, from corpora to a tested model directory. Each skips work that is already done."""

import json
import logging
import shutil
from collections.abc import Callable
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from fa_eg2._io.files import (
    StrPath,
    build_directory_once,
    compute_checksum,
    compute_fingerprint,
    write_json,
    write_text,
)
from fa_eg2._io.text_files import read_lines
from fa_eg2.data.corpora.spoken_numbers import generate_number_sentences
from fa_eg2.data.corpora.text import Corpus
from fa_eg2.data.feature_cache import INDEX_FILE
from fa_eg2.errors import InputError, ModelError
from fa_eg2.evaluation.metrics.scores import Scores
from fa_eg2.model.directory import (
    CHARACTER_MODEL_FILE,
    FILES,
    PRUNING_MASK_FILE,
    WORD_MODEL_FILE,
    ModelDirectory,
)
from fa_eg2.model.word_table import TABLE_FILE, VOCABULARY_FILE, WordTable
from fa_eg2.training.accurate import AccuratePipeline
from fa_eg2.training.acoustic.character_task import CharacterCtcTask
from fa_eg2.training.acoustic.model import CharacterCtcModel, WordCtcModel
from fa_eg2.training.acoustic.pseudo_labels import PseudoLabeller
from fa_eg2.training.acoustic.word_embeddings import build_word_table
from fa_eg2.training.acoustic.word_task import WordCtcTask
from fa_eg2.training.compression.distillation import distil_model, load_feature_pairs
from fa_eg2.training.compression.pruning import get_or_build_pruning_mask
from fa_eg2.training.config import RecipeConfig
from fa_eg2.training.data.dataset import Labels
from fa_eg2.training.engine.curves import CURVES_FILE, draw_curves
from fa_eg2.training.engine.distributed import ProcessGroup
from fa_eg2.training.engine.trainer import TrainingTask
from fa_eg2.training.export.calibration import calibrate_model
from fa_eg2.training.export.onnx_export import export_model, load_weights
from fa_eg2.training.heads.builder import HeadBuilder
from fa_eg2.training.language_models import build_language_models
from fa_eg2.training.outputs import OutputRegistry
from fa_eg2.training.provenance import compute_data_hashes, compute_recipe_hash
from fa_eg2.training.stages import METRICS_FILE, TrainingPipelineBase

log = logging.getLogger(__name__)

_MAX_SYNTHESIS_WORDS = 9  # in one synthesised utterance


class TrainingPipeline(TrainingPipelineBase):
    """`overwrite` allows replacing a word table or a model that this recipe did not write."""

    def __init__(
        self,
        config: RecipeConfig,
        process_group: ProcessGroup,
        encoder_directory: StrPath | None = None,
        overwrite: bool = False,
    ) -> None:
        self._outputs = OutputRegistry(config, overwrite)
        if "word_tables" not in config.model_fields_set and not all(
            map(self._outputs.is_replaceable, _list_table_files(config))
        ):
            # The default directory holds another model's table, as in a clone of the repository.
            config = config.model_copy(update={"word_tables": config.word_tables / config.output.name})
        super().__init__(config, process_group, encoder_directory)

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.config, self.splits)

    def get_speller(self) -> Callable[[str], str]:
        return self.corpus.words.spell

    def sample_synthesis_sentences(self) -> list[str]:
        synthetic, rng = self.config.synthetic, np.random.default_rng(self.config.seed)
        counts = (
            (self.corpus.text, synthetic.sentences),
            (self.corpus.spoken_text, synthetic.spoken_sentences),
        )
        spans = (text.sample_spans(count, _MAX_SYNTHESIS_WORDS, rng) for text, count in counts if count)
        return [*map(" ".join, chain(*spans, generate_number_sentences(synthetic.number_sentences, seed=1)))]

    def get_pruning_mask(self) -> Path | None:
        if not self.config.pruning:
            return self.config.skipped_units
        return get_or_build_pruning_mask(self, self.config.pruning, self.corpus)

    def train(self) -> None:
        self.process_group.run_on_rank_zero(lambda: self._outputs.check_replaceable(self._model_files))
        # Text errors surface before hours of caching.
        self.process_group.run_on_rank_zero(self.build_vocabulary)
        self.cache_features()
        self.process_group.run_on_rank_zero(self.speech.report_exclusions)
        self.process_group.run_on_rank_zero(self.build_word_table)
        self.process_group.run_on_rank_zero(lambda: build_language_models(self.config, self.corpus))
        if not self.process_group.run_on_rank_zero(self._is_exported):
            self.export(train=True)
        if self.config.accurate:
            self.train_accurate()
        self.log_test_scores()

    def train_accurate(self) -> None:
        """Add accurate mode to the exported model."""
        self.accurate.add_to_model(self._outputs)

    @cached_property
    def accurate(self) -> AccuratePipeline:
        if not self.config.accurate:
            raise InputError("the recipe has no `accurate` section")
        return AccuratePipeline(self, self.config.accurate, self.corpus)

    def log_test_scores(self) -> None:
        if self.process_group.rank == 0:
            for name, scores in json.loads((self.config.output / METRICS_FILE).read_bytes())["test"].items():
                log.info("%s: %s", name, Scores(**scores))
            log.info("The model is in %s", self.config.output)

    def build_vocabulary(self) -> None:
        for component in ("letters", "words"):
            self._snapshot_initial_model(component)  # before the table can be replaced
        path, words = self.config.word_tables / VOCABULARY_FILE, self.corpus.words.vocabulary
        if not path.exists() or list(read_lines(path)) != words:
            with self._outputs.claim(_list_table_files(self.config)):
                (path.parent / TABLE_FILE).unlink(missing_ok=True)
                write_text(path, "\n".join(words) + "\n")
            log.info("%s: %d words", path, len(words))

    def build_word_table(self) -> None:
        self.build_vocabulary()
        directory, words = self.config.word_tables, self.corpus.words.vocabulary
        if not (directory / TABLE_FILE).exists():
            base_table = (
                WordTable.load(snapshot) if (snapshot := self._snapshot_initial_model("words")) else None
            )
            with self._outputs.claim([directory / TABLE_FILE]):
                build_word_table(
                    words,
                    directory,
                    self.config.cache / "words",
                    self.encoder_directory,
                    self.process_group.device,
                    base_table,
                )
        log.info("%s: ready", directory / TABLE_FILE)

    def export(self, train: bool = False) -> None:
        """Write the trained model to the output directory, tune its decoders and score the test splits."""
        character_task = self.create_character_task()
        self._fit_or_restore(character_task, self._cache_keys[0], train)
        character_task.network.phone_head = None
        if self.config.letters.distil_steps:
            path = self.process_group.run_on_rank_zero(self._get_or_distil_weights)
            distilled_weights = torch.load(path, self.process_group.device, weights_only=True)
            for name, weight in character_task.network.state_dict().items():
                # Both share one initialisation, so they can be averaged.
                weight.lerp_(distilled_weights[name], 0.5)
        word_task = self.create_word_task(character_task)
        self._fit_or_restore(word_task, self._cache_keys[1], train)
        if self.process_group.rank == 0:
            heads = self.heads.build_files(character_task.network, self._cache_keys[0])
            with self._outputs.claim(self._model_files):
                self._write_model(character_task, word_task, heads, train)

    @cached_property
    def heads(self) -> HeadBuilder:
        return HeadBuilder(
            self.config, self.corpus, self.speech, self.feature_cache_key, self.sounds, self.encoder_spec
        )

    def _write_model(
        self, character_task: CharacterCtcTask, word_task: WordCtcTask, heads: dict[str, bytes], train: bool
    ) -> None:
        config = self.config
        (config.output / METRICS_FILE).unlink(missing_ok=True)
        files: dict[str, bytes | Path] = {**build_language_models(config, self.corpus), **heads}
        if pruning_mask := self.encoder_spec.pruning_mask:
            files[PRUNING_MASK_FILE] = pruning_mask
        model = export_model(config, character_task.network, word_task.network, files)
        model, dev = calibrate_model(
            model, [self.speech.cached[name] for name in self.splits.list_names("dev", "tuning")]
        )
        model.save()
        draw_curves(self.histories, config.output / CURVES_FILE)
        metrics = {**self.histories, "dev": dev, "test": self.score_splits(model, "test")}
        provenance = {
            "recipe": self._cache_keys[2] if train else None,
            "recipe_sha256": compute_recipe_hash(config),
            "data_sha256": compute_data_hashes(config, self.splits, self.sounds),
        }
        write_json(config.output / METRICS_FILE, metrics | provenance)

    def create_character_task(self) -> CharacterCtcTask:
        relabel = PseudoLabeller(self.config, self.corpus, self.speech, self._teacher_labels)
        torch.manual_seed(self.config.seed)
        network = CharacterCtcModel(self.config.reader, self.encoder_spec.stacked_dim)
        self._load_pretrained_weights("letters", network, CHARACTER_MODEL_FILE)
        return CharacterCtcTask(network, self.config.letters, self.speech, self.process_group, relabel)

    @cached_property
    def _teacher_labels(self) -> Labels:
        """The pseudo-labels of accurate mode's reader, if it is the teacher. All ranks take part."""
        has_teacher = self.config.accurate and self.config.accurate.teacher
        return self.accurate.trained_task.extra_state["labels"] if has_teacher else {}

    def create_word_task(self, character_task: CharacterCtcTask) -> WordCtcTask:
        table = WordTable.load(self.config.word_tables)
        task = WordCtcTask(self.config, self.corpus, self.speech, character_task, table, self.process_group)
        self._load_pretrained_weights("words", task.network, WORD_MODEL_FILE)
        return task

    def _get_or_distil_weights(self) -> Path:
        """Return the path of the initial character model's weights after distillation."""
        step_count = self.config.letters.distil_steps

        def write(directory: Path) -> None:
            teacher = CharacterCtcModel(self.config.reader, self.encoder_spec.stacked_dim)
            self._load_pretrained_weights("letters", teacher, CHARACTER_MODEL_FILE)
            student = distil_model(
                teacher, load_feature_pairs(self), step_count, self.process_group.device, self.config.seed
            )
            torch.save(student.state_dict(), directory / "letters.pt")

        return (
            build_directory_once(self.config.work / f"distilled-{self._cache_keys[0]}-{step_count}", write)
            / "letters.pt"
        )

    def _load_pretrained_weights(
        self, component: str, network: CharacterCtcModel | WordCtcModel, file_name: str
    ) -> None:
        if snapshot := self._snapshot_initial_model(component):
            try:
                load_weights(network, snapshot / file_name)
            except ModelError as error:
                raise InputError(f"{component}.start_from: {error}") from None

    def _snapshot_initial_model(self, component: str) -> Path | None:
        """Copy the graphs and table of the component's `start_from` model, which this run may overwrite."""
        if (source := getattr(self.config, component).start_from) is None:
            return None

        def copy_files(directory: Path) -> None:
            model = ModelDirectory.open(source)
            model.require_character_head(f"{component}.start_from")
            if component == "letters" and model.encoder != (expected := self.config.encoder):
                raise InputError(f"letters.start_from: {source} reads {model.encoder}, not {expected}")
            table = source / model.word_table
            for path in (
                source / CHARACTER_MODEL_FILE,
                source / WORD_MODEL_FILE,
                table / VOCABULARY_FILE,
                table / TABLE_FILE,
            ):
                shutil.copy(path, directory)

        return build_directory_once(self.config.work / f"start-{compute_fingerprint(source)}", copy_files)

    def _fit_or_restore(self, task: TrainingTask, cache_key: str, train: bool) -> None:
        if not train and not self.get_checkpoint_path(task, cache_key).exists():
            raise InputError(f"{self.config.work} has no checkpoint for this config yet; run `fa-eg2 train`")
        self.fit(task, cache_key, train=train)

    @property
    def _model_files(self) -> list[Path]:
        table = (VOCABULARY_FILE, TABLE_FILE) if self.config.copy_table else ()
        return [self.config.output / name for name in (*FILES, *table, METRICS_FILE, CURVES_FILE)]

    def _is_exported(self) -> bool:
        try:
            ModelDirectory.open(self.config.output)
            return (
                json.loads((self.config.output / METRICS_FILE).read_bytes())["recipe"] == self._cache_keys[2]
            )
        except (ModelError, OSError, ValueError, KeyError):
            return False

    @cached_property
    def _cache_keys(self) -> tuple[str, str, str]:
        """The cache keys of the character model, the word model and the whole output."""
        config = self.config
        sizes = config.reader.model_dump(exclude={"word_ffn"})
        schedule = config.letters.model_dump(exclude={"distil_steps"})  # distillation follows the epochs
        character_key = compute_fingerprint(self.corpus.cache_key, self.feature_cache_key, sizes, schedule)
        if config.accurate and config.accurate.teacher:
            character_key = compute_fingerprint(character_key, config.accurate.model_dump())
        table_checksum = compute_checksum(config.word_tables / TABLE_FILE)
        word_key = compute_fingerprint(
            character_key, table_checksum, config.reader.word_ffn, config.words.model_dump()
        )
        if step_count := config.letters.distil_steps:
            word_key = compute_fingerprint(word_key, step_count)
        held_out_checksums = [
            compute_checksum(config.cache / name / INDEX_FILE)
            for name in self.splits.list_names("tuning", "test")
        ]
        heads = config.model_dump(include={"text_reader", "punctuation", "language_head", "speaker_head"})
        return (
            character_key,
            word_key,
            compute_fingerprint(word_key, held_out_checksums, heads, config.copy_table),
        )


def _list_table_files(config: RecipeConfig) -> list[Path]:
    return [config.word_tables / VOCABULARY_FILE, config.word_tables / TABLE_FILE]
