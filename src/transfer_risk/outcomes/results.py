"""The typed results of a model on new examples."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Predictions:
    """For each example: its path within the folder (or its row), its label and the probabilities.

    A label is None where the model abstained. `texts` is set for text.
    """

    paths: list[str]
    labels: list[str | None]
    classes: tuple[str, ...]
    probabilities: np.ndarray
    skipped: int = 0
    texts: list[str] | None = None


@dataclass(frozen=True)
class Mistake:
    """An example, its label, and what a model took it for with what probability."""

    name: str
    label: str
    predicted: str
    probability: float
    text: str | None = None


@dataclass(frozen=True)
class ClassFigures:
    """A class's number of test examples. A figure is None where nothing was there to count."""

    examples: int
    recall: float | None
    precision: float | None


@dataclass(frozen=True)
class Difference:
    """The first model's accuracy less that of another, by McNemar's exact test at the 5% level."""

    other_accuracy: float
    difference: float
    interval: tuple[float, float]
    p_value: float
    beyond_noise: bool


@dataclass(frozen=True)
class Evaluation:
    """A model's measured accuracy, with Wilson's 90% interval.

    `confusions` are (label, predicted, count), the commonest first, and `mistakes` are those that
    the model was surest of. `trained_on` counts the test examples that the model learnt from.
    """

    accuracy: float
    interval: tuple[float, float]
    balanced_accuracy: float
    calibration_error: float
    examples: int
    by_class: dict[str, ClassFigures]
    confusions: list[tuple[str, str, int]]
    mistakes: list[Mistake]
    trained_on: int = 0
    comparison: Difference | None = None
    skipped: int = 0
    warnings: list[str] = field(default_factory=list)
