"""Transport from very many points to a few, through the few routes of each point that matter."""

import numpy as np
from scipy.sparse import coo_matrix

from transfer_risk.core.errors import SolverError
from transfer_risk.paper.ot.exact import Transport, load_pot, normalise, simplex

TOLERANCE = 1e-4
_ROUTES_PER_ROUND = 4
_MOST_ROUNDS = 100
_ROW_BLOCK = 8192


def _cheapest_routes(cost: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each row's cheapest columns at these prices, and the mean of the rows' minima."""
    routes, total, count = [], 0.0, min(_ROUTES_PER_ROUND, cost.shape[1])
    for start in range(0, len(cost), _ROW_BLOCK):
        reduced = cost[start : start + _ROW_BLOCK] - prices
        routes.append(np.argpartition(reduced, count - 1)[:, :count].copy())
        total += reduced.min(1).sum()
    return np.concatenate(routes), total / len(cost)


def _solve_on_routes(
    cost: np.ndarray, demand: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a plan in units of one row, and the columns' prices.

    An extra row and column take whatever the allowed routes cannot carry, at the highest cost.
    """
    n, k = cost.shape
    i, j = np.nonzero(allowed)
    values = np.r_[cost[i, j], np.full(n, cost.max()), np.zeros(k + 1)]
    i, j = np.r_[i, np.arange(n), np.full(k + 1, n)], np.r_[j, np.full(n, k), np.arange(k + 1)]
    flows, prices = simplex(np.r_[np.ones(n), n], np.r_[demand, n], coo_matrix((values, (i, j))))
    flows = flows.tocsr()
    plan, left, wanted = flows[:n, :k].toarray(), flows[:n, k].toarray(), flows[n, :k].toarray()
    if left.sum() > 1e-9:
        rest = load_pot().emd_1d(
            np.arange(n, dtype=float),
            np.arange(k, dtype=float),
            *(side.ravel() / side.sum() for side in (left, wanted)),
            dense=False,
        )
        plan[rest.row, rest.col] += rest.data * left.sum()
    return plan, prices[:k]


def solve_tall(cost: np.ndarray, column_weights: np.ndarray) -> Transport:
    """Solve an (n, K) problem with equal row weights and costs in [0, 1], for large n.

    Routes are added until the dual bound proves the value within TOLERANCE of the optimum.
    """
    shares = normalise(column_weights, cost.shape[1])
    allowed, rows = np.zeros(cost.shape, bool), np.arange(len(cost))[:, None]
    routes, lower = _cheapest_routes(cost, np.zeros(cost.shape[1]))
    for _ in range(_MOST_ROUNDS):
        allowed[rows, routes] = True
        plan, prices = _solve_on_routes(cost, shares * len(cost), allowed)
        plan /= len(cost)
        value = float(np.vdot(plan, cost))
        routes, cheapest = _cheapest_routes(cost, prices)
        lower = max(lower, cheapest + float(shares @ prices))
        if value - lower <= TOLERANCE:
            return Transport(value, plan)
    raise SolverError(
        f"Transport of {len(cost):,} images to {cost.shape[1]} classes stopped short, between "
        f"{lower:.4f} and {value:.4f}. Use fewer images."
    )
