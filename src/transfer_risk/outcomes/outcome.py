"""All that depends on what is predicted. `registry.py` lists the outcomes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from transfer_risk.core.graph import Graph
from transfer_risk.outcomes.decision import LIKELIEST, Decision
from transfer_risk.outcomes.results import Difference, Evaluation, Predictions


class Predictor(Protocol):
    """What every method's result can do. Features are all encoders' side by side."""

    classes: tuple[str, ...]

    @property
    def width(self) -> int: ...

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Return a score for each class, or one column of numbers."""

    def arrays(self) -> dict[str, np.ndarray]: ...

    def kinds(self) -> list[Any]:
        """Return its kind, and then a list like this one for each predictor inside it."""

    def to_onnx(self, graph: Graph, features: str) -> str:
        """Add the steps from features to scores, and return the name of the scores."""


@dataclass(frozen=True)
class Marks:
    """A model's answers beside the right ones. A loss of 0 is a right answer."""

    labels: np.ndarray
    predicted: np.ndarray
    confidences: np.ndarray
    losses: np.ndarray
    chances: dict[str, np.ndarray] = field(default_factory=dict)  # of each class
    warnings: Sequence[str] = ()

    def take(self, rows: np.ndarray) -> "Marks":
        fields = (self.labels, self.predicted, self.confidences, self.losses)
        labels, predicted, confidences, losses = (one[rows] for one in fields)
        chances = {name: one[rows] for name, one in self.chances.items()}
        return Marks(labels, predicted, confidences, losses, chances)

    def worst(self, count: int) -> np.ndarray:
        """Return the places of the largest losses, and among equal ones, of the surest.

        The classes take turns, with the worst first, so that each of them is seen.
        """
        order = np.lexsort((-self.confidences, -self.losses))
        order = order[self.losses[order] > 0]
        if self.labels.dtype.kind == "f":
            return order[:count]
        classes = np.unique(self.labels, return_inverse=True)[1]
        rates = np.bincount(classes, self.losses) / np.bincount(classes)
        order = order[np.argsort(classes[order], kind="stable")]
        turns = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
        shown = order[np.lexsort((-rates[classes[order]], turns))][:count]
        return shown[np.lexsort((classes[shown], -rates[classes[shown]]))]


class Outcome(ABC):
    name: str

    @abstractmethod
    def encode(
        self, labels: Sequence[str | None], class_map: Mapping[str, str]
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        """Return each example's class number, which is -1 for no label, and the classes."""

    def names(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        """Return the classes that a user knows of."""
        return classes

    @abstractmethod
    def truths(self, targets: np.ndarray, classes: int) -> np.ndarray:
        """Return the perfect answer for each class number or amount, shaped (n, K)."""

    @abstractmethod
    def require_labels(self, name: str, classes: tuple[str, ...]) -> None:
        """Refuse a set that has too little to learn from."""

    @abstractmethod
    def outputs(self, head: Any, features: np.ndarray) -> np.ndarray:
        """Return what the first output of the exported model holds."""

    @abstractmethod
    def export(self, graph: Graph, scores: str, head: Any, decision: Decision = LIKELIEST) -> None:
        """Give the graph its outputs."""

    @abstractmethod
    def predict(
        self,
        head: Any,
        features: np.ndarray,
        names: list[str],
        abstain: float | None,
        decision: Decision = LIKELIEST,
    ) -> Predictions:
        """Return the answer for each row of features."""

    @abstractmethod
    def mark(
        self,
        head: Any,
        features: np.ndarray,
        labels: Sequence[str | None],
        class_map: Mapping[str, str],
        name: str,
        decision: Decision = LIKELIEST,
    ) -> Marks:
        """Compare the model with the labels of the test set that is called `name`."""

    @abstractmethod
    def evaluate(self, marks: Marks, positive: str | None = None) -> Evaluation:
        """Return the measured figures."""

    @abstractmethod
    def compare(self, first: Marks, second: Marks) -> Difference:
        """Say whether two models differ on one test set by more than noise."""
