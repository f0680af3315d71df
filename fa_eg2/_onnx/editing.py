"""Editing a serialized ONNX graph."""

from pathlib import Path
from typing import IO, Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from fa_eg2._onnx.graph import store_constant


class StoredGraph:
    """A graph's mutable nodes and constants. Serialization drops those that no output depends on."""

    def __init__(self, file: Path) -> None:
        self._model = onnx.load_model_from_string(file.read_bytes())
        self.nodes = list(self._model.graph.node)
        self.constants = {
            tensor.name: _load_tensor(tensor, file.parent) for tensor in self._model.graph.initializer
        }
        self._producers = {name: node for node in self.nodes for name in node.output}

    def find_producer(self, name: str, *, back: int = 0) -> onnx.NodeProto:
        """Return the node that computes `name`, or its ancestor `back` steps up along first inputs."""
        node = self._producers[name]
        return self.find_producer(node.input[0], back=back - 1) if back else node

    def serialize(self, weights: IO[bytes], location: str) -> bytes:
        """Return the content of the `.onnx` file. Large constants go to `weights`, as for `Graph`."""
        graph, used, nodes = self._model.graph, {output.name for output in self._model.graph.output}, []
        for node in reversed(self.nodes):
            if used.intersection(node.output):
                used.update(node.input)
                nodes.append(node)
        constants = [
            store_constant(name, array, weights, location)
            for name, array in self.constants.items()
            if name in used
        ]
        edited = onnx.helper.make_graph(nodes[::-1], graph.name, graph.input, graph.output, constants)
        model = onnx.helper.make_model(
            edited, opset_imports=self._model.opset_import, ir_version=self._model.ir_version
        )
        return bytes(model.SerializeToString())


def _load_tensor(tensor: onnx.TensorProto, directory: Path) -> NDArray[Any]:
    """External data is read in Python, because onnx's C++ loader mishandles non-ASCII Windows paths."""
    if not (external_data := {entry.key: entry.value for entry in tensor.external_data}):
        return numpy_helper.to_array(tensor)
    data = np.fromfile(
        directory / external_data["location"],
        np.uint8,
        int(external_data["length"]),
        offset=int(external_data["offset"]),
    )
    return data.view(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)).reshape(tensor.dims)
