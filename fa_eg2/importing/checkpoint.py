"""Reading FA-EG2's reader, word table and vocabulary, and checking that they are consistent."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fa_eg2._io.files import StrPath
from fa_eg2._io.text_files import read_lines
from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.embeddinggemma.download import SPEC
from fa_eg2.errors import ModelError
from fa_eg2.importing.files import CheckpointFiles
from fa_eg2.model.word_table import EMBEDDING_SIZE
from fa_eg2.training.acoustic.word_embeddings import embed_words

_HEAD_SIZE = 64
_PROBE_COUNT = 16  # words that are embedded again to check the table
_MIN_MATCH_COSINE = 0.995  # two embeddings of one word have a cosine above this


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, Floats]
    sizes: dict[str, int]  # layers, d_model, heads, ffn
    words: list[str]
    table: Floats  # `[len(words), EMBEDDING_SIZE]`, with rows of unit length


def read_checkpoint(files: CheckpointFiles, encoder_directory: StrPath | None) -> Checkpoint:
    """Load the files. Raises `ModelError` if one is damaged, or if they are inconsistent."""
    weights, config = _load_weights(files.reader), _load_config(files.config)
    sizes = _infer_sizes(files, weights, config.get("architecture") or {})
    words = [word for line in read_lines(files.vocabulary) if (word := line.strip())]
    table = _load_table(files.table)
    if len(table) != len(words):
        raise ModelError(
            f"{files.table} has {len(table)} rows, but {files.vocabulary} has {len(words)} words"
        )
    if config.get("n_vocab", len(words)) != len(words):
        raise ModelError(
            f"{files.config} says n_vocab is {config['n_vocab']}, "
            f"but {files.vocabulary} has {len(words)} words"
        )
    _check_row_order(files, words, table, encoder_directory)
    return Checkpoint(weights, sizes, words, table)


def _load_weights(path: Path) -> dict[str, Floats]:
    try:
        state = torch.load(path, "cpu", weights_only=True)  # so that no pickled code runs
        state = state.get("state_dict") or state.get("model") or state
        return {name: tensor.detach().float().numpy() for name, tensor in state.items()}
    except Exception:  # unpickling can raise any exception
        raise ModelError(f"{path} is damaged, or holds more than a state dict of tensors") from None


def _load_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError):
        raise ModelError(f"{path} is not a JSON object") from None


def _load_table(path: Path) -> Floats:
    try:
        table = np.load(path).astype(np.float32)
    except (ValueError, EOFError, AttributeError):
        raise ModelError(f"{path} is damaged, or not a NumPy array") from None
    if table.shape[1:] != (EMBEDDING_SIZE,):
        raise ModelError(f"{path} has the shape {table.shape}, but the reader needs rows of {EMBEDDING_SIZE}")
    if not table.size or not np.allclose(np.linalg.norm(table, axis=1), 1, atol=0.05):
        raise ModelError(f"{path} is not an FA-EG2 word table: its rows are not of unit length")
    return table


def _infer_sizes(
    files: CheckpointFiles, weights: dict[str, Floats], configured: dict[str, Any]
) -> dict[str, int]:
    """Infer the network's sizes from its tensor shapes, and check them against `configured`."""
    width, hidden = (len(weights.get(f"body.{name}.bias", ())) for name in ("inp", "blocks.0.ff1"))
    layers = sum(name.endswith(".qkv.weight") for name in weights)
    block = {"ln1": [width], "qkv": [3 * width, width], "proj": [width, width], "ln2": [width]}
    block |= {"ff1": [hidden, width], "ff2": [width, hidden]}
    shapes = {f"body.blocks.{i}.{name}": shape for i in range(layers) for name, shape in block.items()}
    shapes |= {
        "body.ln_in": [SPEC.feature_dim],
        "body.inp": [width, SPEC.feature_dim],
        "body.ln_out": [width],
    }
    shapes |= {"body.out": [EMBEDDING_SIZE, width], "blank": [1, EMBEDDING_SIZE]}
    expected = {"log_scale": [1]} | {f"{name}.weight": shape for name, shape in shapes.items()}
    expected |= {f"{name}.bias": shape[:1] for name, shape in shapes.items()}
    for name in sorted(expected.keys() | weights.keys(), key=weights.__contains__):
        if name not in weights or name not in expected:
            problem = "has an unknown" if name in weights else "lacks"
            raise ModelError(f"{files.reader} is not an FA-EG2 reader: it {problem} `{name}`")
        if weights[name].squeeze().shape != tuple(size for size in expected[name] if size > 1):
            raise ModelError(f"{files.reader}: `{name}` is {list(weights[name].shape)}, not {expected[name]}")
    sizes = {"layers": layers, "d_model": width, "ffn": hidden}
    for name, size in sizes.items():
        if configured.get(name, size) != size:
            raise ModelError(
                f"{files.config} says {name} is {configured[name]}, but {files.reader} has {size}"
            )
    heads = configured.get("heads", max(width // _HEAD_SIZE, 1))
    if not isinstance(heads, int) or heads < 1 or width % (2 * heads):
        raise ModelError(
            f"{files.config}: heads is {heads}, but d_model ({width}) must be a multiple of 2 * heads"
        )
    return sizes | {"heads": heads}


def _check_row_order(
    files: CheckpointFiles, words: list[str], table: Floats, encoder_directory: StrPath | None
) -> None:
    """Check that the table's rows are in vocabulary order, by embedding a sample of the words again.

    Shapes cannot detect this mismatch, because the files of two training runs have the same shapes.
    """
    index_by_word = {words[i]: i for i in np.linspace(0, len(words) - 1, _PROBE_COUNT, dtype=int).tolist()}
    for probes, rows in embed_words(list(index_by_word), encoder_directory):
        for word, cosines in zip(probes, rows @ table.T, strict=True):
            if cosines.max() > _MIN_MATCH_COSINE and cosines[index_by_word[word]] < cosines.max() - (
                1 - _MIN_MATCH_COSINE
            ):
                raise ModelError(
                    f"{files.table} was not made from {files.vocabulary}: word {index_by_word[word] + 1}, "
                    f"{word}, is in its row {cosines.argmax() + 1}"
                )
