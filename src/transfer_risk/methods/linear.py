"""What a classifier is, and the linear one that the closed form gives."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from transfer_risk.jobs.parallel import batches


class Classifier(Protocol):
    """What every method's result can do. Features are all encoders' side by side."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def width(self) -> int: ...

    def logits(self, features: np.ndarray) -> np.ndarray: ...

    def probabilities(self, features: np.ndarray) -> np.ndarray: ...

    def arrays(self) -> dict[str, np.ndarray]: ...

    def scaled(self, factor: float) -> "Classifier":
        """Return the classifier whose logits are `factor` times these."""

    def slopes(self, features: np.ndarray) -> np.ndarray:
        """Return the (K, d) mean gradient of the logits over these features."""


def softmax(logits: np.ndarray) -> np.ndarray:
    """SciPy's takes a third of a second to import."""
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@dataclass(frozen=True)
class Linear:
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
        return np.concatenate([np.empty((0, len(self.classes))), *parts]) + self.bias

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(self.logits(features))

    def scaled(self, factor: float) -> Self:
        return replace(self, weight=factor * self.weight, bias=factor * self.bias)

    def slopes(self, features: np.ndarray) -> np.ndarray:
        return self.weight

    def arrays(self) -> dict[str, np.ndarray]:
        return {"centre": self.centre, "weight": self.weight, "bias": self.bias}
