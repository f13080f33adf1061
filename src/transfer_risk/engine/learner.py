"""The one interface that every method offers the engine."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from transfer_risk.methods.model import Model


@dataclass(frozen=True)
class Fitted:
    """A method's result on the sample, with all labels. The weights go by name, and `known`
    marks the classes that a source can predict without any label. `rehearsal` is the accuracy
    that the sources suggest, where the target has no labels. `pool_counts` are the unlabelled rows
    that the class means put in each class, since the other learners lean towards even shares."""

    logits: np.ndarray
    shares: np.ndarray
    neighbours: np.ndarray
    source_weights: dict[str, float]
    encoder_weights: dict[str, float]
    known: np.ndarray = field(repr=False)
    rehearsal: float | None = None
    pool_counts: np.ndarray | None = None


class Learner(Protocol):
    fitted: Fitted

    def logits_with(self, labels: np.ndarray) -> np.ndarray:
        """Return the sample's logits after a fit on these labels, in which -1 is none."""

    def model(self) -> tuple[Model, dict[str, Any]]:
        """Return the model from all labels, and facts about its training."""
