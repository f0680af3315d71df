"""Selecting the encoder's feed-forward units to prune. The encoder's own package applies the mask.

Replacing a unit by a constant changes the acoustic model's posteriors. To second order, the KL divergence for
a set of units is the sum of their entries in the Fisher matrix. The diagonal accounts for only a sixth of
that sum, because the units' errors are correlated, so units are selected greedily with the cross terms.

As in K-FAC, a block's Fisher matrix is approximated by the covariance of its activations times that of their
gradients. No weight is updated: the encoder only runs forward and backward passes.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fa_eg2._io.files import StrPath, build_directory_once, compute_fingerprint
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.devices import create_autocast, select_dtype
from fa_eg2._runtime.progress import track_progress
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.corpora.text import Corpus
from fa_eg2.data.manifest import Clip
from fa_eg2.encoders.embeddinggemma.config import FEED_FORWARD_DIM, WIDTH
from fa_eg2.encoders.embeddinggemma.gpu import get_down_projections, load_torch_model
from fa_eg2.encoders.embeddinggemma.mel import HOP, compute_log_mel
from fa_eg2.encoders.embeddinggemma.pruning import save_pruning_mask
from fa_eg2.errors import AudioError, InputError
from fa_eg2.model.directory import PRUNING_MASK_FILE
from fa_eg2.training.acoustic.model import CharacterCtcModel
from fa_eg2.training.auxiliary import AuxiliaryPipeline
from fa_eg2.training.config import PruningConfig
from fa_eg2.training.data.augment.effects import perturb_pitch_and_tempo, simulate_channel
from fa_eg2.training.data.augment.sounds import SoundBank
from fa_eg2.training.stages import TRAINING_ROLES, TrainingPipelineBase

_WINDOW_SECONDS = 12
_MAX_CLIP_SAMPLES = 4 * SAMPLE_RATE  # so that each window has several speakers
_MIN_CLIP_SAMPLES = SAMPLE_RATE // 10
_BATCH_SIZE = 4
_UNIT_MULTIPLE = 64  # each block keeps a multiple of this, which the int8 kernels process at once
_FEATURE_ERROR_WEIGHT = 0.25  # relative to the posterior error; the other heads read the features


def get_or_build_pruning_mask(primary: TrainingPipelineBase, settings: PruningConfig, corpus: Corpus) -> Path:
    """Return the path of a recipe's own mask. It is built under a lock, by whichever process asks first."""

    def build_mask(directory: Path) -> None:
        pipeline = AuxiliaryPipeline(primary, settings, corpus, primary.config.encoder, "unpruned")
        pipeline.process_group = replace(primary.process_group, rank=0, size=1)
        network = pipeline.trained_task.network
        write_pruning_mask(primary, network, settings.share, settings.seconds, directory / PRUNING_MASK_FILE)

    cache_key = compute_fingerprint(corpus.cache_key, primary.sounds.cache_key, settings.model_dump())
    return build_directory_once(primary.config.work / f"pruning-{cache_key}", build_mask) / PRUNING_MASK_FILE


def write_pruning_mask(
    pipeline: TrainingPipelineBase,
    character_model: CharacterCtcModel,
    fraction: float,
    seconds: int,
    output_path: Path,
) -> None:
    """Write a mask of the `fraction` of units that least affect `character_model` on the recipe's speech."""
    seed, device = pipeline.config.seed, pipeline.process_group.device
    torch.manual_seed(seed)
    clips_by_role = [
        [clip for clip in pipeline.splits.iterate_clips(role) if not pipeline.splits.find_leak(clip)]
        for role in TRAINING_ROLES
    ]
    speech = _sample_recordings(clips_by_role, pipeline.sounds, seconds, seed)
    order, costs, values = _rank_units(speech, character_model, pipeline.encoder_directory, device)
    save_pruning_mask(select_pruned_units(order, costs, fraction), values, output_path)


class _FisherStatistics:
    """The second moments from which one feed-forward block's Fisher matrix is computed."""

    def __init__(self, down_projection: nn.Module) -> None:
        self._weight: Tensor = down_projection.get_parameter("linear.weight")
        self._quantisation_step = down_projection.get_buffer("input_min") / -128
        # The last row and column belong to a constant input of 1, which gives each unit's weighted mean.
        self._activations = torch.zeros([FEED_FORWARD_DIM + 1] * 2, device=self._weight.device)
        self._gradients = torch.zeros(WIDTH, WIDTH, device=self._weight.device)
        self._frame_count = 0
        self._centre: Tensor | None = None  # subtracted first, because bfloat16 has low precision
        self.hidden = self.output = torch.empty(0)
        down_projection.register_forward_hook(self._capture_activations)

    def accumulate(self, gradient: Tensor) -> None:
        """Add the latest batch, given the gradient of a random probe at the block's output."""
        step = self._quantisation_step
        hidden = (self.hidden.float() / step).round().clamp(-128, 127) * step
        self._centre = hidden.mean((0, 1)) if self._centre is None else self._centre
        # An RMS norm follows, so errors are scaled by the inverse RMS of the output.
        rms = self.output.detach().float().square().mean(-1, keepdim=True).sqrt()
        hidden, gradient = nn.functional.pad(hidden - self._centre, (0, 1), value=1) / rms, gradient * rms
        # Temporally correlated errors accumulate, so each frequency is weighted by the gradient's power
        # spectrum.
        power = torch.fft.rfft(gradient, dim=1).abs().square().mean((0, 2))
        spectrum = torch.fft.rfft(hidden, dim=1) * (power / power.mean()).sqrt()[:, None]
        hidden = torch.fft.irfft(spectrum, hidden.shape[1], dim=1)
        for total, rows in ((self._activations, hidden), (self._gradients, gradient)):
            rows = rows.flatten(0, 1).to(self._weight.dtype)
            total += rows.T @ rows
        self._frame_count += len(rows)

    def rank_units(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the units in pruning order, the divergence that each adds, and each one's constant."""
        assert self._centre is not None
        means = self._activations[-1, :-1] / self._activations[-1, -1]
        covariance = self._activations[:-1, :-1] - means[:, None] * self._activations[-1, :-1]
        weight = self._weight.float()
        fisher = (covariance * (weight.T @ self._gradients @ weight) / self._frame_count**2).cpu()
        marginal_costs, order, costs = fisher.diagonal() / 2, [], []
        for _ in range(FEED_FORWARD_DIM):
            order.append(unit := int(marginal_costs.argmin()))
            costs.append(float(marginal_costs[unit]))
            marginal_costs += fisher[unit]
            marginal_costs[unit] = torch.inf
        return torch.tensor(order), torch.tensor(costs), (self._centre + means).cpu()

    def _capture_activations(self, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        self.hidden, self.output = inputs[0].detach(), output


def _rank_units(
    recordings: Iterable[Floats],
    character_model: CharacterCtcModel,
    encoder_directory: StrPath | None,
    device: torch.device,
) -> tuple[NDArray[np.int64], Floats, Floats]:
    """`rank_units` of every block, as `[blocks, units]` arrays. All `recordings` must have one length."""
    model = load_torch_model(encoder_directory, torch.float32).to(device)
    tower = model.requires_grad_(False).audio_tower
    for module in tower.layers.modules():
        if isinstance(module, nn.Linear):
            module.to(select_dtype(device))
    blocks = [*map(_FisherStatistics, get_down_projections(tower))]
    character_model, mels = character_model.to(device).eval(), map(compute_log_mel, recordings)
    while batch := list(islice(mels, _BATCH_SIZE)):
        mel = torch.from_numpy(np.stack(batch)).to(device).requires_grad_()
        with create_autocast(device, "auto"):
            features = model.embed_audio(
                tower(mel, torch.ones_like(mel[..., 0], dtype=torch.bool))[0]
            ).float()
        gradients = torch.autograd.grad(
            _compute_fisher_probe(features, character_model), [block.output for block in blocks]
        )
        for block, gradient in zip(blocks, gradients, strict=True):
            block.accumulate(gradient.float())
    order, costs, values = zip(
        *(block.rank_units() for block in track_progress(blocks, "Ranking the units")), strict=True
    )
    return np.stack(order), np.stack(costs), np.stack(values)


def _compute_fisher_probe(features: Tensor, character_model: CharacterCtcModel) -> Tensor:
    """A random scalar whose gradient has the Fisher matrix as its covariance."""
    log_probabilities = character_model(features)[0]
    posterior_term = (
        log_probabilities * (log_probabilities.detach() / 2).exp() * torch.randn_like(log_probabilities)
    ).sum()
    feature_norm = features.detach().square().sum(-1).mean().sqrt()
    feature_term = (features * torch.randn_like(features)).sum() / feature_norm
    return posterior_term + _FEATURE_ERROR_WEIGHT**0.5 * feature_term


def select_pruned_units(order: NDArray[np.int64], costs: Floats, fraction: float) -> NDArray[np.bool_]:
    """The mask of the `fraction` of all units with the lowest cost, across all blocks."""
    # No block is pruned entirely.
    group_costs = costs.reshape(len(costs), -1, _UNIT_MULTIPLE).sum(axis=2)[:, :-1]
    group_costs = np.maximum.accumulate(group_costs, axis=1)
    selected = group_costs.argsort(axis=None, kind="stable")[: round(fraction * costs.size / _UNIT_MULTIPLE)]
    counts = np.bincount(selected // group_costs.shape[1], minlength=len(group_costs))
    return np.asarray(order.argsort(axis=1) < counts[:, None] * _UNIT_MULTIPLE)


def _sample_recordings(
    clips_by_role: list[list[Clip]], sounds: SoundBank, seconds: float, seed: int
) -> Iterator[Floats]:
    """Yield windows of concatenated clips, with roles sampled uniformly. Half the clips are augmented."""
    rng, load_clip = np.random.default_rng(seed), ClipLoader()

    def sample_clip() -> Floats:
        while remaining := [*filter(None, clips_by_role)]:
            clips = remaining[rng.integers(len(remaining))]
            index = rng.integers(len(clips))
            with suppress(AudioError):
                if len(samples := load_clip(clips[index])[:_MAX_CLIP_SAMPLES]) >= _MIN_CLIP_SAMPLES:
                    if rng.random() < 0.5:
                        return simulate_channel(perturb_pitch_and_tempo(samples, rng), rng, sounds)
                    return samples
            del clips[index]
        raise InputError("none of the recipe's training clips can be read")

    length = _WINDOW_SECONDS * SAMPLE_RATE + HOP
    for _ in track_progress(range(math.ceil(seconds / _WINDOW_SECONDS)), "Measuring the encoder's units"):
        parts: list[Floats] = []
        while sum(map(len, parts)) < length:
            parts.append(sample_clip())
        yield np.concatenate(parts, dtype=np.float32)[:length]
