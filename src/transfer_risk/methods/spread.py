"""How large an error to expect of each row, as a multiple of the usual one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from transfer_risk.core.graph import Graph

_LEAST_ROWS = 30
_SMALL = 0.05  # of the typical size, below which an error counts as about that
_VALUE_RIDGE = 2.0  # rows, that the belief in one width for all is worth
_COLUMN_RIDGE = 100.0  # and more for a column, since most have no part in the noise


@dataclass(frozen=True)
class Spread:
    """The scale's logarithm is linear in the features and in asinh(prediction / `unit`).

    So it can grow as a power of the prediction. `slopes` has the prediction's last, and is empty
    for one width. It stays between the `low` and the `high` that the labels had.
    """

    slopes: np.ndarray
    unit: float = 1.0
    level: float = 0.0
    low: float = 0.0
    high: float = 0.0

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        return cls(array[4:], *array[:4].tolist())

    def array(self) -> np.ndarray:
        return np.r_[self.unit, self.level, self.low, self.high, self.slopes]

    def _logs(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        own = self.slopes[-1] * np.arcsinh(values / self.unit) + self.level
        return own + features[:, : len(self.slopes) - 1] @ self.slopes[:-1]

    def scales(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        if not len(self.slopes):
            return np.ones(len(values))
        return np.exp(self._logs(features, values).clip(self.low, self.high))

    def to_onnx(self, graph: Graph, features: str, values: str) -> str | float:
        if not len(self.slopes):
            return 1.0
        own = graph("Mul", graph("Asinh", graph("Div", values, self.unit)), self.slopes[-1])
        logs = graph("Add", own, self.level)
        if len(self.slopes) > 1:
            columns = graph("Gather", features, np.arange(len(self.slopes) - 1), axis=1)
            logs = graph("Add", logs, graph("MatMul", columns, self.slopes[:-1, None]))
        return graph("Exp", graph("Clip", logs, self.low, self.high))


EVEN = Spread(np.empty(0))


def _fit(columns: np.ndarray, values: np.ndarray, logs: np.ndarray, worth: np.ndarray) -> Spread:
    unit = float(np.median(np.abs(values))) or 1.0
    points = np.c_[columns, np.arcsinh(values / unit)]
    centre = np.average(points, 0, worth)
    ridges = np.r_[np.full(columns.shape[1], _COLUMN_RIDGE), _VALUE_RIDGE]
    weighted = (points - centre).T * worth
    # A rare category keeps its small size, so that a few rows cannot give it a width of its own.
    sizes = np.r_[columns.var(0).clip(1 / 4), points[:, -1].var() or 1]
    slopes = np.linalg.solve(
        weighted @ (points - centre) + np.diag(ridges * sizes), weighted @ logs
    )
    fitted = (points - centre) @ slopes
    return Spread(slopes, unit, -float(centre @ slopes), float(fitted.min()), float(fitted.max()))


def fit_spread(
    columns: np.ndarray,
    values: np.ndarray,
    residuals: np.ndarray,
    worth: np.ndarray,
    parts: Sequence[np.ndarray],
) -> tuple[Spread, np.ndarray]:
    """Return the plainest spread that the held-out residuals bear out, and each row's scale.

    A row's own scale comes from the other `parts`, so that its residual has no say in it.
    """
    best, best_logs = EVEN, np.zeros(len(values))
    if worth.sum() < _LEAST_ROWS or len(parts) < 2 or not residuals.any():
        return best, np.exp(best_logs)
    logs = np.log(np.abs(residuals) + _SMALL * (np.median(np.abs(residuals)) or residuals.std()))
    logs -= np.average(logs, weights=worth)
    for some in [columns[:, :0], columns][: 1 + bool(columns.shape[1])]:
        unseen = np.zeros(len(values))
        for part in parts:
            rest = np.setdiff1d(np.arange(len(values)), part)
            theirs = _fit(some[rest], values[rest], logs[rest], worth[rest])
            unseen[part] = np.log(theirs.scales(some[part], values[part]))
        gains = worth * ((logs - best_logs) ** 2 - (logs - unseen) ** 2)
        if gains.sum() > np.linalg.norm(gains - gains.mean()):
            best, best_logs = _fit(some, values, logs, worth), unseen
    return best, np.exp(best_logs)
