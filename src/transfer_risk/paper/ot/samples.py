"""The Wasserstein distance between two samples of points."""

import math

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.core.arrays import as_points
from transfer_risk.core.errors import InputError, SolverError
from transfer_risk.paper.ot.exact import Transport, check_size, solve

_TRUSTED_RANGE = 1e-6  # the solver loses digits on optima far below the largest cost
_MOST_REFINEMENTS = 60
_WIDE = 32  # values a point


def _by_products(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """One matrix product is many times quicker. It loses digits on near points, so redo those."""
    centre = np.median(x[:: 1 + len(x) // 64], 0)
    a, b = x - centre, y - centre
    lengths = (a**2).sum(1)[:, None] + (b**2).sum(1)
    squares = lengths - 2 * a @ b.T
    for row in np.flatnonzero((near := squares <= 1e-3 * lengths).any(1)):
        squares[row, near[row]] = ((x[row] - y[near[row]]) ** 2).sum(1)
    return np.sqrt(squares, out=squares)


def distances(x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """Return the Euclidean distance from each point of x to each point of y."""
    x, y = as_points(x, "x"), as_points(y, "y")
    if x.shape[1] != y.shape[1]:
        raise InputError(
            f"x has {x.shape[1]} values a point and y has {y.shape[1]}. "
            "Map them into one space first."
        )
    check_size(len(x), len(y))
    # A power of two scales without rounding, and keeps the squares from overflowing or vanishing.
    scale = 2.0 ** (math.frexp(max(np.abs(x).max(), np.abs(y).max()))[1] - 1)
    x, y = x / scale, y / scale
    if x.shape[1] < _WIDE:
        from scipy.spatial.distance import cdist  # slow to load

        return cdist(x, y) * scale
    return _by_products(x, y) * scale


def check_power(p: float) -> None:
    if not 1 <= p < math.inf:
        raise InputError(f"p is {p}. Give a finite number of at least 1.")


def wasserstein(
    x: ArrayLike,
    y: ArrayLike,
    p: float = 1,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> Transport:
    """Return W_p = (min Σ plan·|x − y|^p)^(1/p), with the Euclidean distance, and its plan.

    Args:
        x: One sample, shaped (n,) or (n, ...).
        y: The other, shaped (m,) or (m, ...).
        p: The order of the distance, from 1.
        x_weights: A weight for each point of x. They are normalised, and equal by default.
        y_weights: The same for y.

    >>> wasserstein([0.0, 1.0], [2.0, 3.0], p=2).value
    2.0
    """
    check_power(p)
    return solve_power(distances(x, y), p, x_weights, y_weights)


def solve_power(
    lengths: np.ndarray,
    p: float,
    row_weights: ArrayLike | None = None,
    column_weights: ArrayLike | None = None,
) -> Transport:
    """Return W_p and its plan, given the distances between the two samples."""
    weights = (row_weights, column_weights)
    ceiling = lengths.max()
    if ceiling == 0:
        return solve(lengths, *weights)
    for _ in range(_MOST_REFINEMENTS):
        result = solve((np.minimum(lengths, ceiling) / ceiling) ** p, *weights)
        used = result.plan > 0
        longest = lengths[used].max()
        if longest == 0:
            return Transport(0.0, result.plan)
        # One far outlier or a large p dwarfs the costs that matter. Capping the costs of routes
        # that the plan does not use changes no optimum, and lets the solver see the others.
        tighter = longest * 1e3 ** (1 / p)
        if longest <= ceiling and (result.value > _TRUSTED_RANGE or tighter >= ceiling):
            cost = math.fsum(result.plan[used] * (lengths[used] / longest) ** p)
            return Transport(float(longest * cost ** (1 / p)), result.plan)
        ceiling = tighter
    raise SolverError(
        "The distances span too many orders of magnitude. Remove outliers or lower p."
    )
