"""Training the language head, a frame-level classifier of Persian against other languages."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fa_eg2._onnx.graph import Graph
from fa_eg2.data.corpora.config import SYNTHETIC
from fa_eg2.data.feature_cache import CachedExample
from fa_eg2.data.manifest import Clip
from fa_eg2.model.schema import FEATURES_INPUT
from fa_eg2.training.data.dataset import SpeechDataset
from fa_eg2.training.engine.optimization import minimize_losses

_HIDDEN_SIZE = 128
_WINDOW_FRAMES = 50  # whose logits are averaged
_WINDOWS_PER_CLASS = 32  # in a batch
_STEP_COUNT = 1500
_MIN_FRAMES = 30  # a shorter clip is mostly silence


def train_language_head(speech: SpeechDataset, seed: int = 0, step_count: int = _STEP_COUNT) -> bytes:
    """Return an ONNX graph from encoder features to each frame's log odds of not being Persian."""
    torch.manual_seed(seed)
    rng, sources = np.random.default_rng(seed), _group_examples(speech)
    input_dim = sources[0][0][0].width
    network = nn.Sequential(
        nn.Dropout(0.2), nn.Linear(input_dim, _HIDDEN_SIZE), nn.ReLU(), nn.Linear(_HIDDEN_SIZE, 1)
    )
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=step_count)
    smoothed_labels = (
        torch.arange(2).repeat_interleave(_WINDOWS_PER_CLASS).float().lerp(torch.tensor(0.5), 0.04)
    )
    batches = (torch.cat([_sample_windows(groups, rng) for groups in sources]) for _ in range(step_count))
    losses = (
        F.binary_cross_entropy_with_logits(network(batch).mean((1, 2)), smoothed_labels) for batch in batches
    )
    minimize_losses(
        network, losses, [optimizer], description="Language head", step_count=step_count, scheduler=scheduler
    )
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    graph = Graph()
    x = graph.op(
        "MatMul", graph.input(FEATURES_INPUT, np.float32, ["frames", input_dim]), weights["1.weight"].T
    )
    x = graph.op("MatMul", graph.op("Relu", graph.op("Add", x, weights["1.bias"])), weights["3.weight"][0])
    graph.output("log_odds", graph.op("Add", x, weights["3.bias"]))
    return graph.serialize()


def is_held_out_speaker(clip: Clip) -> bool:
    """One foreign speaker in ten is excluded from training, for evaluating the head."""
    return bool(clip.speaker) and zlib.crc32(clip.speaker.encode()) % 10 == 0


def _group_examples(speech: SpeechDataset) -> tuple[list[list[CachedExample]], list[list[CachedExample]]]:
    """The Persian and the foreign examples, grouped by split and by whether they are augmented."""
    groups: dict[tuple[bool, str, bool], list[CachedExample]] = {}
    foreign_splits = speech.splits.list_names("foreign")
    for name in [*speech.splits.list_names("train", "inexact", "unlabelled"), *foreign_splits, SYNTHETIC]:
        split = speech.cached[name]
        for example in split.examples:
            # Only the synthetic split mixes both, and there only foreign clips name their language.
            labels = (
                {bool(split.clips[i].language) for i in example.clips}
                if name == SYNTHETIC
                else {name in foreign_splits}
            )
            is_held_out = name in foreign_splits and any(
                is_held_out_speaker(split.clips[i]) for i in example.clips
            )
            if len(labels) == 1 and example.frames >= _MIN_FRAMES and not is_held_out:
                groups.setdefault((labels.pop(), name, example.copy > 0), []).append(example)
    persian, foreign = (
        [group for key, group in groups.items() if key[0] == label] for label in (False, True)
    )
    return persian, foreign


def _sample_windows(groups: Sequence[Sequence[CachedExample]], rng: np.random.Generator) -> Tensor:
    """Groups are sampled in proportion to the square root of their size, which upweights small ones."""
    weights, windows = np.sqrt([len(group) for group in groups]), []
    for group in (groups[i] for i in rng.choice(len(groups), _WINDOWS_PER_CLASS, p=weights / weights.sum())):
        features = group[int(rng.integers(len(group)))].features
        start = rng.integers(max(len(features) - _WINDOW_FRAMES, 0) + 1)
        windows.append(features.take(start + np.arange(_WINDOW_FRAMES), axis=0, mode="wrap"))
    return torch.from_numpy(np.stack(windows)).float()
