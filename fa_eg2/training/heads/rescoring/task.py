"""Training the n-best rescoring head, and extracting the word pieces that ship with it."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from fa_eg2._hub import client as hub
from fa_eg2._onnx.graph import Graph
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.progress import track_progress
from fa_eg2.data.feature_cache import CachedExample
from fa_eg2.encoders.xlm_roberta.config import FEATURE_DIM
from fa_eg2.encoders.xlm_roberta.model import CHECKPOINT, REPOSITORY, REVISION, TextEncoder
from fa_eg2.encoders.xlm_roberta.tokenizer import write_subwords
from fa_eg2.errors import InputError
from fa_eg2.text.packed import PackedText
from fa_eg2.training.engine.optimization import minimize_losses
from fa_eg2.training.heads.rescoring.examples import (
    FEATURE_STEP,
    NBestExample,
    create_simulator,
    generate_nbest_examples,
)

log = logging.getLogger(__name__)

_SIMULATION_CLIP_COUNT = 1000  # the clips that the simulated posteriors are taken from
_HIDDEN_SIZE = 256
_EPOCHS = 3
_LEARNING_RATE = 1e-3
_BATCH_SIZE = 32  # phrases
_DROPOUT = 0.3
_TEXT_ONLY_LOSS_WEIGHT = 0.5  # of the listwise loss without the search scores
_TYPICAL_SCORE_GAP = 1.5  # in that loss, it replaces a variant's score gap to the best hypothesis


def train_rescoring_head(
    phrase_count: int,
    text: PackedText,
    compute_posteriors: Callable[[Floats], Floats],
    recordings: Sequence[CachedExample],
    pieces_path: Path,
    seed: int,
    output_path: Path,
) -> None:
    """Train the head, and write it to `output_path`.

    Args:
        phrase_count: The number of n-best lists to train on.
        text: The source of the training sentences.
        compute_posteriors: The character model whose errors the head learns to correct.
        recordings: Cached speech that this character model was trained on.
        pieces_path: A file from `write_word_pieces`.
    """
    log.info("Training the rescoring head")
    rng = np.random.default_rng(seed)
    clips = [
        recordings[i].features.astype(np.float32)
        for i in rng.permutation(len(recordings))[:_SIMULATION_CLIP_COUNT]
    ]
    examples = generate_nbest_examples(
        text, phrase_count, create_simulator(compute_posteriors, clips), TextEncoder(pieces_path), rng
    )
    if not (simulated := list(track_progress(examples, "Simulating errors", phrase_count))):
        raise InputError(
            "text_reader: `text` yields no n-best lists to train on; add text, or remove the key"
        )
    fit_head(simulated, seed, output_path)


def fit_head(examples: Sequence[NBestExample], seed: int, output_path: Path) -> None:
    """Train the head on `examples`, and write its ONNX graph to `output_path`."""
    torch.manual_seed(seed)
    head = _RescoringNetwork()
    batches = [examples[i : i + _BATCH_SIZE] for i in range(0, len(examples), _BATCH_SIZE)]
    learning_rates = [_LEARNING_RATE, 10 * _LEARNING_RATE]
    groups: list[dict[str, Any]] = [
        {"params": head.layers.parameters()},
        {"params": [head.scales], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    step_count = max(_EPOCHS * len(batches), 20)  # the warm-up needs at least two steps
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rates, total_steps=step_count, pct_start=0.1
    )
    losses = (
        head.compute_loss(batches[i]) for _ in range(_EPOCHS) for i in torch.randperm(len(batches)).tolist()
    )
    minimize_losses(
        head,
        losses,
        [optimizer],
        description="Rescoring head",
        step_count=_EPOCHS * len(batches),
        scheduler=scheduler,
    )
    hidden, bias, output_weights = (weight.detach().numpy() for weight in head.layers.parameters())
    # Rescaled to the units of the search scores, so that tuning can start from a weight of 1.
    output_path.write_bytes(_build_graph(hidden.T, bias, output_weights[0] / head.scales[0].item()))


def _build_graph(hidden: Floats, bias: Floats, output_weights: Floats) -> bytes:
    """From `[words, FEATURES]` to each word's score. The large matrix is stored in float16."""
    graph = Graph()
    x = graph.input("features", np.float32, ["words", FEATURE_DIM])
    x = graph.op("Gemm", x, graph.add_float16_constant(hidden), bias)
    graph.output("scores", graph.op("MatMul", graph.op("Relu", x), output_weights))
    return graph.serialize()


class _RescoringNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(FEATURE_DIM, _HIDDEN_SIZE), nn.ReLU(), nn.Linear(_HIDDEN_SIZE, 1, bias=False)
        )
        # The weight of the search's scores; and the slope and intercept from a word's score to its log odds.
        self.scales = nn.Parameter(torch.tensor([1.0, 1.0, 0.0]))

    def compute_loss(self, batch: Sequence[NBestExample]) -> Tensor:
        """The listwise loss of the head as a residual on the search scores, plus two auxiliary losses.

        The main loss has little gradient where the search is confident. The auxiliary ones are the listwise
        loss without the search scores, and the binary correctness of each word in the best hypothesis.
        """

        def concatenate_field(name: str) -> Tensor:
            return torch.from_numpy(np.concatenate([getattr(example, name) for example in batch]))

        def stack_field_diagonally(name: str) -> Tensor:
            blocks = (torch.from_numpy(getattr(example, name)) for example in batch)
            return torch.as_tensor(torch.block_diag(*blocks))

        word_scores = self.layers(
            concatenate_field("rows") * F.dropout(torch.full([FEATURE_DIM], FEATURE_STEP), _DROPOUT)
        )[:, 0]
        gains, search_scores = stack_field_diagonally("signs") @ word_scores, concatenate_field("scores")
        is_variant = torch.cat([torch.arange(len(example.scores)) > 0 for example in batch])
        in_best = torch.cat([torch.arange(len(example.rows)) < len(example.is_correct) for example in batch])
        competitors, errors = stack_field_diagonally("competes")[is_variant], concatenate_field("errors")
        weight, slope, intercept = self.scales
        word_loss = F.binary_cross_entropy_with_logits(
            slope * word_scores[in_best] + intercept, concatenate_field("is_correct")
        )
        text_only_loss = _compute_listwise_loss(gains - _TYPICAL_SCORE_GAP * is_variant, competitors, errors)
        return (
            _compute_listwise_loss(weight * search_scores + gains, competitors, errors)
            + _TEXT_ONLY_LOSS_WEIGHT * text_only_loss
            + word_loss
        )


def _compute_listwise_loss(scores: Tensor, competitors: Tensor, errors: Tensor) -> Tensor:
    """The mean cross-entropy of selecting a hypothesis with the fewest errors among its competitors.

    Each row of `competitors` marks the hypotheses that compete at one position.
    """
    errors = torch.where(competitors, errors, torch.inf)
    is_best = errors == errors.amin(1, keepdim=True)
    total_score, best_score = (
        torch.where(mask, scores, -1e4).logsumexp(1) for mask in (competitors, is_best)
    )
    row_weights = 1 / (competitors.sum(1) - 1)  # a position has one row for each of its variants
    return ((total_score - best_score) * row_weights).sum() / row_weights.sum()


def write_word_pieces(output_path: Path) -> None:
    """Extract the word pieces that Persian needs from XLM-RoBERTa. This downloads its whole checkpoint."""
    directory = hub.download(REPOSITORY, "model", ["tokenizer.json", CHECKPOINT], REVISION)
    vocabulary = json.loads((directory / "tokenizer.json").read_bytes())["model"]["vocab"]
    with safe_open(directory / CHECKPOINT, "np") as tensors:
        write_subwords(
            vocabulary, tensors.get_tensor("roberta.embeddings.word_embeddings.weight"), output_path
        )
