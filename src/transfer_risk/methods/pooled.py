"""The plain rivals, which learn from the target's and the sources' rows in one pool."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from transfer_risk.core.jobs import one_blas_thread
from transfer_risk.methods.forest import Forest, boosted_forest
from transfer_risk.methods.kernel import Scaler
from transfer_risk.methods.predictors import Linear
from transfer_risk.outcomes.classes import softmax

MOST_BOOSTED_CLASSES = 30  # since each class takes trees of its own
_MOST_DIRECTIONS = 256  # of a wide embedding
_MANY_LABELS = 1000  # from which the trees may be larger, as with ten times as many source rows
_RIDGES = np.geomspace(1e-3, 100, 11)


@dataclass(frozen=True)
class Pool:
    """Labelled rows of every domain. `domains` numbers them, and the target is 0.

    `targets` are class numbers, or with no `classes`, the numbers to predict. A linear model
    is fitted in the `basis`, if there is one. `repeats` related rows are worth one independent row.
    """

    features: np.ndarray
    targets: np.ndarray
    domains: np.ndarray
    classes: tuple[str, ...]
    scaler: Scaler
    is_table: bool
    basis: np.ndarray | None = None
    repeats: float = 1.0

    @cached_property
    def points(self) -> np.ndarray:
        """What a linear model sees: the features, a mark for each source, and a constant."""
        points = self.scaler(self.features)
        points = points if self.basis is None else points @ self.basis
        marks = self.domains[:, None] == np.arange(1, self.domains.max() + 1)
        return np.hstack([points, marks, np.full((len(points), 1), 3)], dtype=np.float32)

    def without_levels(self) -> Self:
        """Return the pool in which a linear model cannot tell the domains apart."""
        return replace(self, domains=np.zeros_like(self.domains))

    def linear(self, weights: np.ndarray) -> Linear:
        """Return the model of the target, given a row of weights for each column of `points`."""
        width = self.features.shape[1] if self.basis is None else self.basis.shape[1]
        slopes = weights[:width] if self.basis is None else self.basis @ weights[:width]
        weight = (slopes.T * self.scaler.gain).astype(np.float64)
        return Linear(self.classes, self.scaler.centre, weight, 3 * weights[-1].astype(np.float64))

    def row_weights(self, kept: np.ndarray, evening: float) -> np.ndarray:
        """`kept` weighs each row. At an `evening` of 1, the target weighs as all sources do."""
        ours = self.domains == 0
        factor = max(1, np.sum(~ours) / max(kept[ours].sum(), 1)) ** evening
        return (kept * np.where(ours, factor, 1)).astype(np.float32)


def _basis(features: np.ndarray, scaler: Scaler) -> np.ndarray:
    """Return the leading directions of a wide embedding, in which a fit is quick."""
    some = scaler(features[:: 1 + len(features) // 2000])
    count = min(len(some), _MOST_DIRECTIONS)  # so few rows span no more than that
    start = np.random.default_rng(0).normal(size=(some.shape[1], count))
    return np.linalg.qr(some.T @ (some @ start.astype(np.float32)))[0]


def pool_of(
    parts: Sequence[tuple[np.ndarray, np.ndarray]],
    classes: tuple[str, ...],
    scaler: Scaler,
    is_table: bool,
) -> Pool:
    """`parts` are (features, targets), with the target's first."""
    features, targets = (np.concatenate(side) for side in zip(*parts, strict=True))
    domains = np.repeat(np.arange(len(parts)), [len(part) for part, _ in parts])
    is_wide = not is_table and features.shape[1] > 2 * _MOST_DIRECTIONS
    basis = _basis(features, scaler) if is_wide else None
    return Pool(features, targets, domains, classes, scaler, is_table, basis)


def logistic(pool: Pool, row_weights: np.ndarray, penalty: float) -> Linear:
    """Minimise the weighted log loss plus `penalty` times half of the squared weights.

    scikit-learn's takes a second to load, and has no output for a class that a fold lacks.
    """
    from scipy.optimize import minimize

    points, classes, total = pool.points, len(pool.classes), float(row_weights.sum()) + 1
    own, penalty = (np.arange(len(points)), pool.targets), penalty * pool.repeats
    # Columns of equal curvature take far fewer steps.
    curvatures = np.einsum("i,ij,ij->j", row_weights, points, points) / (2 * classes) + penalty
    steps = np.sqrt(total / curvatures).astype(np.float32)[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = steps * flat.reshape(-1, classes).astype(np.float32)
        logits = points @ weights
        errors = softmax(np.maximum(logits, logits.max(1, keepdims=True) - 30))
        value = penalty / 2 * np.sum(weights**2, dtype=float)
        value -= np.sum(row_weights * np.log(errors[own]), dtype=float)
        errors[own] -= 1
        gradient = points.T @ (errors * row_weights[:, None]) + penalty * weights
        return value / total, (steps * gradient).ravel().astype(np.float64) / total

    with one_blas_thread():
        options = {"maxiter": 300, "gtol": 3e-4, "ftol": 1e-6}
        found = minimize(
            loss, np.zeros(len(steps) * classes), jac=True, method="L-BFGS-B", options=options
        )
    return pool.linear(steps * found.x.reshape(-1, classes))


def ridge(pool: Pool, row_weights: np.ndarray) -> Linear:
    """Take the penalty under which the rows, each left out in turn, are predicted best."""
    level = float(row_weights @ pool.targets / row_weights.sum())
    roots = np.sqrt(row_weights)
    points, values = pool.points * roots[:, None], (pool.targets - level) * roots
    strengths, axes = np.linalg.eigh(points.T.astype(np.float64) @ points)
    inverses = 1 / (strengths.clip(0)[:, None] + _RIDGES * (10 if pool.is_table else 1))
    turned = points @ axes
    solutions = inverses * (values @ turned)[:, None]
    residuals = (values[:, None] - turned @ solutions) / (1 - turned**2 @ inverses).clip(1e-6)
    model = pool.linear(axes @ solutions[:, [np.mean(residuals**2, 0).argmin()]])
    model.bias += level
    return model


def boosting(pool: Pool, row_weights: np.ndarray) -> Forest:
    """Fit scikit-learn's gradient boosting, with a last column that marks the target."""
    from sklearn import ensemble  # takes a second to load

    kept = row_weights > 0
    weights = row_weights[kept] if np.ptp(1.0 * row_weights[kept]) else None
    marked = np.c_[pool.features[kept], pool.domains[kept] == 0]
    targets, labels = pool.targets[kept], int(marked[:, -1].sum())
    leaf = np.clip(len(targets) // 20, 3 * pool.repeats, 20 * pool.repeats)
    options: dict[str, Any] = {"min_samples_leaf": int(leaf)}
    options |= {"early_stopping": False, "random_state": 0}
    if not pool.classes:
        fitted = ensemble.HistGradientBoostingRegressor(**options).fit(marked, targets)
        forest = boosted_forest(fitted, pool.features, np.zeros(1, int), ())
        if labels:  # a few labels are too few for a leaf, but they do show the target's level
            ours = slice(labels)
            forest.bias += np.mean(targets[ours] - forest.logits(marked[ours, :-1])[:, 0])
        return forest
    if labels < _MANY_LABELS and len(targets) < 10 * _MANY_LABELS:
        options |= {"max_iter": 50, "max_leaf_nodes": 12, "max_features": 0.5}
    options |= {"l2_regularization": 3.0 * pool.repeats, "learning_rate": 0.11}
    fitted = ensemble.HistGradientBoostingClassifier(**options).fit(marked, targets, weights)
    return boosted_forest(fitted, pool.features, fitted.classes_, pool.classes)
