"""The float32 audio encoder of transformers: the baseline for speed and feature parity."""

import numpy as np
import torch
import transformers
from common import measure_seconds

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.encoders.embeddinggemma.download import REPOSITORY, REVISION
from fa_eg2.encoders.embeddinggemma.gpu import load_torch_model

WINDOW_SAMPLES = 30 * SAMPLE_RATE  # the maximum input length of the feature extractor


class ReferenceEncoder:
    def __init__(self, device: str = "cpu") -> None:
        model = load_torch_model(None, torch.float32)
        self._tower, self._embed = model.audio_tower.to(device), model.embed_audio.to(device)
        self._extractor = transformers.AutoFeatureExtractor.from_pretrained(REPOSITORY, revision=REVISION)
        self._device = device

    def measure_encoding_seconds(self, samples: Floats) -> float:
        """Time the encoder alone, without log-mel extraction."""
        return measure_seconds(self._encode, self._extract_log_mel(samples))

    def encode(self, samples: Floats) -> Floats:
        return self._encode(self._extract_log_mel(samples))

    def split_windows(self, samples: Floats) -> list[Floats]:
        return np.split(samples, range(WINDOW_SAMPLES, len(samples), WINDOW_SAMPLES))

    def _extract_log_mel(self, samples: Floats) -> list[transformers.BatchFeature]:
        windows = self.split_windows(samples)
        return [self._extractor([window], return_tensors="pt").to(self._device) for window in windows]

    @torch.inference_mode()
    def _encode(self, features: list[transformers.BatchFeature]) -> Floats:
        hidden = (
            self._tower(inputs["input_features"], inputs["input_features_mask"])[0] for inputs in features
        )
        return torch.cat([self._embed(rows)[0] for rows in hidden]).cpu().numpy()
