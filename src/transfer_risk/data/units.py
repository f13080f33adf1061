"""Units, which are the rows that stand for one person or thing, and what such rows are worth."""

from collections.abc import Iterable

import numpy as np

LEAST_UNITS = 3  # behind any word, category or vector that a model stores


def numbered(keys: Iterable[object]) -> np.ndarray:
    """Give equal keys one whole number, and None the number -1."""
    numbers: dict[object, int] = {}
    return np.array([-1 if k is None else numbers.setdefault(k, len(numbers)) for k in keys], int)


def joined_by(count: int, keys: Iterable[np.ndarray]) -> np.ndarray:
    """Number the rows so that two which share any key, even through others, have one number.

    Each array of `keys` has a whole number for each row, and -1 for none. A unit's number is its
    first row.

    >>> joined_by(4, [np.array([7, 7, -1, -1]), np.array([-1, 3, -1, 3])])
    array([0, 0, 2, 0])
    """
    starts, ends = [np.empty(0, int)], [np.empty(0, int)]
    for key in keys:
        rows = np.flatnonzero(key >= 0)
        _, first, kinds = np.unique(key[rows], return_index=True, return_inverse=True)
        starts.append(rows)
        ends.append(rows[first[kinds]])
    links = np.concatenate(starts), np.concatenate(ends)
    if np.array_equal(*links):
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph  # takes a third of a second to load

    graph = coo_array((np.ones(len(links[0]), bool), links), (count, count))
    parts = csgraph.connected_components(graph, directed=False)[1]
    return np.unique(parts, return_index=True)[1][parts]


def dealt(units: np.ndarray, parts: int) -> list[np.ndarray]:
    """Deal the units out in the order of their rows. Rows by class give each part some of each."""
    distinct = units[np.sort(np.unique(units, return_index=True)[1])]
    return [distinct[part::parts] for part in range(parts)]


def likeness(values: np.ndarray, units: np.ndarray) -> float:
    """Return the intraclass correlation: 1 if a unit's rows are equal, and 0 if they are unrelated.

    It is the estimate of a one-way analysis of variance, over the columns of `values` together.
    """
    _, places, sizes = np.unique(units, return_inverse=True, return_counts=True)
    rows, count = len(units), len(sizes)
    if count in (1, rows) or not rows:
        return 0.0
    centred = values.reshape(rows, -1) - values.reshape(rows, -1).mean(0)
    between = sum(np.sum(np.bincount(places, column) ** 2 / sizes) for column in centred.T)
    within = (np.sum(centred**2) - between) / (rows - count)
    usual_size = (rows - sizes @ sizes / rows) / (count - 1)
    shared = max(0.0, (between / (count - 1) - within) / usual_size)
    return float(shared / (shared + within)) if shared + within > 0 else 1.0


def row_worth(units: np.ndarray, alike: float) -> np.ndarray:
    """Return each row's part of an independent row, by Kish's formula for the design effect."""
    _, places, sizes = np.unique(units, return_inverse=True, return_counts=True)
    return 1 / (1 + (sizes[places] - 1) * alike)


def design_effect(losses: np.ndarray, units: np.ndarray | None) -> float:
    """Return how many related rows are worth one independent row, from how alike they fare."""
    if units is None or len(losses) < 2:
        return 1.0
    _, places, sizes = np.unique(units, return_inverse=True, return_counts=True)
    most = float(sizes @ sizes / sizes.sum())
    centred = losses - losses.mean()
    if len(sizes) < 2 or not centred.any():
        return most
    ratio = np.sum(np.bincount(places, centred) ** 2) / (centred @ centred)
    return float(np.clip(ratio * len(sizes) / (len(sizes) - 1), 1, most))


def unit_mean(rows: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return the mean in which each unit counts the same, however many rows it has."""
    return np.average(rows, 0, row_worth(units, 1.0))
