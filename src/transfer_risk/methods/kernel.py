"""Kernel ridge regression, as a Gaussian process that is conditioned on the sources first.

The sources are solved once. Any labelling of the target then costs only a small solve.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from transfer_risk.core.arrays import batches, unit_rows
from transfer_risk.core.graph import Graph
from transfer_risk.core.jobs import one_blas_thread
from transfer_risk.outcomes.classes import Classifier

LEAST_MEMBERS = 4
_JITTER = 1e-4  # keeps the coefficients small enough for float32


def neighbourhoods(points: np.ndarray) -> list[np.ndarray]:
    """Halve the rows across their longest direction, until a further half would be too small."""
    waiting, found = [np.arange(len(points))] * bool(len(points)), []
    while waiting:
        rows = waiting.pop()
        if len(rows) < 2 * LEAST_MEMBERS:
            found.append(rows)
            continue
        centred = points[rows] - points[rows].mean(0)
        scores = centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()]
        for _ in range(2):  # steps of the power method
            scores = centred @ (scores / (np.abs(scores).max() or 1) @ centred)
        half = len(rows) // (2 * LEAST_MEMBERS) * LEAST_MEMBERS
        waiting += np.split(rows[np.argsort(scores, kind="stable")], [half])
    return found


def distinct_rows(points: np.ndarray) -> np.ndarray:
    """Return one row of each kind, since a mean of copies would be that very row."""
    return np.array(sorted({row.tobytes(): n for n, row in enumerate(points)}.values()), int)


def centres(points: np.ndarray) -> np.ndarray:
    """Return the mean of each neighbourhood of distinct rows, or nothing if they are too few."""
    points = points[distinct_rows(points)]
    if len(points) < LEAST_MEMBERS:
        return points[:0]
    return np.array([points[rows].mean(0) for rows in neighbourhoods(points)])


def similarities(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return exp(-|x - z|² / 2) for each pair of rows."""
    exponents = first @ second.T
    exponents -= 0.5 * np.einsum("ij,ij->i", first, first)[:, None]
    exponents -= 0.5 * np.einsum("ij,ij->i", second, second)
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
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["origin"], arrays["gain"], bool(arrays["unit"][0]))


def _linear_terms(points: np.ndarray) -> np.ndarray:
    """Return the features whose products are the first two terms of the kernel's series."""
    envelope = np.exp(-0.5 * np.einsum("ij,ij->i", points, points))[:, None]
    return envelope * np.c_[np.ones(len(points)), points]


@dataclass
class Kernel(Classifier):
    """The scores are `similarities(scaler(features), landmarks) @ coefficients + bias`.

    To those, `trend` adds a weight for each of the kernel's linear terms.
    """

    classes: tuple[str, ...]
    scaler: Scaler
    landmarks: np.ndarray
    coefficients: np.ndarray
    bias: np.ndarray
    trend: np.ndarray

    @property
    def width(self) -> int:
        return self.landmarks.shape[1]

    def logits(self, features: np.ndarray) -> np.ndarray:
        # In float32, the last digits of a product depend on the size of the batch.
        landmarks = self.landmarks.astype(np.float64)
        parts = [np.empty((0, len(self.bias)))]
        for rows in batches(len(features), 2048):
            points = self.scaler(features[rows], np.float64)
            curved = similarities(points, landmarks) @ self.coefficients
            parts.append(curved + _linear_terms(points) @ self.trend)
        return np.concatenate(parts) + self.bias

    def scaled(self, factor: float) -> Self:
        parts = {name: factor * getattr(self, name) for name in ("coefficients", "bias", "trend")}
        return replace(self, **parts)

    def arrays(self) -> dict[str, np.ndarray]:
        names = "landmarks", "coefficients", "bias", "trend"
        return {name: getattr(self, name) for name in names} | self.scaler.arrays()

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], classes: tuple[str, ...]) -> Self:
        scaler, bias = Scaler.from_arrays(arrays), arrays["bias"]
        trend = arrays.get("trend", np.zeros((1 + len(scaler.centre), len(bias))))  # version 3
        return cls(classes, scaler, arrays["landmarks"], arrays["coefficients"], bias, trend)

    def to_onnx(self, graph: Graph, features: str) -> str:
        rows = graph("Mul", graph("Sub", features, self.scaler.centre), self.scaler.gain)
        if self.scaler.unit:
            rows = graph("Div", rows, graph("Add", graph("ReduceL2", rows, [1]), 1e-12))
        landmarks = self.landmarks.astype(np.float32)
        products = graph.affine(rows, landmarks, -0.5 * (landmarks**2).sum(1))
        halves = graph("Mul", graph("ReduceSumSquare", rows, [1]), -0.5)
        near = graph("Exp", graph("Add", products, halves))
        trend = graph.affine(rows, self.trend[1:].T, self.trend[0])
        curved = graph.affine(near, self.coefficients.T, self.bias)
        return graph("Add", curved, graph("Mul", trend, graph("Exp", halves)))


def on_centres(
    scaler: Scaler,
    points: np.ndarray,
    duals: np.ndarray,
    bias: np.ndarray,
    classes: tuple[str, ...],
) -> Kernel:
    """Return nearly the function that `duals` give on `points`, with none of them stored.

    Its linear terms are kept exactly, and the rest is projected onto centres of several points.
    """
    points = points.astype(np.float64)
    landmarks = centres(points).astype(np.float32)
    landmarks = landmarks if len(landmarks) else np.zeros((1, points.shape[1]), np.float32)
    kept = landmarks.astype(np.float64)
    ours, theirs = _linear_terms(kept), _linear_terms(points).T @ duals
    gram = similarities(kept, kept) - ours @ ours.T
    wanted = similarities(kept, points) @ duals - ours @ theirs
    coefficients = np.linalg.solve(gram + _JITTER * np.eye(len(kept)), wanted)
    return Kernel(classes, scaler, landmarks, coefficients, bias, theirs - ours.T @ coefficients)


class KernelRidge:
    """A ridge on the sources' `points`, that the target's `sample` then corrects.

    Two target rows are `kinship` times as alike as a target row and a source row would be.
    """

    def __init__(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        ridges: np.ndarray,
        sample: np.ndarray,
        kinship: float = 1.0,
    ) -> None:
        from scipy.linalg import cholesky  # predicting does without its slow import

        self.points = points
        self.sample = sample
        self._kinship = kinship
        gram = similarities(points, points)
        gram[np.diag_indices(len(gram))] += ridges
        sides = np.hstack([targets, similarities(points, sample)], dtype=np.float32)
        with one_blas_thread():
            self._root = cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
        solved = self._divide(sides)
        self._whitened, self._links = np.split(solved, [targets.shape[1]], 1)
        self.prior = self._links.T @ self._whitened

    def _divide(self, sides: np.ndarray, transposed: bool = False) -> np.ndarray:
        from scipy.linalg import solve_triangular

        with one_blas_thread():
            return solve_triangular(self._root, sides, int(transposed), True, check_finite=False)

    def _covariance(self, rows: np.ndarray) -> np.ndarray:
        own = self._kinship * similarities(self.sample, self.sample[rows])
        return own - self._links.T @ self._links[:, rows]

    def solver(self, rows: np.ndarray) -> "Solver":
        """Prepare for labels on any of these rows of the sample."""
        return Solver(self.prior, rows, self._covariance(rows))

    def expansion(self, rows: np.ndarray, duals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the landmarks and the coefficients of a solution on these rows."""
        rest = self._whitened - self._links[:, rows] @ duals
        theirs = self._divide(rest, transposed=True)
        landmarks = np.vstack([self.points, self.sample[rows]], dtype=np.float32)
        return landmarks, np.vstack([theirs, self._kinship * duals], dtype=np.float32)


@dataclass(frozen=True)
class Solver:
    """`covariance` is that of the whole sample with its `rows`, once the sources are known."""

    prior: np.ndarray
    rows: np.ndarray
    covariance: np.ndarray

    def solve(self, targets: np.ndarray, ridges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sample's scores, each without that row's own target, and the duals."""
        inverse = np.linalg.inv(self.covariance[self.rows] + np.diag(ridges.astype(np.float32)))
        duals = inverse @ (targets - self.prior[self.rows]).astype(np.float32)
        scores = self.prior + self.covariance @ duals
        scores[self.rows] = targets - duals / inverse.diagonal()[:, None]
        return scores, duals
