"""Whisper's audio encoder as an int8 ONNX graph."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors import safe_open
from tqdm import tqdm

from fa_eg2._onnx.graph import Graph
from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.whisper.config import (
    HEAD_COUNT,
    LAYER_COUNT,
    MEL_BINS,
    MEL_FRAMES_PER_FRAME,
    WIDTH,
    WINDOW_FRAMES,
)

_WEIGHT_PEAK = 63  # seven bits, which leaves eight to the activations


def build_graph(checkpoint: Path, graph_path: Path) -> None:
    """Write the graph, and its weights beside it.

    Its input is one window of `mel [MEL_BINS, mel frames]`, and its output is `[WINDOW_FRAMES, WIDTH]`.
    """

    def read_tensor(name: str) -> Floats:
        with safe_open(checkpoint, "np") as tensors:  # reopened, so that the file does not stay resident
            return tensors.get_tensor(f"model.encoder.{name}").astype(np.float32)

    weights_path = graph_path.with_suffix(".weights")
    with weights_path.open("wb") as weights:
        builder = _WhisperBuilder(Graph(weights, weights_path.name), read_tensor)
        x = builder.add_front_end()
        for layer in tqdm(range(LAYER_COUNT), "Preparing Whisper's encoder", disable=None):
            x = builder.add_layer(x, f"layers.{layer}")
        pairs = builder.op("Reshape", builder.add_norm(x, "layer_norm"), [WINDOW_FRAMES, -1, WIDTH])
        builder.graph.output("features", builder.op("ReduceMean", pairs, [1], keepdims=0))
    graph_path.write_bytes(builder.graph.serialize())


class _WhisperBuilder:
    def __init__(self, graph: Graph, read_tensor: Callable[[str], Floats]) -> None:
        self.graph, self.op, self._read_tensor = graph, graph.op, read_tensor

    def add_front_end(self) -> str:
        x = self.graph.input("mel", np.float32, [MEL_BINS, WINDOW_FRAMES * MEL_FRAMES_PER_FRAME])
        x = self.op("Unsqueeze", x, [0])
        for name, stride in (("conv1", 1), ("conv2", 2)):
            x = self.op("Conv", x, *self._read_parameters(name), pads=[1, 1], strides=[stride])
            x = self.op("ms.Gelu", x)
        positions = self._read_tensor("embed_positions.weight")
        return self.op("Add", self.op("Transpose", x, perm=[0, 2, 1]), positions)

    def add_layer(self, x: str, name: str) -> str:
        h = self.add_norm(x, f"{name}.self_attn_layer_norm")
        h = self._add_linear(h, *(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        query, key, value = self.graph.ops("Split", 3, h, axis=-1, num_outputs=3)
        h = self.op("ms.MultiHeadAttention", query, key, value, num_heads=HEAD_COUNT)
        x = self.op("Add", x, self._add_linear(h, f"{name}.self_attn.out_proj"))
        h = self._add_linear(self.add_norm(x, f"{name}.final_layer_norm"), f"{name}.fc1")
        return self.op("Add", x, self._add_linear(self.op("ms.Gelu", h), f"{name}.fc2"))

    def add_norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self._read_parameters(name), epsilon=1e-5)

    def _add_linear(self, x: str, *names: str) -> str:
        """Add the linear layers `names` as one product, with their outputs concatenated."""
        weight, bias = map(np.concatenate, zip(*map(self._read_parameters, names), strict=True))
        steps = np.abs(weight).max(axis=1) / _WEIGHT_PEAK
        integers = np.rint(weight / steps[:, None]).astype(np.int8)
        return self.op("Add", self.graph.add_int8_matmul(x, integers.T, steps, peak=127), bias)

    def _read_parameters(self, name: str) -> tuple[Floats, Floats]:
        has_bias = not name.endswith("k_proj")
        bias = self._read_tensor(f"{name}.bias") if has_bias else np.zeros(WIDTH, np.float32)
        return self._read_tensor(f"{name}.weight"), bias
