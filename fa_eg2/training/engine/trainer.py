"""Epoch-based training: learning-rate schedule, weight averaging, early stopping and checkpoints."""

import copy
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from fa_eg2._io.files import write_atomically
from fa_eg2._runtime.arrays import round_up
from fa_eg2._runtime.devices import create_autocast
from fa_eg2.errors import InputError
from fa_eg2.training.config import Schedule
from fa_eg2.training.engine.distributed import ProcessGroup
from fa_eg2.training.engine.muon import Muon
from fa_eg2.training.engine.optimization import minimize_losses

log = logging.getLogger(__name__)

Metrics = dict[str, float]
BatchLoss = Callable[[], Tensor | None]  # this rank's part of a batch's loss, or None if it has no rows


class TrainingTask(Protocol):
    """A network with its training batches and its validation metrics."""

    name: str
    extra_state: dict[str, Any]  # saved in checkpoints, and restored on resuming

    @property
    def network(self) -> nn.Module: ...

    @property
    def schedule(self) -> Schedule: ...

    def plan_batches(
        self, epoch: int, ema_network: nn.Module, rng: np.random.Generator
    ) -> Sequence[BatchLoss]:
        """Return a function for each batch of this epoch that computes its loss."""

    def validate(self, network: nn.Module) -> Metrics:
        """Return dev metrics, with `dev_wer` and with `dev_cost`, which selects the best epoch."""


@dataclass(frozen=True)
class ParameterGroup:
    """A module that trains at `learning_rate` after its first `frozen_epochs` epochs."""

    module: nn.Module
    learning_rate: float
    frozen_epochs: int = 0


class Trainer:
    """Resumes from `checkpoint_path` if it exists. Parameters that are in none of `groups` stay frozen."""

    def __init__(
        self,
        task: TrainingTask,
        process_group: ProcessGroup,
        checkpoint_path: Path,
        groups: Sequence[ParameterGroup] = (),
    ) -> None:
        self._task, self._process_group, self._checkpoint_path = task, process_group, checkpoint_path
        self._network, self._schedule = task.network, task.schedule
        self._ema_network = copy.deepcopy(self._network).eval().requires_grad_(False)
        self._groups = groups or [ParameterGroup(self._network, self._schedule.learning_rate)]
        self._optimizers = [
            optimizer for group in self._groups for optimizer in _create_optimizers(group, self._schedule)
        ]
        self._stateful_objects: list[Any] = [self._network, self._ema_network, *self._optimizers]
        self._state: dict[str, Any] = {"history": [], "step": 0}
        if checkpoint_path.exists():
            self._state = torch.load(checkpoint_path, "cpu", weights_only=True)
            task.extra_state.update(self._state["notes"])
            for stateful, state_dict in zip(self._stateful_objects, self._state.pop("parts"), strict=True):
                stateful.load_state_dict(state_dict)
        self.history: list[Metrics] = self._state["history"]

    def train_epochs(self, seed: int) -> Iterator[Metrics]:
        """Train until the last epoch or an early stop. Yields each epoch's metrics after its checkpoint."""
        schedule = self._schedule
        while (
            len(self.history) < schedule.epochs and _count_epochs_since_best(self.history) < schedule.patience
        ):
            epoch, start_time = len(self.history) + 1, time.monotonic()
            description = f"{self._task.name}, epoch {epoch}/{schedule.epochs}"
            loss = self._train_epoch(epoch, description, np.random.default_rng([seed, epoch]))
            if not math.isfinite(loss):
                raise InputError(f"{description}: the training loss is {loss}; lower learning_rate")
            dev_metrics = self._process_group.run_on_rank_zero(lambda: self._task.validate(self._ema_network))
            metrics = {"train_loss": loss, **dev_metrics, "seconds": time.monotonic() - start_time}
            self.history.append(
                {"epoch": epoch, **{name: round(value, 4) for name, value in metrics.items()}}
            )
            log.info(
                "%s: %s", description, ", ".join(f"{name} {value:.3f}" for name, value in metrics.items())
            )
            if _count_epochs_since_best(self.history) == 0:
                self._state["best"] = copy.deepcopy(self._ema_network.state_dict())
            self._process_group.run_on_rank_zero(self._save_checkpoint)
            yield self.history[-1]

    @property
    def step_count(self) -> int:
        return int(self._state["step"])

    def load_best_weights(self) -> None:
        """Load the best epoch's moving-average weights into the task's network."""
        self._network.load_state_dict(self._state["best"])
        self._network.eval()

    def _train_epoch(self, epoch: int, description: str, rng: np.random.Generator) -> float:
        self._network.requires_grad_(False)
        for group in self._groups:
            group.module.requires_grad_(epoch > group.frozen_epochs)
        torch.manual_seed(int(rng.integers(2**31)))
        batch_losses = self._task.plan_batches(epoch, self._ema_network, rng)
        total_loss = minimize_losses(
            self._network,
            self._compute_losses(batch_losses, epoch),
            self._optimizers,
            description=description,
            step_count=len(batch_losses),
            clip_norm=self._schedule.clip_norm,
            process_group=self._process_group,
        )
        return total_loss / len(batch_losses)

    def _compute_losses(self, batch_losses: Sequence[BatchLoss], epoch: int) -> Iterator[Tensor | None]:
        """Set the learning rate before each optimizer step, and update the moving average after it."""
        schedule, batch_count = self._schedule, len(batch_losses)
        for index, compute_loss in enumerate(batch_losses):
            step = self._state["step"] = self._state["step"] + 1
            progress = (epoch - 1 + index / batch_count) / schedule.epochs
            warmup_factor = min(step / max(schedule.warmup_steps, 1), 1)
            lr_scale = warmup_factor * (1 + math.cos(math.pi * progress)) / 2
            for optimizer in self._optimizers:
                for parameter_group in optimizer.param_groups:
                    parameter_group["lr"] = lr_scale * optimizer.defaults["lr"]
            with create_autocast(self._process_group.device, schedule.precision):
                loss = compute_loss()
            yield loss
            _update_ema(self._ema_network, self._network, max(1 / batch_count, 8 / (step + 8)))

    def _save_checkpoint(self) -> None:
        parts = [stateful.state_dict() for stateful in self._stateful_objects]
        with write_atomically(self._checkpoint_path) as temporary_path:
            torch.save({**self._state, "notes": self._task.extra_state, "parts": parts}, temporary_path)


def pad_sequences(sequences: Sequence[np.ndarray[Any, Any]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Return a zero-padded `[batch, length, width]` tensor and its mask of non-padding positions."""
    lengths = np.array([len(sequence) for sequence in sequences])
    batch = np.zeros((len(sequences), round_up(lengths.max()), sequences[0].shape[1]), sequences[0].dtype)
    for target, sequence in zip(batch, sequences, strict=True):
        target[: len(sequence)] = sequence
    mask = np.arange(batch.shape[1]) < lengths[:, None]
    return torch.from_numpy(batch).to(device).float(), torch.from_numpy(mask).to(device)


def _create_optimizers(group: ParameterGroup, schedule: Schedule) -> Iterator[torch.optim.Optimizer]:
    matrices = [p for p in group.module.parameters() if p.ndim == 2 and min(p.shape) >= 64]
    others = [p for p in group.module.parameters() if all(p is not matrix for matrix in matrices)]
    learning_rate, decay = group.learning_rate, schedule.weight_decay
    if others:
        yield torch.optim.AdamW(others, learning_rate, weight_decay=0, fused=True)
    if matrices and schedule.optimizer == "muon":
        yield Muon(matrices, learning_rate, decay)
    elif matrices:
        yield torch.optim.AdamW(matrices, learning_rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)


@torch.no_grad()
def _update_ema(ema_network: nn.Module, network: nn.Module, weight: float) -> None:
    for ema_parameter, parameter in zip(ema_network.parameters(), network.parameters(), strict=True):
        ema_parameter.lerp_(parameter, weight)


def _count_epochs_since_best(history: list[Metrics]) -> int:
    return int(np.argmin([metrics["dev_cost"] for metrics in history[::-1]])) if history else 0
