"""Sets of near rows whose means a model may store, since each holds several units."""

import numpy as np

from transfer_risk.data.units import LEAST_UNITS, joined_by

LEAST_MEMBERS = LEAST_UNITS + 1  # one to spare, since a centre is stored with its spread


def with_copies(points: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return the units with equal points joined, since a mean of copies would be that very row."""
    kinds: dict[bytes, int] = {}
    equals = np.array([kinds.setdefault(row.tobytes(), len(kinds)) for row in points], int)
    return joined_by(len(points), [units, equals])


def _along_longest_direction(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(0)
    scores = centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    for _ in range(2):  # steps of the power method
        scores = centred @ (scores / (np.abs(scores).max() or 1) @ centred)
    return np.argsort(scores, kind="stable")


def neighbourhoods(points: np.ndarray, units: np.ndarray) -> list[np.ndarray]:
    """Halve the rows across their longest direction, until a half would have too few units."""
    units = with_copies(points, units)

    def is_enough(rows: np.ndarray) -> bool:
        return len(set(units[rows].tolist())) >= LEAST_MEMBERS

    waiting, found = list(filter(is_enough, [np.arange(len(points))])), []
    while waiting:
        rows, halves = waiting.pop(), []
        if half := len(rows) // (2 * LEAST_MEMBERS) * LEAST_MEMBERS:
            halves = np.split(rows[_along_longest_direction(points[rows])], [half])
        if halves and all(map(is_enough, halves)):
            waiting += halves
        else:
            found.append(rows)
    return found
