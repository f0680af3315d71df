"""Pruning the feed-forward units whose activations are nearly constant on speech.

The 24 feed-forward blocks are two thirds of the encoder's computation. A model directory's pruning mask lists
such units. Each is removed from both projections of its block, and its constant value is folded into a bias.
No weight changes.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import onnx
from numpy.typing import NDArray

from fa_eg2._io.files import write_atomically
from fa_eg2._io.versions import check_format_version
from fa_eg2._onnx.editing import StoredGraph
from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.embeddinggemma.config import FEED_FORWARD_DIM, LAYER_COUNT
from fa_eg2.errors import ModelError

FORMAT_VERSION = 1  # of the pruning mask file
_SLICE_UNITS = 1024  # the maximum hidden units per slice, to fit in one core's cache


def save_pruning_mask(is_pruned: NDArray[np.bool_], values: Floats, output_path: Path) -> None:
    """Store the mask and each pruned unit's constant value. Both are `[blocks, units]`."""
    with write_atomically(output_path) as temporary_path, temporary_path.open("wb") as file:
        constants = (values * is_pruned).astype(np.float16)
        np.savez_compressed(file, format_version=FORMAT_VERSION, skipped=is_pruned, values=constants)


def load_pruning_mask(file: Path) -> list[tuple[NDArray[np.bool_], Floats]]:
    """Each block's row of the two arrays. Raises `ModelError` for any other file."""
    try:
        with np.load(file) as stored:
            check_format_version(stored["format_version"], FORMAT_VERSION, file, ModelError)
            is_pruned, values = stored["skipped"].astype(bool), stored["values"].astype(np.float32)
        if (
            not is_pruned.shape == values.shape == (2 * LAYER_COUNT, FEED_FORWARD_DIM)
            or is_pruned.all(axis=1).any()
        ):
            raise ValueError
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile):
        raise ModelError(f"{file} is not a pruning mask from `fa-eg2 prune`") from None
    return list(zip(is_pruned, values, strict=True))


def prune_encoder(
    unpruned_graphs: Sequence[Path], mask_path: Path, graphs: Sequence[Path], weights_file: Path
) -> None:
    """Copy `unpruned_graphs` to `graphs`, without the units that `mask_path` lists.

    The source is the cached graphs, because the checkpoint is deleted once they are built.
    """
    blocks = iter(load_pruning_mask(mask_path))
    with weights_file.open("wb") as weights:
        for source, file in zip(unpruned_graphs, graphs, strict=True):
            graph = StoredGraph(source)
            for down in _find_down_projections(graph):
                _prune_block(graph, down, *next(blocks))
            file.write_bytes(graph.serialize(weights, weights_file.name))


def _find_down_projections(graph: StoredGraph) -> Iterator[onnx.NodeProto]:
    """Yield each feed-forward block's down projection, identified by its row count."""
    for node in graph.nodes:
        if node.op_type == "MatMulIntegerToFloat" and len(graph.constants[node.input[1]]) == FEED_FORWARD_DIM:
            yield node


def _prune_block(
    graph: StoredGraph, down: onnx.NodeProto, is_pruned: NDArray[np.bool_], values: Floats
) -> None:
    """The block is laid out as `add_feed_forward` in `graph.py` builds it."""
    constants, kept = graph.constants, np.flatnonzero(~is_pruned)
    concat = graph.find_producer(down.input[0])
    up_projections = [
        graph.find_producer(name, back=2) for name in concat.input
    ]  # past the quantising and the SiLU
    parts = np.split(kept, range(_SLICE_UNITS, len(kept), _SLICE_UNITS))
    for input_index in (1, 3):  # the integers and the scales
        concatenated = np.concatenate([constants[up.input[input_index]] for up in up_projections], axis=-1)
        for up, part in zip(up_projections, parts, strict=False):
            constants[up.input[input_index]] = concatenated[..., part]
    del concat.input[len(parts) :]

    integers, scales, bias = constants[down.input[1]], constants[down.input[3]], f"{down.output[0]}_bias"
    # Float64 and no BLAS, so that every computer rounds the bias alike.
    constants[bias] = ((values[:, None] * integers).sum(axis=0, dtype=np.float64) * scales).astype(np.float32)
    constants[down.input[1]] = integers[kept]
    down.input.extend(["", bias])  # the empty name is the weights' zero point
