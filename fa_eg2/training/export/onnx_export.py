"""Exporting trained networks as a model directory that runs without torch."""

import logging
import os
import warnings
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from fa_eg2._io.files import compute_checksum
from fa_eg2._onnx.graph import Graph
from fa_eg2.encoders.registry import get_spec
from fa_eg2.errors import ModelError
from fa_eg2.model.acoustic.posteriors import NONBLANK_FRAME_DIM
from fa_eg2.model.directory import (
    CHARACTER_MODEL_FILE,
    WORD_MODEL_FILE,
    ModelDirectory,
    store_files,
)
from fa_eg2.model.schema import FEATURES_INPUT, NONBLANK_FRAMES_INPUT, WORD_ENDS_INPUT, get_initializer_name
from fa_eg2.model.word_table import (
    TABLE_FILE,
    VOCABULARY_FILE,
)
from fa_eg2.training.acoustic.model import CharacterCtcModel, WordCtcModel
from fa_eg2.training.config import ReaderConfig, RecipeConfig


def export_model(
    config: RecipeConfig,
    character_model: CharacterCtcModel,
    word_model: WordCtcModel,
    other_files: Mapping[str, bytes | Path],
) -> ModelDirectory:
    """Write the output directory's files, and return its description unsaved, for calibration.

    `other_files` are the language models, the heads and the pruning mask, by file name.
    """
    output_directory = config.output
    contents: dict[str, bytes | Path] = {
        CHARACTER_MODEL_FILE: export_character_graph(character_model),
        WORD_MODEL_FILE: export_word_graph(word_model),
        **other_files,
    }
    table = Path("." if config.copy_table else os.path.relpath(config.word_tables, output_directory))
    table_files = {
        (table / name).as_posix(): config.word_tables / name for name in (VOCABULARY_FILE, TABLE_FILE)
    }
    if config.copy_table:
        checksums = store_files(output_directory, {**contents, **table_files})
    else:
        checksums = store_files(output_directory, contents) | {
            name: compute_checksum(path) for name, path in table_files.items()
        }
    return ModelDirectory(
        path=output_directory,
        encoder=config.encoder,
        reader=config.reader.model_dump(),
        left_context_frames=character_model.left_context,
        right_context_frames=character_model.right_context,
        word_context_frames=word_model.left_context,
        word_table=table.as_posix(),
        checksums=checksums,
        short_pauses=any(speech.copies for speech in config.speech.values()),  # augmentation cuts pauses too
    )


def export_character_graph(character_model: CharacterCtcModel) -> bytes:
    features = {FEATURES_INPUT: torch.zeros(1, 40, character_model.input_projection.in_features)}
    return _export_graph(_CharacterPosteriors(character_model), features, [{1: torch.export.Dim("length")}])


def export_word_graph(word_model: WordCtcModel) -> bytes:
    inputs = {NONBLANK_FRAMES_INPUT: torch.zeros(1, 40, NONBLANK_FRAME_DIM), WORD_ENDS_INPUT: torch.arange(5)}
    return _export_graph(
        word_model, inputs, [{1: torch.export.Dim("length")}, {0: torch.export.Dim("count")}]
    )


def load_character_model(directory: ModelDirectory) -> CharacterCtcModel:
    """The character CTC model of a directory that has one, as a torch module."""
    layers = CharacterCtcModel(ReaderConfig(**directory.reader), get_spec(directory.encoder).stacked_dim)
    load_weights(layers, directory.path / CHARACTER_MODEL_FILE)
    return layers


def load_weights(network: CharacterCtcModel | WordCtcModel, graph_path: Path) -> None:
    """Load `network` from an exported graph. Raises `ModelError` if the names or shapes do not match."""
    exported = _CharacterPosteriors(network) if isinstance(network, CharacterCtcModel) else network
    stored = {
        tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(graph_path).graph.initializer
    }
    for name in [name.removesuffix(".int8") for name in stored if name.endswith(".int8")]:
        stored[name] = stored.pop(f"{name}.int8") * stored.pop(f"{name}.steps")
    names, parameters = _get_initializer_names(exported), exported.state_dict()
    if unused := {name for name in stored if name.endswith((".weight", ".bias"))} - set(names.values()):
        raise ModelError(f"{graph_path} has the weight {min(unused)!r}, which the configured reader lacks")
    for parameter_name, name in names.items():
        weight = parameters[parameter_name]
        if name not in stored:
            if len(network.blocks) == 1 and parameter_name.startswith("layers.feedback."):
                continue  # a single block has no intermediate CTC output to feed back
            raise ModelError(f"{graph_path} has no weight {name!r}, which the configured reader needs")
        if (shape := stored[name].shape) != (expected := tuple(weight.shape)):
            raise ModelError(
                f"{graph_path}: {name} has shape {shape}, but the configured reader needs {expected}"
            )
        weight.copy_(torch.tensor(stored[name]))


class _CharacterPosteriors(nn.Module):
    def __init__(self, layers: CharacterCtcModel) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, features: Tensor) -> Tensor:
        return torch.exp(self.layers(features)[0])


def _export_graph(
    network: nn.Module, example_inputs: dict[str, Tensor], dynamic_shapes: list[dict[int, Any]]
) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Unoptimised, the weights keep their names and layout. ONNX Runtime optimises on load.
        program = torch.onnx.export(
            network.cpu().eval(),
            tuple(example_inputs.values()),
            input_names=list(example_inputs),
            dynamic_shapes=dynamic_shapes,
            opset_version=20,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _rename_initializers(model, _get_initializer_names(network))
    _quantise_linear_layers(model)
    for part in (
        model.graph,
        *model.graph.node,
        *model.graph.input,
        *model.graph.output,
    ):
        part.ClearField("metadata_props")  # stack traces, which contain local paths
    return bytes(model.SerializeToString())


def _get_initializer_names(network: nn.Module) -> dict[str, str]:
    """The stored name of each parameter. The phone head is used only in training, and is not stored."""
    return {name: get_initializer_name(name) for name in network.state_dict() if ".phone_head." not in name}


def _rename_initializers(model: onnx.ModelProto, names: dict[str, str]) -> None:
    for tensor in model.graph.initializer:
        tensor.name = names.get(tensor.name, tensor.name)
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]


def _quantise_linear_layers(model: onnx.ModelProto) -> None:
    """Replace each large linear layer by an int8 product with one scale for each row."""
    source, graph = model.graph, Graph()
    weights: dict[str, str] = {}  # quantised weights, by their own names and those of their transposes
    for tensor in list(source.initializer):
        name, weight = tensor.name, numpy_helper.to_array(tensor)
        if weight.ndim == 2 and min(weight.shape) >= 64:
            steps = np.abs(weight).max(axis=1, keepdims=True).clip(min=1e-12) / 127
            tensor.CopyFrom(numpy_helper.from_array(np.rint(weight / steps).astype(np.int8), f"{name}.int8"))
            source.initializer.append(numpy_helper.from_array(steps, f"{name}.steps"))
            weights[name] = name

    # torch writes a linear layer as a Gemm with its weight, or as a MatMul with a Transpose of it.
    for node in source.node:
        if node.op_type == "Transpose" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
        elif node.op_type in ("Gemm", "MatMul") and (name := weights.get(node.input[1], "")):
            columns, scales = graph.op("Transpose", f"{name}.int8"), graph.op("Squeeze", f"{name}.steps")
            result = graph.add_int8_matmul(node.input[0], columns, scales, peak=63)
            for bias in node.input[2:]:
                result = graph.op("Add", result, bias)
            graph.nodes.append(helper.make_node("Identity", [result], node.output))
        else:
            graph.nodes.append(copy(node))
    source.ClearField("node")
    source.ClearField("value_info")
    source.node.extend(graph.nodes)
    source.initializer.extend(graph.constants)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
