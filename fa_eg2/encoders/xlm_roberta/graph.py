"""XLM-RoBERTa's layers as an int8 ONNX graph.

The graph takes one flat run of tokens, with each token's position and a mask that says which
tokens it attends to. So several texts can share a pass with no padding, and can share tokens too.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fa_eg2._onnx.graph import Graph
from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.xlm_roberta.config import LAYER_COUNT, OUTPUT_LAYERS, WIDTH

HEAD_COUNT = 12
_EPSILON = 1e-5
_FIRST_POSITION = 2  # RoBERTa's positions start after its padding index

# A few channels of the residual stream are up to fifty times larger than the rest, and would use up
# the int8 range. As in LLM.int8, they are multiplied in float.
_OUTLIERS = [12, 101, 145, 152, 180, 183, 259, 306, 459, 588, 720, 741]
_INLIER_MASK = np.isin(np.arange(WIDTH), _OUTLIERS, invert=True).astype(np.float32)
_MAX_QUANTIZED_WEIGHT = 63  # seven bits, which leaves eight to the tokens


def build_text_encoder(read_tensor: Callable[[str], Floats], graph_file: Path) -> None:
    """Write the graph, and its weights beside it. `read_tensor` reads a checkpoint tensor.

    Its inputs are `embeddings [tokens, WIDTH]`, `positions [tokens]`, and `mask [tokens, tokens]`,
    which is added to the attention logits. Its output is `[tokens, FEATURE_DIM]`.
    """
    weights_file = graph_file.with_suffix(".weights")
    with weights_file.open("wb") as weights:
        builder = _TextGraphBuilder(Graph(weights, weights_file.name), read_tensor)
        x, outputs = builder.add_embeddings(), []
        for layer in tqdm(range(LAYER_COUNT), "Preparing the text encoder", disable=None):
            x = builder.add_layer(x, f"encoder.layer.{layer}")
            if layer + 1 in OUTPUT_LAYERS:
                outputs.append(builder.add_standardization(x))
        builder.graph.output("features", builder.op("Concat", *outputs, axis=1))
    graph_file.write_bytes(builder.graph.serialize())


class _TextGraphBuilder:
    def __init__(self, graph: Graph, read_tensor: Callable[[str], Floats]) -> None:
        self.graph, self.op, self._read_tensor = graph, graph.op, read_tensor

    def read_weight(self, name: str) -> Floats:
        return self._read_tensor(f"roberta.{name}")

    def add_embeddings(self) -> str:
        x = self.graph.input("embeddings", np.float32, ["tokens", WIDTH])
        positions = self.graph.input("positions", np.int64, ["tokens"])
        self.graph.input("mask", np.float32, ["tokens", "tokens"])
        table = self.read_weight("embeddings.position_embeddings.weight")[_FIRST_POSITION:]
        table = table + self.read_weight("embeddings.token_type_embeddings.weight")
        return self.add_norm(self.op("Add", x, self.op("Gather", table, positions)), "embeddings")

    def add_layer(self, x: str, name: str) -> str:
        h = self.add_linear(self.add_attention(x, f"{name}.attention.self"), f"{name}.attention.output.dense")
        x = self.add_norm(self.op("Add", x, h), f"{name}.attention.output")
        h = self.op("ms.Gelu", self.add_linear(x, f"{name}.intermediate.dense", outliers=True))
        return self.add_norm(self.op("Add", x, self.add_linear(h, f"{name}.output.dense")), f"{name}.output")

    def add_attention(self, x: str, name: str) -> str:
        h = self.add_linear(x, f"{name}.query", f"{name}.key", f"{name}.value", outliers=True)
        h = self.op("Transpose", self.op("Reshape", h, [0, 3 * HEAD_COUNT, -1]), perm=[1, 0, 2])
        query, key, value = self.graph.ops("Split", 3, h, num_outputs=3)
        logits = self.op("ms.FusedMatMul", query, key, transB=1, alpha=(WIDTH // HEAD_COUNT) ** -0.5)
        h = self.op("MatMul", self.op("Softmax", self.op("Add", logits, "mask")), value)
        return self.op("Reshape", self.op("Transpose", h, perm=[1, 0, 2]), [0, WIDTH])

    def add_linear(self, x: str, *names: str, outliers: bool = False) -> str:
        """Add the linear layers `names`, fused into one."""
        weight = np.concatenate([self.read_weight(f"{name}.weight") for name in names])
        bias: Floats | str = np.concatenate([self.read_weight(f"{name}.bias") for name in names])
        if outliers:
            bias = self.op("Gemm", self.op("Gather", x, _OUTLIERS, axis=1), weight[:, _OUTLIERS].T, bias)
            x, weight = self.op("Mul", x, _INLIER_MASK), weight * _INLIER_MASK
        scales = np.abs(weight).max(axis=1) / _MAX_QUANTIZED_WEIGHT
        integers = np.rint(weight / scales[:, None]).astype(np.int8)
        return self.op("Add", self.graph.add_int8_matmul(x, integers.T, scales, peak=127), bias)

    def add_norm(self, x: str, name: str) -> str:
        gain, bias = (self.read_weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self.op("LayerNormalization", x, gain, bias, epsilon=_EPSILON)

    def add_standardization(self, x: str) -> str:
        """With zero mean and unit variance, once the outlying channels are zeroed."""
        x = self.op("Mul", x, _INLIER_MASK)
        return self.op("LayerNormalization", x, np.ones(WIDTH), epsilon=_EPSILON)
