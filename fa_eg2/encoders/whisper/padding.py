"""Subsampling the silence that pads a window, so that a short recording takes less time.

Whisper's features degrade if the padding is removed, because its attention relies on the silent positions.
Adjacent silent positions have similar states, so only one in each group is computed. The others take copies
of its keys, values and output. A window without padding is unaffected.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.whisper.mel import SILENCE

_MEL_FRAMES_PER_POSITION = 2
_MARGIN_POSITIONS = 24  # after the last sound, which are all computed
_GROUP_POSITIONS = 10  # at 30, the reader's output degenerates


def select_positions(mel: Floats) -> dict[str, NDArray[np.int64]]:
    """Return the graph inputs for a `[MEL_BINS, mel frames]` window.

    `positions` lists the positions to compute. `sources` gives every position its index in that list.
    """
    is_sound = (mel != SILENCE).any(axis=0).reshape(-1, _MEL_FRAMES_PER_POSITION).any(axis=1)
    padding_start = np.flatnonzero(is_sound).max(initial=-1) + 1 + _MARGIN_POSITIONS
    indexes = np.arange(len(is_sound), dtype=np.int64)
    sources = np.minimum(indexes, padding_start + (indexes - padding_start).clip(0) // _GROUP_POSITIONS)
    group_sizes = np.bincount(sources)
    return {"positions": group_sizes.cumsum() - (group_sizes + 1) // 2, "sources": sources}


def add_position_inputs(graph_path: Path) -> bytes:
    """Return the graph of `build_graph`, with the inputs of `select_positions`.

    The prepared graph is edited in memory, because rebuilding it would download the checkpoint again.
    """
    model = onnx.load_model_from_string(graph_path.read_bytes())
    graph = model.graph

    def gather_rows(name: str, indexes: str) -> None:
        index, producer = next((index, node) for index, node in enumerate(graph.node) if name in node.output)
        producer.output[list(producer.output).index(name)] = source = f"{name}_ungathered"
        graph.node.insert(index + 1, helper.make_node("Gather", [source, indexes], [name], axis=1))

    def list_nodes(op_type: str) -> list[onnx.NodeProto]:
        return [node for node in graph.node if node.op_type == op_type]

    first_norm, *_, last_norm = list_nodes("LayerNormalization")
    keys_and_values = [name for node in list_nodes("MultiHeadAttention") for name in node.input[1:]]
    gather_rows(first_norm.input[0], "positions")
    for name in (*keys_and_values, last_norm.output[0]):
        gather_rows(name, "sources")
    for name in ("positions", "sources"):
        graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.INT64, [name]))
    return bytes(model.SerializeToString())
