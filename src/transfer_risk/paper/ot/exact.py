"""The exact solver, guarded against the ways in which it fails quietly."""

import importlib
import math
import os
import sys
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.core.arrays import as_finite
from transfer_risk.core.errors import InputError, SolverError

_BYTES_PER_PAIR = 64  # the cost, its scaled copy, the plan and the solver's arcs
_MOST_ITERATIONS = 1_000_000_000
CONTAINER_LIMITS = [
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
]
_BACK_ENDS = ("PYTORCH", "JAX", "CUPY", "TENSORFLOW")
_IMPORTING = threading.Lock()
_OPTIMAL = 1  # POT's result code


@dataclass(frozen=True)
class Transport:
    """An optimal plan, whose entries sum to 1, and its cost."""

    value: float
    plan: np.ndarray


def available_memory() -> int:
    """Return the free bytes. psutil reports the host's, which a container may not use."""
    import psutil

    limits = [file.read_text().strip() for file in CONTAINER_LIMITS if file.is_file()]
    own = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(int(n) - own for n in limits if n.isdigit())])


def check_size(rows: int, columns: int) -> None:
    """Refuse a problem that cannot fit in memory, before any work is spent on it."""
    needed, available = rows * columns * _BYTES_PER_PAIR, available_memory()
    if needed > available:
        raise InputError(
            f"Exact transport between {rows:,} and {columns:,} points needs about "
            f"{needed / 1e9:,.1f} GB of memory, and {available / 1e9:.1f} GB is free. "
            "Use fewer points or, for images, the input risk method auto or estimate."
        )


@cache
def _import_pot() -> Any:
    if {"ot", "torch"} & sys.modules.keys():
        return importlib.import_module("ot")
    before = os.environ.copy()
    os.environ.update({f"POT_BACKEND_DISABLE_{name}": "1" for name in _BACK_ENDS})
    try:
        return importlib.import_module("ot")
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        # A user who imports POT later must get all of it.
        for name in [name for name in sys.modules if name.partition(".")[0] == "ot"]:
            del sys.modules[name]


def load_pot() -> Any:
    """Import POT only when it is needed, and without the seconds that its back ends take."""
    with _IMPORTING:
        return _import_pot()


def simplex(
    supply: np.ndarray, demand: np.ndarray, cost: Any, max_iterations: int = _MOST_ITERATIONS
) -> tuple[Any, np.ndarray]:
    """Return POT's plan, which is sparse if the cost is, and the columns' dual prices."""
    plan, outcome = load_pot().emd(supply, demand, cost, numItermax=max_iterations, log=True)
    if outcome["result_code"] != _OPTIMAL:
        raise SolverError(
            f"The exact solver stopped short on a {len(supply)}×{len(demand)} problem: "
            f"{outcome['warning']} Use fewer points."
        )
    return plan, outcome["v"]


def solve(
    cost: np.ndarray,
    row_weights: ArrayLike | None = None,
    column_weights: ArrayLike | None = None,
    max_iterations: int = _MOST_ITERATIONS,
) -> Transport:
    """Minimise Σ plan·cost over the plans with the given marginals (uniform by default).

    `cost` is (n, m), finite and non-negative. Weights are normalised to sum to 1.
    Raises SolverError if the network simplex stops before the optimum.
    """
    cost = np.asarray(cost, dtype=np.float64)
    if cost.ndim != 2 or cost.size == 0:
        raise InputError(f"The cost has shape {cost.shape}. Both samples need at least one point.")
    if not np.isfinite(cost).all():
        raise InputError("The cost holds NaN or infinite values. Remove them from the samples.")
    rows, columns = cost.shape
    if row_weights is None and column_weights is None:
        # Whole masses leave no rounding residue, so a sample is at exactly 0 from itself.
        supply, demand = np.full(rows, float(columns)), np.full(columns, float(rows))
        mass = rows * columns
    else:
        supply, demand, mass = normalise(row_weights, rows), normalise(column_weights, columns), 1
    # The solver's tolerances are absolute, so bring the costs near 1.
    scaled = np.ascontiguousarray(cost / (np.abs(cost).max() or 1.0))
    plan, _ = simplex(supply, demand, scaled, max_iterations)
    used = plan > 0
    return Transport(math.fsum(plan[used] * cost[used]) / mass, plan / mass)


def normalise(weights: ArrayLike | None, count: int) -> np.ndarray:
    """Return `count` float64 weights that sum to 1."""
    values = np.ones(count) if weights is None else as_finite(weights, "The array of weights")
    if values.shape != (count,):
        raise InputError(f"The weights have shape {values.shape}. Give {count}, one per point.")
    if values.min() < 0 or values.max() == 0:
        raise InputError("Weights must be non-negative, and not all 0.")
    values = values / values.max()  # so that the sum cannot overflow
    return values / values.sum()
