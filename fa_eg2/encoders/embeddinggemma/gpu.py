"""The encoder on a GPU: transformers' network, on batches of windows."""

import threading
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from fa_eg2._io.files import StrPath
from fa_eg2._runtime.arrays import Floats, batch_by_length, round_up
from fa_eg2._runtime.devices import GpuMemoryError, translate_memory_errors
from fa_eg2.encoders.base import Encoder, EncoderSpec, EncoderStream, FeatureFuture, HiddenStateCallback
from fa_eg2.encoders.embeddinggemma.config import (
    ATTENTION_CONTEXT,
    CONVOLUTION_CONTEXT,
    LAYER_COUNT,
    QUERY_GROUP_SIZE,
)
from fa_eg2.encoders.embeddinggemma.download import CHECKPOINT, get_source_directory
from fa_eg2.encoders.embeddinggemma.mel import MEL_BINS, MELS_PER_FRAME, OUTPUT_FRAME_RATE
from fa_eg2.encoders.embeddinggemma.pruning import load_pruning_mask
from fa_eg2.encoders.embeddinggemma.stream import MelBlockStream

# transformers keeps no state between windows, so each includes its first frame's receptive field.
_CONTEXT_ROWS = (LAYER_COUNT * (ATTENTION_CONTEXT + CONVOLUTION_CONTEXT) + QUERY_GROUP_SIZE) * MELS_PER_FRAME
_BATCH_ROWS = 8192 * MELS_PER_FRAME


@dataclass
class _Window:
    rows: Floats
    context_rows: int
    on_hidden_states: HiddenStateCallback | None
    features: Floats | None = None
    hidden_states: Floats | None = None  # the second layer's output, until the callback has received it


class GpuEncoder(Encoder):
    """Windows are queued until any one's features are requested, and then run in batches."""

    block_frames = 960
    chunk_seconds = block_frames / OUTPUT_FRAME_RATE
    max_pending_chunks = prefetch_count = 64

    def __init__(self, spec: EncoderSpec, device: torch.device, dtype: torch.dtype) -> None:
        self.spec, model = spec, load_torch_model(spec.local_directory, dtype)
        self._tower, self._embed = model.audio_tower.to(device), model.embed_audio.to(device)
        self._device, self._dtype, self._lock = device, dtype, threading.Lock()
        self._pending: list[_Window] = []
        if pruning_mask := spec.pruning_mask:
            for down, (units, values) in zip(
                get_down_projections(self._tower), load_pruning_mask(pruning_mask), strict=True
            ):
                mask, constants = torch.tensor(units, device=device), torch.tensor(values).to(device, dtype)
                down.register_forward_pre_hook(partial(_replace_units, mask, constants))

    def create_stream(self, on_hidden_states: HiddenStateCallback | None = None) -> EncoderStream:
        context = np.zeros((0, MEL_BINS), np.float32)

        def encode_block(rows: Floats) -> FeatureFuture:
            nonlocal context
            window = _Window(np.concatenate([context, rows]), len(context), on_hidden_states)
            context = window.rows[-_CONTEXT_ROWS:]
            with self._lock:
                self._pending.append(window)
            return lambda: self._get_features(window)

        return MelBlockStream(encode_block, lambda frames: -(-frames // self.block_frames))

    def _get_features(self, window: _Window) -> Floats:
        with self._lock:
            if window.features is None:
                # The queue is cleared first, so that a failed batch is not run again.
                windows = [window, *(other for other in self._pending if other is not window)]
                self._pending.clear()
                for group in batch_by_length([len(other.rows) for other in windows], _BATCH_ROWS):
                    self._run_within_memory([windows[index] for index in group])
        if window.on_hidden_states and window.hidden_states is not None:
            window.on_hidden_states(window.hidden_states)
            window.hidden_states = None
        assert window.features is not None
        return window.features

    def _run_within_memory(self, windows: list[_Window]) -> None:
        """A batch that does not fit in the GPU's memory is run in halves."""
        try:
            with translate_memory_errors(self._device):
                return self._run_batch(windows)
        except GpuMemoryError:
            if len(windows) == 1:
                raise
        self._run_within_memory(windows[::2])
        self._run_within_memory(windows[1::2])

    @torch.inference_mode()
    def _run_batch(self, windows: list[_Window]) -> None:
        """The padding needs no mask: the network is causal."""
        padded_length = round_up(
            max(len(window.rows) for window in windows), 2 * QUERY_GROUP_SIZE * MELS_PER_FRAME
        )
        mel = np.stack(
            [np.pad(other.rows, [(0, padded_length - len(other.rows)), (0, 0)]) for other in windows]
        )
        features = torch.from_numpy(mel).to(self._device).to(self._dtype)
        hidden_states: list[torch.Tensor] = []
        with self._tower.layers[1].register_forward_hook(lambda _, __, output: hidden_states.append(output)):
            hidden = self._tower(features, torch.ones_like(features[..., 0], dtype=torch.bool))[0]
        outputs = self._embed(hidden).float().cpu().numpy()
        for index, window in enumerate(windows):
            frames = slice(window.context_rows // MELS_PER_FRAME, len(window.rows) // MELS_PER_FRAME)
            window.hidden_states = (
                hidden_states[0][index, frames].float().cpu().numpy() if window.on_hidden_states else None
            )
            window.features = outputs[index, frames]


def load_torch_model(encoder_directory: StrPath | None, dtype: torch.dtype) -> Any:
    """EmbeddingGemma 2 as transformers loads it: `audio_tower`, `embed_audio` and `language_model`."""
    from transformers import AutoModel

    directory = get_source_directory(encoder_directory, [CHECKPOINT, "config.json"])
    # By default, transformers may download compiled kernels from the hub and run them.
    return AutoModel.from_pretrained(directory, dtype=dtype, use_kernels=False)


def get_down_projections(tower: torch.nn.Module) -> list[torch.nn.Module]:
    """The second linear layer of each feed-forward block, whose input is the block's hidden units."""
    return [module for name, module in tower.named_modules() if name.endswith("ffw_layer_2")]


def _replace_units(
    mask: torch.Tensor, constants: torch.Tensor, _: torch.nn.Module, inputs: tuple[torch.Tensor]
) -> torch.Tensor:
    """This saves no time. It reproduces the pruned features that the reader was trained on."""
    return torch.where(mask, constants, inputs[0])
