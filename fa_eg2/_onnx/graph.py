"""A small builder for ONNX graphs."""

from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

_PAGE_BYTES = 4096


class Graph:
    """Collects nodes. With a `weights` file, large constants go there and not into memory.

    `location` is that file's name, relative to the graph's own file.
    """

    def __init__(self, weights: IO[bytes] | None = None, location: str = "") -> None:
        self._weights, self._location = weights, location
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: type, shape: Sequence[int | str]) -> str:
        """Declare an input, and return its name. A string in `shape` names a dynamic dimension."""
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def output(self, name: str, value: str, dtype: type = np.float32) -> None:
        """Declare a node's result `value` as the output `name`."""
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element_type, None))

    def op(self, kind: str, *inputs: object, **attributes: Any) -> str:
        """Add a node. Inputs that are not names become constants; `ms.X` is the contrib operator X."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, count: int, *inputs: object, **attributes: Any) -> list[str]:
        """Like `op`, for a node with `count` outputs."""
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        outputs = [f"{kind}_{len(self.nodes)}_{index}" for index in range(count)]
        domain = "com.microsoft" if kind.startswith("ms.") else ""
        node = helper.make_node(kind.removeprefix("ms."), names, outputs, domain=domain, **attributes)
        self.nodes.append(node)
        return outputs

    def add_float16_constant(self, array: NDArray[np.floating]) -> str:
        """A float32 constant that the file stores in float16, at half the size."""
        return self.op("Cast", array.astype(np.float16), to=TensorProto.FLOAT)

    def add_int8_matmul(self, x: str, integers: object, steps: object, *, peak: int) -> str:
        """`x @ (integers * steps)`. Each row of `x` has its own scale, so that none affects another.

        Args:
            peak: The maximum quantized magnitude of `x`. One operand must fit in seven bits, or AVX2's
                pairwise sums could overflow: use 127 if `integers` does, and otherwise 63.
        """
        row_maxima, zero_point = self.op("ReduceMax", self.op("Abs", x), [-1]), np.uint8(peak + 1)
        x = self.op(
            "QuantizeLinear", self.op("Mul", x, self.op("Reciprocal", row_maxima)), 1 / peak, zero_point
        )
        return self.op(
            "Mul", self.op("ms.MatMulIntegerToFloat", x, integers, 1 / peak, steps, zero_point), row_maxima
        )

    def serialize(self) -> bytes:
        """Return the content of the `.onnx` file."""
        graph = helper.make_graph(self.nodes, "fa-eg2", self._inputs, self._outputs, self.constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())

    def _add_constant(self, value: object) -> str:
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant_{len(self.constants)}"
        self.constants.append(store_constant(name, array, self._weights, self._location))
        return name


def store_constant(name: str, array: NDArray[Any], weights: IO[bytes] | None, location: str) -> TensorProto:
    """Return `array` as a tensor. A large one is written to `weights`, if given, as external data."""
    tensor = numpy_helper.from_array(array, name)
    if weights is None or array.nbytes <= _PAGE_BYTES:
        return tensor
    weights.write(bytes(-weights.tell() % _PAGE_BYTES))
    external_data = {"location": location, "offset": weights.tell(), "length": array.nbytes}
    weights.write(tensor.raw_data)
    tensor = TensorProto(name=name, dims=tensor.dims, data_type=tensor.data_type)
    tensor.data_location = TensorProto.EXTERNAL
    for key, entry in external_data.items():
        tensor.external_data.add(key=key, value=str(entry))
    return tensor
