"""Kernel ridge regression, and its stored form, which holds no one's row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from transfer_risk.core.arrays import TINY, batches, unit_rows
from transfer_risk.core.graph import Graph
from transfer_risk.core.jobs import one_blas_thread
from transfer_risk.data.units import unit_mean
from transfer_risk.methods.neighbourhoods import neighbourhoods
from transfer_risk.outcomes.classes import Classifier

_JITTER = 1e-4  # keeps the coefficients small enough for float32


def _half_squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows) / 2


def similarities(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return exp(-|x - z|² / 2) for each pair of rows."""
    exponents = first @ second.T
    exponents -= _half_squares(first)[:, None]
    exponents -= _half_squares(second)
    return np.exp(exponents, out=exponents)


@dataclass(frozen=True)
class Scaler:
    """Centres and scales features. With `unit`, each row then gets the length 1."""

    centre: np.ndarray
    gain: np.ndarray
    unit: bool

    def __call__(self, features: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        rows = ((features - self.centre.astype(dtype)) * self.gain.astype(dtype)).astype(dtype)
        return unit_rows(rows) if self.unit else rows

    def arrays(self) -> dict[str, np.ndarray]:
        return {"origin": self.centre, "gain": self.gain, "unit": np.array([self.unit])}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(arrays["origin"], arrays["gain"], bool(arrays["unit"][0]))


def _linear_terms(points: np.ndarray) -> np.ndarray:
    """Return the features whose products are the first two terms of the kernel's series."""
    envelope = np.exp(-_half_squares(points))[:, None]
    return envelope * np.c_[np.ones(len(points)), points]


@dataclass
class Kernel(Classifier):
    """The scores are `similarities(scaler(features), landmarks) @ coefficients + bias`.

    To those, `trend` adds a weight for each of the kernel's linear terms.
    """

    kind: ClassVar[str] = "kernel"
    classes: tuple[str, ...]
    scaler: Scaler
    landmarks: np.ndarray
    coefficients: np.ndarray
    bias: np.ndarray
    trend: np.ndarray

    def __post_init__(self) -> None:
        # A file holds them in this order, and another would change the last digit of a product.
        self.coefficients, self.trend = map(np.ascontiguousarray, (self.coefficients, self.trend))

    @classmethod
    def on_rows(
        cls,
        classes: tuple[str, ...],
        scaler: Scaler,
        points: np.ndarray,
        duals: np.ndarray,
        bias: np.ndarray,
    ) -> Self:
        return cls(classes, scaler, points, duals, bias, np.zeros((1 + points.shape[1], len(bias))))

    @property
    def width(self) -> int:
        return self.landmarks.shape[1]

    def logits(self, features: np.ndarray) -> np.ndarray:
        # In float32, the last digits of a product depend on the size of the batch.
        landmarks = self.landmarks.astype(np.float64)
        parts = [np.empty((0, len(self.bias)))]
        for rows in batches(len(features)):
            points = self.scaler(features[rows], np.float64)
            curved = similarities(points, landmarks) @ self.coefficients
            parts.append(curved + _linear_terms(points) @ self.trend)
        return np.concatenate(parts) + self.bias

    def arrays(self) -> dict[str, np.ndarray]:
        names = "landmarks", "coefficients", "bias", "trend"
        return {name: getattr(self, name) for name in names} | self.scaler.arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: tuple[str, ...]) -> Self:
        scaler, bias = Scaler.from_arrays(arrays), arrays["bias"]
        trend = arrays.get("trend", np.zeros((1 + len(scaler.centre), len(bias))))  # version 3
        return cls(classes, scaler, arrays["landmarks"], arrays["coefficients"], bias, trend)

    def to_onnx(self, graph: Graph, features: str) -> str:
        rows = graph("Mul", graph("Sub", features, self.scaler.centre), self.scaler.gain)
        if self.scaler.unit:
            rows = graph("Div", rows, graph("Add", graph("ReduceL2", rows, [1]), TINY))
        landmarks = self.landmarks.astype(np.float32)
        products = graph.affine(rows, landmarks, -_half_squares(landmarks))
        halves = graph("Mul", graph("ReduceSumSquare", rows, [1]), -0.5)
        near = graph("Exp", graph("Add", products, halves))
        trend = graph.affine(rows, self.trend[1:].T, self.trend[0])
        curved = graph.affine(near, self.coefficients.T, self.bias)
        return graph("Add", curved, graph("Mul", trend, graph("Exp", halves)))


def on_centres(kernel: Kernel, units: np.ndarray) -> Kernel:
    """Return nearly the function that a kernel on rows gives, with none of them stored.

    Its linear terms are kept exactly, and the rest is projected onto centres of several `units`.
    """
    points, duals = kernel.landmarks.astype(np.float64), kernel.coefficients
    centres = [unit_mean(points[rows], units[rows]) for rows in neighbourhoods(points, units)]
    landmarks = np.array(centres or [np.zeros(points.shape[1])], np.float32)
    kept = landmarks.astype(np.float64)
    ours, theirs = _linear_terms(kept), _linear_terms(points).T @ duals
    gram = similarities(kept, kept) - ours @ ours.T
    wanted = similarities(kept, points) @ duals - ours @ theirs
    coefficients = np.linalg.solve(gram + _JITTER * np.eye(len(kept)), wanted)
    trend = theirs - ours.T @ coefficients
    return Kernel(kernel.classes, kernel.scaler, landmarks, coefficients, kernel.bias, trend)


def solve_ridge(
    gram: np.ndarray, ridges: np.ndarray, targets: np.ndarray, last: slice
) -> tuple[np.ndarray, np.ndarray]:
    """Return the duals, and the scores of the `last` rows, each without its own target.

    The gram matrix is overwritten.
    """
    from scipy.linalg import cho_solve, cholesky, lapack  # predicting does without its slow import

    gram[np.diag_indices(len(gram))] += ridges
    with one_blas_thread():
        root = cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        duals = cho_solve((root, True), targets.astype(root.dtype), check_finite=False)
        # The last block of the inverse depends on the last block of the root alone.
        inverse = lapack.strtri(root[last, last], lower=True)[0]
    return duals, targets[last] - duals[last] / np.sum(inverse**2, 0)[:, None]
