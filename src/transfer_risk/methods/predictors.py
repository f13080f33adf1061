"""The predictors that a stack's model is made of."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from transfer_risk.core.arrays import cached_batches
from transfer_risk.core.graph import Graph
from transfer_risk.methods.spread import EVEN, Spread
from transfer_risk.methods.stack import LEAST_CHANCE, mixed
from transfer_risk.outcomes.classes import CLASSES, Classifier
from transfer_risk.outcomes.numbers import NUMBERS
from transfer_risk.outcomes.outcome import Outcome


@dataclass
class Linear(Classifier):
    """The scores are `(features - centre) @ weight.T + bias`."""

    kind: ClassVar[str] = "linear"
    classes: tuple[str, ...]
    centre: np.ndarray
    weight: np.ndarray
    bias: np.ndarray

    def __post_init__(self) -> None:
        # A file holds it in this order, and another would change the last digit of a product.
        self.weight = np.ascontiguousarray(self.weight)

    @property
    def width(self) -> int:
        return len(self.centre)

    def logits(self, features: np.ndarray) -> np.ndarray:
        centre = self.centre.astype(np.float64)
        parts = ((features[rows] - centre) @ self.weight.T for rows in cached_batches(features))
        return np.concatenate([np.empty((0, len(self.bias))), *parts]) + self.bias

    def slopes(self, features: np.ndarray) -> np.ndarray:
        return self.weight

    def to_onnx(self, graph: Graph, features: str) -> str:
        return graph.affine(graph("Sub", features, self.centre), self.weight, self.bias)


@dataclass
class _Holder(Classifier):
    """A predictor that is made of others."""

    classes: tuple[str, ...]
    members: tuple[Any, ...]

    @property
    def width(self) -> int:
        return self.members[0].width

    def arrays(self) -> dict[str, np.ndarray]:
        own = {k: np.asarray(v) for k, v in vars(self).items() if k not in ("classes", "members")}
        for number, member in enumerate(self.members):
            own |= {f"{number}.{name}": value for name, value in member.arrays().items()}
        return own

    def kinds(self) -> list[Any]:
        return [self.kind, *(member.kinds() for member in self.members)]


@dataclass
class Bounded(_Holder):
    """Its one member sees no feature below `low` or above `high`."""

    kind: ClassVar[str] = "bounded"
    low: np.ndarray
    high: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.members[0].logits(features.clip(self.low, self.high))

    def slopes(self, features: np.ndarray) -> np.ndarray | None:
        return self.members[0].slopes(features)

    def to_onnx(self, graph: Graph, features: str) -> str:
        bounded = graph("Min", graph("Max", features, self.low), self.high)
        return self.members[0].to_onnx(graph, bounded)


@dataclass
class Sliced(_Holder):
    """Its one member sees only its own features, which have so many `before` and `after` them."""

    kind: ClassVar[str] = "sliced"
    before: int
    after: int

    def __post_init__(self) -> None:
        # A file holds each as an array.
        self.before, self.after = (np.asarray(one).item() for one in (self.before, self.after))

    @property
    def width(self) -> int:
        return self.before + self.members[0].width + self.after

    def _own(self, features: np.ndarray) -> np.ndarray:
        return features[:, self.before : self.width - self.after]

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.members[0].logits(self._own(features))

    def slopes(self, features: np.ndarray) -> np.ndarray | None:
        slopes = self.members[0].slopes(self._own(features))
        return None if slopes is None else np.pad(slopes, [(0, 0), (self.before, self.after)])

    def to_onnx(self, graph: Graph, features: str) -> str:
        own = graph("Slice", features, [self.before], [self.width - self.after], [1])
        return self.members[0].to_onnx(graph, own)


@dataclass
class Exponential(_Holder):
    """Its one member predicts the logarithm of a number, which never passes the `ceiling`."""

    kind: ClassVar[str] = "exponential"
    ceiling: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(self.members[0].logits(features), self.ceiling))

    def to_onnx(self, graph: Graph, features: str) -> str:
        return graph("Exp", graph("Min", self.members[0].to_onnx(graph, features), self.ceiling))


@dataclass
class Mixture(_Holder):
    """The members' probabilities, or with no `classes` their numbers, summed under `weights`.

    `factor` and `bias` calibrate the scores. A number never goes below the `floor`, and its 90%
    interval reaches to each side by `half_width`, times the row's scale under the `spread`.
    """

    kind: ClassVar[str] = "mixture"
    weights: np.ndarray
    factor: float = 1.0
    bias: np.ndarray | float = 0.0
    half_width: float = 0.0
    floor: float = -np.inf
    spread: np.ndarray = field(default_factory=EVEN.array)

    def __post_init__(self) -> None:
        numbers = (np.asarray(one).item() for one in (self.factor, self.half_width, self.floor))
        self.factor, self.half_width, self.floor = numbers  # a file holds each as an array

    @property
    def outcome(self) -> Outcome:
        return CLASSES if self.classes else NUMBERS

    def logits(self, features: np.ndarray) -> np.ndarray:
        scores = [member.logits(features) for member in self.members]
        return self.factor * mixed(scores, self.weights) + self.bias

    def values(self, features: np.ndarray) -> np.ndarray:
        return np.maximum(self.logits(features)[:, 0], self.floor)

    def intervals(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return a 90% (low, high) for each row, given its predicted value."""
        widths = self.half_width * Spread.from_array(self.spread).scales(features, values)
        return np.maximum(np.c_[values - widths, values + widths], self.floor)

    def intervals_to_onnx(self, graph: Graph, features: str, values: str) -> str:
        scales = Spread.from_array(self.spread).to_onnx(graph, features, values)
        reaches = graph("Mul", scales, [-self.half_width, self.half_width])
        return graph("Max", graph("Add", values, reaches), self.floor)

    def slopes(self, features: np.ndarray) -> np.ndarray:
        """A member that is not linear has none, so where no member is, a line is fitted."""
        found = [member.slopes(features) for member in self.members]
        linear = [place for place, one in enumerate(found) if one is not None and one.any()]
        if not linear:
            centred = features - features.mean(0)
            return np.linalg.lstsq(centred, self.logits(features))[0].T
        return self.factor * np.average(
            [found[n] for n in linear], 0, self.weights[linear] + LEAST_CHANCE
        )

    def to_onnx(self, graph: Graph, features: str) -> str:
        parts = [member.to_onnx(graph, features) for member in self.members]
        if self.classes:
            parts = [graph("Softmax", part) for part in parts]
        pairs = zip(parts, self.weights, strict=True)
        total = graph("Sum", *(graph("Mul", part, weight) for part, weight in pairs))
        if self.classes:
            total = graph("Log", graph("Add", total, LEAST_CHANCE))
        return graph("Add", graph("Mul", total, self.factor), self.bias)
