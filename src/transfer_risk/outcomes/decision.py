"""From probabilities to labels. This step never changes a probability, and needs no fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from transfer_risk.core.graph import Graph
from transfer_risk.data.classes import class_keys, encode_labels, place_of_class, positions


@dataclass(frozen=True)
class Decision:
    """`costs` say what missing a class costs, where any other mistake costs 1.

    The label is the one with the least expected cost. With a `threshold` instead, it is `positive`
    from that probability up. With neither, it is the likeliest class.
    """

    costs: dict[str, float] = field(default_factory=dict)
    positive: str | None = None
    threshold: float | None = None

    @classmethod
    def of(cls, classes: Sequence[str], costs: Mapping[str, float], positive: str | None) -> Self:
        """Take what a user named, in the classes' own spelling."""
        own = {classes[place_of_class(k, classes, "--cost")]: float(v) for k, v in costs.items()}
        return cls(own, None if positive is None else classes[place_of_class(positive, classes)])

    @property
    def focus(self) -> str | None:
        """The class that was named, or else the dearest to miss."""
        dearest = max(self.costs, key=self.costs.__getitem__, default=None)
        return dearest if self.positive is None else self.positive

    def renamed(self, classes: Sequence[str], class_map: Mapping[str, str]) -> Self:
        places, names = encode_labels(classes, class_map)
        new = {old: names[place] for old, place in zip(classes, places, strict=True)}
        costs = {new.get(name, name): cost for name, cost in self.costs.items()}
        return replace(self, costs=costs, positive=new.get(self.positive or "", self.positive))

    def stakes(self, names: Sequence[str]) -> np.ndarray:
        """Return the cost of missing each of these."""
        costs = dict(zip(class_keys(self.costs), self.costs.values(), strict=True))
        return np.array([costs.get(key, 1.0) for key in class_keys(names)])

    def _is_positive(self, classes: Sequence[str]) -> np.ndarray:
        return positions(classes, [self.positive or ""]) == 0

    def choose(self, probabilities: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """Return the place of each row's label. It saves the most cost if it is right."""
        if self.threshold is None:
            return (probabilities * self.stakes(classes)).argmax(1)
        verdicts = np.where(probabilities >= self.threshold, 2, -1)
        return np.where(self._is_positive(classes), verdicts, probabilities).argmax(1)

    def to_onnx(self, graph: Graph, probabilities: str, classes: Sequence[str]) -> str:
        if self.threshold is None:
            scores = graph("Mul", probabilities, self.stakes(classes))
        else:
            verdicts = graph("Where", graph("Less", probabilities, self.threshold), -1.0, 2.0)
            scores = graph("Where", self._is_positive(classes), verdicts, probabilities)
        return graph("ArgMax", scores, axis=1, keepdims=0)


LIKELIEST = Decision()
