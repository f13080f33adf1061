"""Means of a few neighbouring rows, which a model stores in place of anyone's own row."""

import numpy as np

LEAST_MEMBERS = 4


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
