"""EmbeddingGemma 2's audio encoder as int8 ONNX graphs with explicit causal state.

The encoder was trained quantised: each weight row is a scale times small integers, and each
linear layer stores the int8 range of its input. So nothing is calibrated here, only recovered.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import ml_dtypes  # noqa: F401  (registers bfloat16 with numpy)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tqdm import tqdm

from fa_eg2._onnx.graph import Graph
from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.embeddinggemma.config import (
    ATTENTION_CONTEXT,
    FEED_FORWARD_DIM,
    HEAD_COUNT,
    HEAD_SIZE,
    KEY_SPAN,
    LAYER_COUNT,
    QUERY_GROUP_SIZE,
    WIDTH,
)
from fa_eg2.encoders.embeddinggemma.mel import MEL_BINS
from fa_eg2.errors import ModelError

_SUBSAMPLING_MODULE = "subsample_conv_projection"
_SLICE_UNITS = 512  # feed-forward hidden units per slice, to fit in one core's cache
_EPSILON = 1e-6
_LOGIT_CAP = 50.0
_ZERO_POINT = np.uint8(128)
_SLICE_END = np.iinfo(np.int64).max


def build_encoder(checkpoint: Path, graphs: Sequence[Path], weights_file: Path) -> None:
    """The first graph is the subsampling module, and the layers are divided among the others."""
    layer_groups = [None, *np.array_split(range(LAYER_COUNT), len(graphs) - 1)]
    with safe_open(checkpoint, "np") as tensors, weights_file.open("wb") as weights:
        for file, layers in zip(
            graphs, tqdm(layer_groups, "Preparing the encoder", disable=None), strict=True
        ):
            builder = _AudioGraphBuilder(Graph(weights, weights_file.name), tensors)
            builder.graph.output(
                "y", builder.build_subsampling() if layers is None else builder.build_stage(layers.tolist())
            )
            file.write_bytes(builder.graph.serialize())


def recover_int_weights(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Recover the integers (within -8..7) and the scale of each row."""
    integers, scales = np.zeros(weight.shape, np.int8), np.ones(len(weight), np.float32)
    peaks = np.abs(weight).max(axis=1)
    remaining = np.flatnonzero(peaks)
    for levels in (2, 8, 7, 6, 5, 3):
        rows = weight[remaining]
        steps = rows * (levels / peaks[remaining, None])
        rounded = np.rint(steps)
        is_exact = np.abs(steps - rounded).max(axis=1) < 0.1
        integers[remaining[is_exact]] = rounded[is_exact]
        scales[remaining[is_exact]] = ((rows * rounded).sum(axis=1) / (rounded**2).sum(axis=1))[is_exact]
        remaining = remaining[~is_exact]
    if remaining.size:
        raise ModelError("its audio weights are not EmbeddingGemma 2's quantised ones")
    return integers, scales


class _AudioGraphBuilder:
    def __init__(self, graph: Graph, tensors: safe_open) -> None:
        self.graph, self.op, self.tensors = graph, graph.op, tensors

    def read_weight(self, name: str, root: str = "audio_tower", rows: slice | None = None) -> Floats:
        return np.asarray(self.tensors.get_tensor(f"{root}.{name}")[rows or ...], np.float32)

    def build_stage(self, layers: list[int]) -> str:
        """The first stage takes the subsampled frames, and the last one outputs the features."""
        x = self.graph.input("x", np.float32, ["frames", WIDTH])
        if layers[0] == 0:
            x = self.op("MatMul", x, self.read_weight(f"{_SUBSAMPLING_MODULE}.input_proj_linear.weight").T)
        self.graph.input("query_rows", np.int64, [HEAD_COUNT, "groups", QUERY_GROUP_SIZE])
        self.graph.input("key_rows", np.int64, [HEAD_COUNT, "groups", KEY_SPAN])
        self.graph.input("result_rows", np.int64, ["frames", HEAD_COUNT])
        self.graph.input("mask", np.float32, ["groups", QUERY_GROUP_SIZE, KEY_SPAN])
        for rows in ("attention_carried", "convolution_carried", "convolution_rows", "convolution_results"):
            self.graph.input(rows, np.int64, [rows])
        for layer in layers:
            name = f"layers.{layer}"
            x = self.add_feed_forward(x, f"{name}.feed_forward1")
            x = self.add_attention(x, name)
            x = self.add_convolution_module(x, f"{name}.lconv1d")
            x = self.add_feed_forward(x, f"{name}.feed_forward2")
            x = self.add_norm(x, f"{name}.norm_out")
        return self.add_output_projection(x) if layers[-1] == LAYER_COUNT - 1 else x

    def add_output_projection(self, x: str) -> str:
        """A linear layer, an RMS norm and a projection.

        The first layer's output is wider than its input, so it spans only part of its space. Rotating
        it into that part keeps its length and saves a third of the work.
        """
        widening = np.column_stack(
            [self.read_weight("output_proj.weight"), self.read_weight("output_proj.bias")]
        )
        rotation, narrow = np.linalg.qr(widening.astype(np.float64))
        narrow *= math.sqrt(len(narrow) / len(widening))  # the norm takes a mean over fewer values
        x = self.op("Add", self.op("MatMul", x, narrow[:, :-1].T), narrow[:, -1])
        x = self.add_rms_norm(x, np.full(len(narrow), math.sqrt(len(widening) / len(narrow)), np.float32))
        return self.op(
            "MatMul", x, (self.read_weight("embedding_projection.weight", "embed_audio") @ rotation).T
        )

    def build_subsampling(self) -> str:
        """Two stride-2 convolutions. Time is not padded: the caller supplies the left context."""
        name, mel = _SUBSAMPLING_MODULE, self.graph.input("mel", np.float32, ["mels", MEL_BINS])
        # The first has one input channel, and is faster as a product with its 3x3 patches.
        mel = self.op("Pad", mel, [0, 1, 0, 0])
        rows = [self.op("Slice", mel, [offset], [offset - 2 or _SLICE_END], [0], [2]) for offset in range(3)]
        patch = (np.arange(3)[:, None] * (MEL_BINS + 1) + np.arange(3)).ravel()
        x = self.op("Concat", *rows, axis=1)
        x = self.op("Gather", x, np.arange(0, MEL_BINS, 2)[:, None] + patch, axis=1)
        x = self.op("MatMul", x, self.read_weight(f"{name}.layer0.conv.weight").reshape(-1, 9).T)
        x = self.op("Unsqueeze", self.add_norm_relu(x, f"{name}.layer0"), [0])
        x = self.add_conv2d(
            x, self.read_weight(f"{name}.layer1.conv.weight"), strides=[2, 2], pads=[0, 1, 0, 1]
        )
        x = self.add_norm_relu(x, f"{name}.layer1")
        return self.op("Reshape", x, [-1, WIDTH])

    def add_norm_relu(self, x: str, name: str) -> str:
        x = self.op("LayerNormalization", x, self.read_weight(f"{name}.norm.weight"), epsilon=_EPSILON)
        return self.op("Relu", x)

    def add_feed_forward(self, x: str, name: str) -> str:
        up, down = f"{name}.ffw_layer_1", f"{name}.ffw_layer_2"
        h = self.add_quantization(self.add_norm(x, f"{name}.pre_layer_norm"), up)
        # No clipping: SiLU flattens the low end, and the next layer's input range cuts the high end.
        slices = (
            self.add_int8_matmul(h, up, slice(offset, offset + _SLICE_UNITS))
            for offset in range(0, FEED_FORWARD_DIM, _SLICE_UNITS)
        )
        h = self.op("Concat", *(self.add_quantization(self.add_silu(part), down) for part in slices), axis=1)
        h = self.add_output_clip(self.add_int8_matmul(h, down), down)
        return self.op("Add", x, self.add_norm(h, f"{name}.post_layer_norm", gain=0.5))

    def add_attention(self, x: str, layer: str) -> str:
        name = f"{layer}.self_attn"
        h = self.add_norm(x, f"{layer}.norm_pre_attn")
        query, key, value = (self.add_linear(h, f"{name}.{part}_proj") for part in "qkv")
        key_gain = math.log2(1 + math.e)
        gain = np.logaddexp(0, self.read_weight(f"{name}.per_dim_scale")) / math.log(2) / HEAD_SIZE**0.5
        query = self.op("Mul", query, np.tile(gain * key_gain / _LOGIT_CAP, HEAD_COUNT))
        query = self.gather_heads(query, "query_rows")
        key = self.gather_heads(self.prepend_context(key, f"{name}.keys", "attention"), "key_rows")
        value = self.gather_heads(self.prepend_context(value, f"{name}.values", "attention"), "key_rows")

        content_logits = self.op("ms.FusedMatMul", query, key, transB=1)
        logits = self.op("Add", content_logits, self.add_relative_logits(query, name, 1 / key_gain))
        logits = self.op("Mul", self.op("Tanh", logits), _LOGIT_CAP)
        h = self.op("MatMul", self.op("Softmax", self.op("Add", logits, "mask")), value)
        h = self.op("Reshape", self.gather_heads(h, "result_rows"), [-1, WIDTH])
        return self.op("Add", x, self.add_norm(self.add_linear(h, f"{name}.post"), f"{layer}.norm_post_attn"))

    def add_relative_logits(self, query: str, name: str, gain: float) -> str:
        """Relative-position logits, in the layout of the content logits."""
        angles = np.arange(ATTENTION_CONTEXT, -1, -1)[:, None] * np.geomspace(1, 1e-4, WIDTH // 2)
        keys = (
            np.hstack([np.sin(angles), np.cos(angles)]) @ self.read_weight(f"{name}.relative_k_proj.weight").T
        )
        keys = gain * keys.reshape(-1, HEAD_COUNT, HEAD_SIZE).transpose(1, 2, 0)
        # Relative shift: rows of KEY_SPAN + 1 values, reshaped to KEY_SPAN, each shift right by their index.
        keys = np.pad(keys, [(0, 0), (0, 0), (0, KEY_SPAN - ATTENTION_CONTEXT)])
        logits = self.op("MatMul", self.op("Reshape", query, [HEAD_COUNT, -1, HEAD_SIZE]), keys)
        logits = self.op("Reshape", logits, [HEAD_COUNT, -1, QUERY_GROUP_SIZE * (KEY_SPAN + 1)])
        logits = self.op("Slice", logits, [0], [QUERY_GROUP_SIZE * KEY_SPAN], [2])
        return self.op("Reshape", logits, [HEAD_COUNT, -1, QUERY_GROUP_SIZE, KEY_SPAN])

    def add_convolution_module(self, x: str, name: str) -> str:
        h = self.add_norm(x, f"{name}.pre_layer_norm")
        halves = (slice(0, WIDTH), slice(WIDTH, None))
        signal, gate = (self.add_linear(h, f"{name}.linear_start", rows=half) for half in halves)
        h = self.prepend_context(self.op("Mul", signal, self.op("Sigmoid", gate)), name, "convolution")
        h = self.op("Gather", h, "convolution_rows")
        kernel = self.read_weight(f"{name}.depthwise_conv1d.weight")[:, :, None]
        h = self.add_conv2d(self.op("Reshape", h, [1, 1, -1, WIDTH]), kernel, group=WIDTH)
        h = self.op("Gather", self.op("Reshape", h, [-1, WIDTH]), "convolution_results")
        h = self.add_norm(h, f"{name}.conv_norm")
        return self.op("Add", x, self.add_linear(self.add_silu(h), f"{name}.linear_end"))

    def add_linear(self, x: str, name: str, rows: slice = slice(None)) -> str:
        return self.add_output_clip(self.add_int8_matmul(self.add_quantization(x, name), name, rows), name)

    def add_quantization(self, x: str, name: str) -> str:
        return self.op("QuantizeLinear", x, self.get_input_scale(name), _ZERO_POINT)

    def add_int8_matmul(self, x: str, name: str, rows: slice = slice(None)) -> str:
        integers, scales = recover_int_weights(self.read_weight(f"{name}.linear.weight", rows=rows))
        return self.op(
            "ms.MatMulIntegerToFloat", x, integers.T, self.get_input_scale(name), scales, _ZERO_POINT
        )

    def add_output_clip(self, x: str, name: str) -> str:
        return self.op(
            "Clip", x, self.read_weight(f"{name}.output_min"), self.read_weight(f"{name}.output_max")
        )

    def get_input_scale(self, name: str) -> Floats:
        return self.read_weight(f"{name}.input_min") / np.float32(-128)

    def prepend_context(self, x: str, name: str, kind: str) -> str:
        """Prepend the left context from earlier blocks to `x`, and output the next left context."""
        x = self.op("Concat", self.graph.input(f"past.{kind}.{name}", np.float32, [kind, WIDTH]), x, axis=0)
        self.graph.output(f"next.{kind}.{name}", self.op("Gather", x, f"{kind}_carried"))
        return x

    def add_conv2d(self, x: str, kernel: Floats, **attributes: object) -> str:
        """A 2-d convolution with channels last."""
        x = self.op("Conv", self.op("Transpose", x, perm=[0, 3, 1, 2]), kernel, **attributes)
        return self.op("Transpose", x, perm=[0, 2, 3, 1])

    def gather_heads(self, x: str, rows: str) -> str:
        return self.op("Gather", self.op("Reshape", x, [-1, HEAD_SIZE]), rows)

    def add_norm(self, x: str, name: str, gain: float = 1.0) -> str:
        return self.add_rms_norm(x, gain * self.read_weight(f"{name}.weight"))

    def add_rms_norm(self, x: str, weight: Floats) -> str:
        return self.op("SimplifiedLayerNormalization", x, weight, epsilon=_EPSILON, axis=-1)

    def add_silu(self, x: str) -> str:
        return self.op("Mul", x, self.op("Sigmoid", x))
