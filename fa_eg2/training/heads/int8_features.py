"""Quantising a frozen encoder's features to int8, to hold them in memory while a head is trained."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fa_eg2._onnx.graph import Graph
from fa_eg2._runtime.arrays import Floats

_STEPS_PER_DEVIATION = 28


@dataclass(frozen=True)
class Int8Quantizer:
    """Standardises each feature, and clips it at about 4.5 standard deviations."""

    mean: Floats
    deviation: Floats

    @classmethod
    def fit(cls, sample: Floats) -> Self:
        """Estimate the statistics from a `[rows, features]` sample."""
        return cls(sample.mean(axis=0), sample.std(axis=0) + 1e-6)

    def quantise(self, features: NDArray[np.floating]) -> NDArray[np.int8]:
        steps = np.rint((features - self.mean) / self.deviation * _STEPS_PER_DEVIATION)
        return np.asarray(steps.clip(-127, 127), np.int8)

    @staticmethod
    def dequantise(quantised: Tensor) -> Tensor:
        """Return the standardised float features, which are the head's input."""
        return quantised.float().div_(_STEPS_PER_DEVIATION)

    def add_to_graph(self, graph: Graph, features: str) -> str:
        """Add the nodes that give the exported head the same input."""
        x, limit = graph.op("Sub", features, self.mean), 127 / _STEPS_PER_DEVIATION
        return graph.op("Clip", graph.op("Div", x, self.deviation), -limit, limit)
