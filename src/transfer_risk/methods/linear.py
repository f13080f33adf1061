"""Linear models of a pool: logistic regression for classes, and ridge regression for a number."""

from typing import Any

import numpy as np

from transfer_risk.core.arrays import as_numpy, batches
from transfer_risk.core.jobs import one_blas_thread
from transfer_risk.methods.pooled import Pool
from transfer_risk.methods.predictors import Linear
from transfer_risk.outcomes.classes import bounded_softmax

RIDGES = np.geomspace(1e-3, 100, 11)  # that are tried, for rows of length 1
_PENALTIES = {False: 0.3, True: 1.0}  # the script's, for embeddings and for scaled columns
_CONSTANT = 3.0  # the intercept's column, which is large so that the penalty hardly shrinks it
_OWN_SCALE = 0.5  # of the columns' second copy, as in Daumé's "frustratingly easy" adaptation
_SOLVER = {"maxiter": 300, "gtol": 3e-4, "ftol": 1e-6}  # as close as float32 can come


def _joined(columns: list[Any], dtype: type) -> Any:
    """Return the columns side by side, which are sparse if the first are."""
    if isinstance(columns[0], np.ndarray):
        return np.hstack(columns, dtype=dtype)
    from scipy.sparse import csr_array, hstack

    return hstack(list(map(csr_array, columns)), "csr", dtype)


def _with_last(columns: np.ndarray) -> np.ndarray:
    """The classes' weights sum to 0, so the last class needs no product of its own.

    Each class lies together in memory, since NumPy is slow along a short axis.
    """
    whole = np.empty((len(columns), columns.shape[1] + 1), columns.dtype, "F")
    whole[:, :-1] = columns
    whole[:, -1] = -whole[:, :-1].sum(1)
    return whole


def logistic(
    points: Any, labels: np.ndarray, classes: int, row_weights: np.ndarray, penalty: float
) -> np.ndarray:
    """Minimise the weighted log loss plus `penalty` times half of the squared weights.

    scikit-learn's takes a second to load, and has no output for a class that a fold lacks.
    """
    from scipy.optimize import minimize

    row_weights, own = row_weights.astype(np.float32), (np.arange(len(labels)), labels)
    total = float(row_weights.sum()) + 1
    # Columns of equal curvature take far fewer steps.
    curvatures = row_weights @ points**2 / (2 * classes) + penalty
    steps = np.sqrt(total / curvatures).astype(np.float32)[:, None]
    turned = points.T

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = steps * flat.reshape(-1, classes).astype(np.float32)
        errors = bounded_softmax(_with_last(points @ weights[:, :-1]))
        value = penalty / 2 * np.sum(weights**2, dtype=float)
        value -= np.sum(row_weights * np.log(errors[own]), dtype=float)
        errors[own] -= 1
        gradient = _with_last(turned @ (errors[:, :-1] * row_weights[:, None])) + penalty * weights
        return value / total, (steps * gradient).ravel().astype(np.float64) / total

    with one_blas_thread():
        start = np.zeros(len(steps) * classes)
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=_SOLVER)
    return steps * found.x.reshape(-1, classes)


def with_intercept(
    points: Any, labels: np.ndarray, classes: int, row_weights: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a logistic regression's slopes and its intercepts."""
    points = _joined([points, np.full((len(labels), 1), _CONSTANT)], np.float32)
    weights = logistic(points, labels, classes, row_weights, penalty)
    return weights[:-1], _CONSTANT * weights[-1]


def left_out(residuals: np.ndarray, leverages: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """Return the residuals with each row's unit left out, as if its rows were alike.

    Each column is one fit. A unit that a fit follows wholly gets a huge residual.
    """
    return residuals / (1 - leverages / worth[:, None]).clip(np.finfo(np.float32).eps)


def ridge(
    points: Any,
    values: np.ndarray,
    row_weights: np.ndarray,
    worth: np.ndarray,
    ridges: np.ndarray,
) -> np.ndarray:
    """Take the ridge under which the units, each left out in turn, are predicted best."""
    roots = np.sqrt(row_weights)
    points, values = _joined([points * roots[:, None]], np.float64), values * roots
    strengths, axes = np.linalg.eigh(as_numpy(points.T @ points))
    inverses = 1 / (strengths.clip(0)[:, None] + ridges)
    solutions, losses = inverses * (values @ points @ axes)[:, None], np.zeros(len(ridges))
    for rows in batches(len(values)):
        turned = points[rows] @ axes
        residuals = values[rows, None] - turned @ solutions
        losses += np.sum(left_out(residuals, turned**2 @ inverses, worth[rows]) ** 2, 0)
    return axes @ solutions[:, [losses.argmin()]]


def fit_linear(
    pool: Pool,
    row_weights: np.ndarray,
    strictness: float = 1.0,
    with_levels: bool = True,
    own_slopes: bool = False,
) -> Linear:
    """Return the target's model. `strictness` multiplies a logistic regression's penalty.

    `with_levels` gives each source an intercept, and `own_slopes` lets the target's slopes differ.
    """
    width, is_ours = pool.points.shape[1], pool.domains[:, None] == 0
    own_slopes = own_slopes and bool(is_ours.any() and not is_ours.all())
    levels = pool.domains[:, None] == np.arange(1, 1 + with_levels * pool.domains.max())
    copies = [_OWN_SCALE * pool.points * is_ours] if own_slopes else []
    columns = [pool.points, *copies, levels, np.full(is_ours.shape, _CONSTANT)]
    points, level = _joined(columns, np.float32), 0.0
    if pool.classes:
        penalty = strictness * _PENALTIES[pool.is_table]
        weights = logistic(points, pool.targets, len(pool.classes), row_weights, penalty)
    else:
        level = float(np.average(pool.targets, weights=row_weights))
        # A scaled column adds 1 to a row's square.
        ridges = RIDGES * (width if pool.is_table else 1)
        weights = ridge(points, pool.targets - level, row_weights, pool.worth, ridges)
    slopes = weights[:width] + (_OWN_SCALE * weights[width : 2 * width] if own_slopes else 0)
    slopes = slopes if pool.basis is None else pool.basis @ slopes
    weight, bias = slopes.T * pool.scaler.gain, _CONSTANT * weights[-1] + level
    return Linear(pool.classes, pool.scaler.centre, weight.astype(float), bias.astype(float))
