"""The classifier that averages the probabilities of several plain ones."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from transfer_risk.core.graph import Graph
from transfer_risk.methods.forest import Forest
from transfer_risk.methods.kernel import Kernel
from transfer_risk.methods.linear import Linear
from transfer_risk.methods.stack import LEAST_CHANCE, average
from transfer_risk.outcomes.classes import Classifier

# Each kind of member is known by an array that only it stores.
_KINDS: dict[str, Any] = {"weight": Linear, "landmarks": Kernel, "roots": Forest}


def member_arrays(members: tuple[Classifier, ...]) -> dict[str, np.ndarray]:
    return {
        f"{number}.{name}": value
        for number, member in enumerate(members)
        for name, value in member.arrays().items()
    }


def read_members(arrays: dict[str, np.ndarray], classes: tuple[str, ...]) -> tuple[Any, ...]:
    parts: dict[int, dict[str, np.ndarray]] = {}
    for name, value in arrays.items():
        number, dot, rest = name.partition(".")
        if dot:
            parts.setdefault(int(number), {})[rest] = value
    return tuple(
        _KINDS[min(_KINDS.keys() & part.keys(), default="")].from_arrays(part, classes)
        for _, part in sorted(parts.items())
    )


@dataclass
class Mixture(Classifier):
    """The first member is the class means. `factor` and `bias` calibrate the average."""

    classes: tuple[str, ...]
    members: tuple[Classifier, ...]
    weights: np.ndarray
    factor: float = 1.0
    bias: np.ndarray | float = 0.0

    @property
    def width(self) -> int:
        return self.members[0].width

    def logits(self, features: np.ndarray) -> np.ndarray:
        mixed = average([one.logits(features) for one in self.members], self.weights)
        return self.factor * mixed + self.bias

    def scaled(self, factor: float, bias: np.ndarray | float = 0.0) -> Self:
        return replace(self, factor=self.factor * factor, bias=self.bias * factor + bias)

    def slopes(self, features: np.ndarray) -> np.ndarray:
        return self.factor * self.members[0].slopes(features)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"weights": self.weights, "factor": np.array([self.factor])}
        own["bias"] = np.zeros(len(self.classes)) + self.bias
        return own | member_arrays(self.members)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], classes: tuple[str, ...]) -> Self:
        members = read_members(arrays, classes)
        return cls(
            classes, members, arrays["weights"], float(arrays["factor"][0]), arrays.get("bias", 0.0)
        )

    def to_onnx(self, graph: Graph, features: str) -> str:
        parts = [
            graph("Mul", graph("Softmax", member.to_onnx(graph, features)), weight)
            for member, weight in zip(self.members, self.weights, strict=True)
        ]
        mixed = graph("Log", graph("Sum", *parts, LEAST_CHANCE))
        return graph("Add", graph("Mul", mixed, self.factor), self.bias)
