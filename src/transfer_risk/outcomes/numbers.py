"""A number as the outcome: values with intervals, and their error."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Protocol

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.data.cells import label_values
from transfer_risk.outcomes.classes import Z_90
from transfer_risk.outcomes.decision import LIKELIEST, Decision
from transfer_risk.outcomes.outcome import Marks, Outcome, Predictor
from transfer_risk.outcomes.results import Difference, Evaluation, Predictions


class Regressor(Predictor, Protocol):
    floor: float  # below which no prediction goes

    def values(self, features: np.ndarray) -> np.ndarray: ...

    def intervals(self, features: np.ndarray, values: np.ndarray) -> np.ndarray: ...

    def intervals_to_onnx(self, graph: Graph, features: str, values: str) -> str: ...


def error_interval(squares: np.ndarray, kurtosis: float = 0.0) -> tuple[float, float]:
    """Return a 90% interval for the root of the mean of these squared errors."""
    mean = float(squares.mean())
    kurtosis = max(3.0, kurtosis, float(np.mean(squares**2)) / (mean**2 or 1))
    half = Z_90 * ((kurtosis - 1) / (4 * len(squares))) ** 0.5
    return mean**0.5 * float(np.exp(-half)), mean**0.5 * float(np.exp(half))


class Numbers(Outcome):
    """Every labelled example has the class 0, and `label_values` gives its number."""

    name = "number"

    def encode(
        self, labels: Sequence[str | None], class_map: Mapping[str, str]
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        known = ~np.isnan(label_values(labels))
        return known - 1, ("number",) * bool(known.any())

    def names(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        return ()

    def truths(self, targets: np.ndarray, classes: int) -> np.ndarray:
        return targets[:, None]

    def require_labels(self, name: str, classes: tuple[str, ...]) -> None:
        if not classes:
            raise InputError(f"{name} has no labels. Label a few examples, or add a source.")

    def outputs(self, head: Regressor, features: np.ndarray) -> np.ndarray:
        return head.values(features)

    def export(
        self, graph: Graph, scores: str, head: Regressor, decision: Decision = LIKELIEST
    ) -> None:
        scores = graph("Max", scores, head.floor)
        graph.output("values", graph("Squeeze", scores, [1]), np.float32)
        intervals = head.intervals_to_onnx(graph, graph.features, scores)
        graph.output("intervals", intervals, np.float32, 2)

    def predict(
        self,
        head: Regressor,
        features: np.ndarray,
        names: list[str],
        abstain: float | None,
        decision: Decision = LIKELIEST,
    ) -> Predictions:
        if abstain is not None:
            raise InputError("A model of numbers has no probability to abstain on. Leave it out.")
        values = head.values(features)
        intervals = head.intervals(features, values)
        labels: list[str | None] = [f"{value:.8g}" for value in values]
        nothing = np.empty((len(values), 0))
        return Predictions(names, labels, (), nothing, values=values, intervals=intervals)

    def mark(
        self,
        head: Regressor,
        features: np.ndarray,
        labels: Sequence[str | None],
        class_map: Mapping[str, str],
        name: str,
        decision: Decision = LIKELIEST,
    ) -> Marks:
        """A confidence is 1 where the interval holds the label."""
        truths, values = label_values(labels), head.values(features)
        low, high = head.intervals(features, values).T
        held = (low <= truths) & (truths <= high)
        return Marks(truths, values, 1.0 * held, (truths - values) ** 2)

    def evaluate(self, marks: Marks, positive: str | None = None) -> Evaluation:
        variance = float(marks.labels.var())
        return Evaluation(
            accuracy=None,
            interval=error_interval(marks.losses),
            balanced_accuracy=None,
            calibration_error=None,
            examples=len(marks.losses),
            by_class={},
            confusions=[],
            mistakes=[],
            error=float(marks.losses.mean() ** 0.5),
            mean_absolute_error=float(np.sqrt(marks.losses).mean()),
            r_squared=float(1 - marks.losses.mean() / variance) if variance else None,
            baseline=variance**0.5,
            coverage=float(marks.confidences.mean()),
        )

    def compare(self, first: Marks, second: Marks) -> Difference:
        """A paired test on the squared errors."""
        ours, theirs = (float(marks.losses.mean() ** 0.5) for marks in (first, second))
        gaps = (first.losses - second.losses) / (ours + theirs or 1)
        noise = float(gaps.std() / max(len(gaps) - 1, 1) ** 0.5)
        gap = ours - theirs
        p = 2 * NormalDist().cdf(-abs(gap) / noise) if noise else 1.0
        return Difference(
            None,
            gap,
            (gap - Z_90 * noise, gap + Z_90 * noise),
            p,
            p < 0.05,
            theirs,
            "error",
            theirs,
        )


NUMBERS = Numbers()
