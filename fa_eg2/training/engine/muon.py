"""The Muon optimizer, in the device's fastest number format.

`torch.optim.Muon` always orthogonalises in bfloat16. A CPU without native support emulates that, and a
training step then takes several times as long.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from fa_eg2._runtime.devices import select_dtype

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_ADAMW_UPDATE_RMS = 0.2  # updates are scaled to this, so that AdamW's learning rates carry over


class Muon(torch.optim.Optimizer):
    """Nesterov momentum on matrices, with each update replaced by its nearest semi-orthogonal matrix."""

    def __init__(self, matrices: Iterable[Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                if (gradient := matrix.grad) is None:
                    continue
                momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(gradient))
                momentum.lerp_(gradient, 1 - _MOMENTUM)
                update = _orthogonalize(gradient.lerp(momentum, _MOMENTUM))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update, alpha=-group["lr"] * _ADAMW_UPDATE_RMS * math.sqrt(max(matrix.shape)))


def _orthogonalize(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:  # the Gram matrix of the shorter side is cheaper
        return _orthogonalize(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    x = (matrix / matrix.norm().clamp(min=1e-7)).to(select_dtype(matrix.device))
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        x = linear * x + (cubic * gram + quintic * gram @ gram) @ x
    return x
