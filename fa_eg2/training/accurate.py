"""Training accurate mode's second reader, on Whisper's encoder, and adding it to an exported model."""

import json
import logging
from dataclasses import replace

from fa_eg2._io.files import write_json
from fa_eg2.data.corpora.text import Corpus
from fa_eg2.encoders.registry import ACCURATE_ENCODER
from fa_eg2.model.directory import ACCURATE_LETTERS_FILE, DESCRIPTION_FILE, ModelDirectory, store_files
from fa_eg2.training.acoustic.model import CharacterCtcModel
from fa_eg2.training.auxiliary import AuxiliaryPipeline
from fa_eg2.training.config import AccurateConfig
from fa_eg2.training.export.ensemble_calibration import calibrate_ensemble
from fa_eg2.training.export.onnx_export import export_character_graph
from fa_eg2.training.outputs import OutputRegistry
from fa_eg2.training.stages import METRICS_FILE, TrainingPipelineBase

log = logging.getLogger(__name__)


class AccuratePipeline(AuxiliaryPipeline[AccurateConfig]):
    def __init__(self, primary: TrainingPipelineBase, settings: AccurateConfig, corpus: Corpus) -> None:
        super().__init__(primary, settings, corpus, ACCURATE_ENCODER, "accurate")
        self._tuning_clips = list(primary.splits.iterate_clips("dev", "tuning"))

    def add_to_model(self, outputs: OutputRegistry) -> None:
        """Train the reader, and write it to the recipe's output directory, which must hold a model."""
        directory = self.config.output
        model = ModelDirectory.open(directory)
        paths = [directory / name for name in (ACCURATE_LETTERS_FILE, DESCRIPTION_FILE, METRICS_FILE)]
        self.process_group.run_on_rank_zero(lambda: outputs.check_replaceable(paths))
        network = self.trained_task.network
        if self.process_group.rank == 0:
            with outputs.claim(paths):
                self._write_branch(model, network, self.cache_key)

    def _write_branch(self, model: ModelDirectory, network: CharacterCtcModel, cache_key: str) -> None:
        metrics_path = model.path / METRICS_FILE
        metrics = json.loads(metrics_path.read_bytes())
        if model.accurate and metrics.get("accurate", {}).get("recipe") == cache_key:
            return
        # A run that is killed during calibration leaves a valid model, without accurate mode.
        (model := model.drop_accurate_branch()).save()
        graph = export_character_graph(network)
        checksums = model.checksums | store_files(model.path, {ACCURATE_LETTERS_FILE: graph})
        branch = {
            "encoder": ACCURATE_ENCODER,
            "reader": self.settings.reader.model_dump(),
            "left_context_frames": network.left_context,
            "right_context_frames": network.right_context,
        }
        model, scores = calibrate_ensemble(
            replace(model, checksums=checksums, accurate=branch),
            self._tuning_clips,
            self.encoder_directory,
            threads=self.process_group.threads,
            device=str(self.process_group.device),
        )
        model.save()
        write_json(
            metrics_path, metrics | {"accurate": {**self.histories, "dev": scores, "recipe": cache_key}}
        )
        log.info(
            "Accurate mode: WER %.1f on the tuning clips, against %.1f", scores["wer"], scores["default_wer"]
        )
