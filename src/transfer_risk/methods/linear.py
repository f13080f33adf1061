"""A linear classifier."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from transfer_risk.core.graph import Graph
from transfer_risk.core.parallel import batches
from transfer_risk.outcomes.classes import Classifier


@dataclass
class Linear(Classifier):
    """The logits are `(features - centre) @ weight.T + bias`."""

    classes: tuple[str, ...]
    centre: np.ndarray
    weight: np.ndarray
    bias: np.ndarray

    @property
    def width(self) -> int:
        return len(self.centre)

    def logits(self, features: np.ndarray) -> np.ndarray:
        centre = self.centre.astype(np.float64)
        parts = ((features[rows] - centre) @ self.weight.T for rows in batches(len(features), 8192))
        return np.concatenate([np.empty((0, len(self.bias))), *parts]) + self.bias

    def scaled(self, factor: float) -> Self:
        return replace(self, weight=factor * self.weight, bias=factor * self.bias)

    def slopes(self, features: np.ndarray) -> np.ndarray:
        return self.weight

    def arrays(self) -> dict[str, np.ndarray]:
        return {"centre": self.centre, "weight": self.weight, "bias": self.bias}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], classes: tuple[str, ...]) -> Self:
        return cls(classes, **arrays)

    def to_onnx(self, graph: Graph, features: str) -> str:
        return graph.affine(graph("Sub", features, self.centre), self.weight, self.bias)
