"""FA-EG2's reader as an ONNX graph that outputs word embeddings and blank logits."""

import numpy as np
from numpy.typing import NDArray

from fa_eg2._onnx.graph import Graph
from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.embeddinggemma.download import SPEC
from fa_eg2.importing.checkpoint import Checkpoint
from fa_eg2.model.schema import FEATURES_INPUT, POSITIONS_INPUT
from fa_eg2.model.word_table import QUANTIZATION_SCALE, quantize_rows

_ROTARY_BASE = 10_000.0


def convert_checkpoint(checkpoint: Checkpoint) -> tuple[bytes, NDArray[np.uint8]]:
    """Return the serialised graph and its `[words, EMBEDDING_SIZE]` int8 word table.

    FA-EG2's embeddings differ too little from each other for int8. The table therefore holds each row's
    offset from the mean row, scaled to the int8 range, and the graph applies the inverse scale. That lowers
    every word's logit by the same amount, which is subtracted from the blank logit too.
    """
    mean = checkpoint.table.mean(axis=0)
    offsets = checkpoint.table - mean
    scales = np.abs(offsets).max(axis=0).clip(min=1e-6) / (127 * QUANTIZATION_SCALE)
    return _ReaderGraphBuilder(checkpoint).build(mean, scales), quantize_rows(offsets / scales)


class _ReaderGraphBuilder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.graph, self.weights, self.sizes = Graph(), checkpoint.weights, checkpoint.sizes
        self.op, self.head_size = self.graph.op, self.sizes["d_model"] // self.sizes["heads"]

    def build(self, mean: Floats, scales: Floats) -> bytes:
        features = self.graph.input(FEATURES_INPUT, np.float32, ["frames", SPEC.feature_dim])
        positions = self.graph.input(POSITIONS_INPUT, np.float32, ["frames", 1])
        frequencies = _ROTARY_BASE ** -(np.arange(0, self.head_size, 2) / self.head_size)
        angles = self.op("Mul", positions, np.tile(frequencies, 2))
        rotation = (
            self.op("Cos", angles),
            self.op("Mul", self.op("Sin", angles), np.repeat([-1.0, 1], len(frequencies))),
        )
        x = self.add_linear(self.add_layer_norm(features, "body.ln_in"), "body.inp")
        for name in (f"body.blocks.{i}" for i in range(self.sizes["layers"])):
            x = self.op("Add", x, self.add_attention(self.add_layer_norm(x, f"{name}.ln1"), name, *rotation))
            hidden = self.op("Gelu", self.add_linear(self.add_layer_norm(x, f"{name}.ln2"), f"{name}.ff1"))
            x = self.op("Add", x, self.add_linear(hidden, f"{name}.ff2"))
        x = self.add_linear(self.add_layer_norm(x, "body.ln_out"), "body.out")
        scaled = self.op("Mul", self.op("LpNormalization", x), np.exp(self.weights["log_scale"].item()))
        blank = self.op("Squeeze", self.add_linear(x, "blank"), [1])
        self.graph.output("directions", self.op("Mul", scaled, scales))
        self.graph.output("blank", self.op("Sub", blank, self.op("MatMul", scaled, mean)))
        return self.graph.serialize()

    def add_attention(self, x: str, name: str, cosines: str, sines: str) -> str:
        def apply_rotary(x: str) -> str:
            swapped = self.op("Gather", x, np.roll(np.arange(self.head_size), self.head_size // 2), axis=-1)
            return self.op("Add", self.op("Mul", x, cosines), self.op("Mul", swapped, sines))

        x = self.op("Reshape", self.add_linear(x, f"{name}.qkv"), [0, -1, self.head_size])
        query, key, value = self.graph.ops("Split", 3, self.op("Transpose", x, perm=[1, 0, 2]), num_outputs=3)
        logits = self.op(
            "ms.FusedMatMul", apply_rotary(query), apply_rotary(key), transB=1, alpha=self.head_size**-0.5
        )
        attended = self.op("Transpose", self.op("MatMul", self.op("Softmax", logits), value), perm=[1, 0, 2])
        return self.add_linear(self.op("Reshape", attended, [0, -1]), f"{name}.proj")

    def add_linear(self, x: str, name: str) -> str:
        return self.op("Gemm", x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], transB=1)

    def add_layer_norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])
