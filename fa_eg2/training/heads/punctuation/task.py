"""Training the punctuation head on the frozen text encoder's features."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fa_eg2._onnx.graph import Graph
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.processes import map_in_processes
from fa_eg2._runtime.progress import track_progress
from fa_eg2.data.corpora.colloquial import ColloquialRewriter
from fa_eg2.data.corpora.sources import read_text_lines, resolve_text_files
from fa_eg2.encoders.xlm_roberta.config import FEATURE_DIM
from fa_eg2.encoders.xlm_roberta.model import TextEncoder
from fa_eg2.errors import InputError
from fa_eg2.model.heads.punctuation import MARKS, PAUSE_SCALES, compute_pause_features
from fa_eg2.text.letters import fold
from fa_eg2.training.config import PunctuationConfig
from fa_eg2.training.engine.optimization import minimize_losses
from fa_eg2.training.heads.int8_features import Int8Quantizer
from fa_eg2.training.heads.punctuation.examples import (
    PunctuatedWords,
    Rng,
    WordErrorSimulator,
    convert_numbers_to_digits,
    convert_to_colloquial,
    is_held_out_sentence,
    parse_punctuated_sentences,
    sample_passages,
    simulate_pauses,
)

log = logging.getLogger(__name__)

_PROJECTION_SIZE, _HIDDEN_SIZE = 192, 128
_BATCH_WORDS = 700
_DIGITS_FRACTION = 0.25  # of the sentences, whose numbers are written in digits


@dataclass(frozen=True)
class _PunctuationExamples:
    features: list[NDArray[np.int8]]  # `[words, FEATURES]` for each passage
    marks: list[NDArray[np.int64]]
    quantizer: Int8Quantizer


def train_punctuation_head(
    config: PunctuationConfig,
    encoder: TextEncoder,
    vocabulary: Sequence[str],
    is_held_out: Callable[[Sequence[str]], bool],
    download_directory: Path,
    seed: int = 0,
) -> bytes:
    """Return the head's ONNX graph. Training needs 2.3 kB of memory for each word of the text.

    Args:
        vocabulary: Words in order of descending frequency, for colloquial forms and simulated errors.
        is_held_out: Whether a sentence belongs to a dev or test split.
        download_directory: Where text from the hub is cached.

    Raises:
        InputError: The text has no punctuated sentences.
    """
    rng = np.random.default_rng(seed)
    sources = _load_sentences(
        config, ColloquialRewriter({fold(word) for word in vocabulary}), is_held_out, download_directory, rng
    )
    examples = _encode_passages([*sample_passages(sources, WordErrorSimulator(vocabulary), rng)], encoder)
    torch.manual_seed(seed)
    return _build_graph(_fit_network(examples, config.epochs, rng), examples)


def _load_sentences(
    config: PunctuationConfig,
    colloquial: ColloquialRewriter,
    is_held_out: Callable[[Sequence[str]], bool],
    download_directory: Path,
    rng: Rng,
) -> list[list[PunctuatedWords]]:
    """Each source's sentences. A source's weight is the sampling rate of its lines."""
    sources = []
    for text in config.text:
        lines = read_text_lines(resolve_text_files(text.path, download_directory, text.shards))
        sampled_lines = (line for line in lines for _ in range(int(text.weight + rng.random())))
        sentences = (
            convert_to_colloquial(sentence, colloquial, rng) if rng.random() < text.colloquial else sentence
            for sentence in parse_punctuated_sentences(sampled_lines)
            if not is_held_out_sentence(sentence) and not is_held_out([word for word, _ in sentence])
        )
        sources.append(
            [
                convert_numbers_to_digits(sentence) if rng.random() < _DIGITS_FRACTION else sentence
                for sentence in sentences
            ]
        )
    return sources


def _encode_passages(passages: list[PunctuatedWords], encoder: TextEncoder) -> _PunctuationExamples:
    if not passages:
        raise InputError("punctuation.text has too few sentences that end with a mark")

    def compute_features(group: list[PunctuatedWords]) -> list[Floats]:
        return [
            rows[:-1]
            for rows in encoder.compute_word_features([[word for word, _ in passage] for passage in group])
        ]

    quantizer = Int8Quantizer.fit(np.concatenate(compute_features(passages[:200])))
    groups = [passages[start : start + 50] for start in range(0, len(passages), 50)]
    encoded = map_in_processes(lambda group: [*map(quantizer.quantise, compute_features(group))], groups)
    quantised = [*chain.from_iterable(track_progress(encoded, "Encoding punctuated text", len(groups)))]
    return _PunctuationExamples(
        quantised, [np.array([mark for _, mark in passage]) for passage in passages], quantizer
    )


class _PunctuationNetwork(nn.Module):
    """A bidirectional LSTM over word features and pauses, which gives sentence-wide context."""

    def __init__(self) -> None:
        super().__init__()
        self.project, self.dropout = nn.Linear(FEATURE_DIM, _PROJECTION_SIZE), nn.Dropout(0.2)
        self.lstm = nn.LSTM(
            _PROJECTION_SIZE + len(PAUSE_SCALES), _HIDDEN_SIZE, batch_first=True, bidirectional=True
        )
        self.classify = nn.Linear(2 * _HIDDEN_SIZE, len(MARKS))

    def forward(self, features: Tensor, pauses: Tensor) -> Tensor:
        hidden, _ = self.lstm(torch.cat([self.dropout(self.project(features).relu()), pauses], dim=-1))
        return self.classify(hidden)


def _fit_network(examples: _PunctuationExamples, epochs: int, rng: Rng) -> _PunctuationNetwork:
    """Every epoch draws new pauses for the same features."""
    network, step_count = _PunctuationNetwork(), epochs * len(_plan_batches(examples, rng))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.2, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, step_count + 20, pct_start=0.1)

    def compute_loss(batch: NDArray[np.intp]) -> Tensor:
        features = torch.from_numpy(np.stack([examples.features[i] for i in batch]))
        marks = np.stack([examples.marks[i] for i in batch])
        pauses = torch.from_numpy(compute_pause_features([simulate_pauses(row, rng) for row in marks]))
        logits = network(Int8Quantizer.dequantise(features), pauses).flatten(0, 1)
        labels = torch.from_numpy(marks).flatten()
        return nn.functional.cross_entropy(logits, labels, reduction="sum") / _BATCH_WORDS

    for epoch in range(1, epochs + 1):
        batches, description = _plan_batches(examples, rng), f"Punctuation, epoch {epoch}"
        total_loss = minimize_losses(
            network,
            map(compute_loss, batches),
            [optimizer],
            description=description,
            step_count=len(batches),
            scheduler=scheduler,
            clip_norm=1.0,
        )
        log.info("%s: loss %.4f", description, total_loss * _BATCH_WORDS / sum(map(len, examples.marks)))
    return network


def _plan_batches(examples: _PunctuationExamples, rng: Rng) -> list[NDArray[np.intp]]:
    """Each batch has passages of one length, so the LSTM never reads padding."""
    lengths, batches = np.array([len(marks) for marks in examples.marks]), []
    for length in np.unique(lengths):
        indices = rng.permutation(np.flatnonzero(lengths == length))
        batches += np.array_split(indices, -(-len(indices) * length // _BATCH_WORDS))
    return [batches[i] for i in rng.permutation(len(batches))]


def _build_graph(network: _PunctuationNetwork, examples: _PunctuationExamples) -> bytes:
    """Build the graph directly, because torch's exporter unrolls an LSTM to a fixed length."""
    weights, graph = {name: value.numpy() for name, value in network.state_dict().items()}, Graph()

    def reorder_gates(name: str) -> Floats:
        """Both directions, from torch's order of gates (input, forget, cell, output) to that of ONNX."""
        directions = np.stack([weights[f"lstm.{name}_l0"], weights[f"lstm.{name}_l0_reverse"]])
        return np.concatenate([np.split(directions, 4, axis=1)[i] for i in (0, 3, 1, 2)], axis=1)

    op, halved = graph.op, graph.add_float16_constant
    x = examples.quantizer.add_to_graph(graph, graph.input("features", np.float32, ["words", FEATURE_DIM]))
    x = op("Relu", op("Gemm", x, halved(weights["project.weight"]), weights["project.bias"], transB=1))
    x = op("Concat", x, graph.input("pauses", np.float32, ["words", len(PAUSE_SCALES)]), axis=1)
    lstm = (
        halved(reorder_gates("weight_ih")),
        halved(reorder_gates("weight_hh")),
        np.hstack([reorder_gates("bias_ih"), reorder_gates("bias_hh")]),
    )
    x = op("LSTM", op("Unsqueeze", x, [1]), *lstm, direction="bidirectional", hidden_size=_HIDDEN_SIZE)
    x = op("Reshape", x, [-1, 2 * _HIDDEN_SIZE])
    x = op("Gemm", x, weights["classify.weight"], weights["classify.bias"], transB=1)
    graph.output("probabilities", op("Softmax", x))
    return graph.serialize()
