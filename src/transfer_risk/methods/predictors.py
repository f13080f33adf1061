"""What a stack's model holds, and how a model of any learner is opened."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from transfer_risk.core.arrays import batches
from transfer_risk.core.graph import Graph
from transfer_risk.methods.forest import Forest
from transfer_risk.methods.head import Head
from transfer_risk.methods.kernel import Kernel
from transfer_risk.methods.model import Model, read_model
from transfer_risk.methods.reference import Reference
from transfer_risk.methods.stack import LEAST_CHANCE, average
from transfer_risk.outcomes.classes import Classifier
from transfer_risk.outcomes.numbers import NUMBERS
from transfer_risk.outcomes.outcome import Predictor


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

    def to_onnx(self, graph: Graph, features: str) -> str:
        return graph.affine(graph("Sub", features, self.centre), self.weight, self.bias)


def _member_arrays(members: tuple[Classifier, ...]) -> dict[str, np.ndarray]:
    return {
        f"{number}.{name}": value
        for number, member in enumerate(members)
        for name, value in member.arrays().items()
    }


def _read_member(arrays: dict[str, Any], classes: tuple[str, ...]) -> Classifier:
    """Each kind of member is known by an array that only it stores."""
    if "landmarks" in arrays:
        return Kernel.from_arrays(arrays, classes)
    return (Forest if "roots" in arrays else Linear)(classes, **arrays)


def _read_members(arrays: dict[str, np.ndarray], classes: tuple[str, ...]) -> tuple[Any, ...]:
    parts: dict[int, dict[str, np.ndarray]] = {}
    for name, value in arrays.items():
        number, dot, rest = name.partition(".")
        if dot:
            parts.setdefault(int(number), {})[rest] = value
    return tuple(_read_member(part, classes) for _, part in sorted(parts.items()))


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
        return own | _member_arrays(self.members)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], classes: tuple[str, ...]) -> Self:
        members = _read_members(arrays, classes)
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


@dataclass
class Sum:
    """A prediction is the sum of the members' scores."""

    members: tuple[Classifier, ...]
    half_width: float = 0.0
    floor: float = -np.inf
    classes: tuple[str, ...] = ()
    outcome = NUMBERS

    @property
    def width(self) -> int:
        return self.members[0].width

    def values(self, features: np.ndarray) -> np.ndarray:
        scores = np.sum([member.logits(features)[:, 0] for member in self.members], 0)
        return np.maximum(scores, self.floor)

    def intervals(self, values: np.ndarray) -> np.ndarray:
        """Return a 90% (low, high) for each predicted value."""
        return np.maximum(np.add.outer(values, [-self.half_width, self.half_width]), self.floor)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"half_width": np.array([self.half_width]), "floor": np.array([self.floor])}
        return own | _member_arrays(self.members)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        floor = float(arrays["floor"][0]) if "floor" in arrays else -np.inf
        return cls(_read_members(arrays, ()), float(arrays["half_width"][0]), floor)

    def to_onnx(self, graph: Graph, features: str) -> str:
        return graph("Sum", *(member.to_onnx(graph, features) for member in self.members))


def _read_head(arrays: dict[str, np.ndarray], classes: tuple[str, ...]) -> Predictor:
    if "half_width" in arrays:
        return Sum.from_arrays(arrays)
    if "factor" in arrays:
        return Mixture.from_arrays(arrays, classes)
    return Linear(classes, **arrays) if "centre" in arrays else Head.from_arrays(arrays, classes)


def _read_reference(arrays: dict[str, np.ndarray]) -> Reference | None:
    return Reference.from_arrays(arrays) if arrays else None


def load_model(path: str | Path) -> Model:
    """Open a model that `train` or the pipeline saved.

    Args:
        path: Its file, from this release or any earlier one.
    """
    return read_model(Path(path).expanduser(), _read_head, _read_reference)
