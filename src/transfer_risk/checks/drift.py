"""Compare new examples with the sample that a model stores."""

from collections.abc import Callable

import numpy as np

_MOST_PAIRS = 200
_LEAST_PAIRS = 5
_SHUFFLES = 20
_ALARM = 2.5  # deviations above the floor


def matched_rows(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair rows of one predicted class, so that a change in the shares alone is no drift."""
    rng = np.random.default_rng(0)
    pairs: list[tuple[int, int]] = []
    for label in np.intersect1d(ours, theirs):
        sides = (rng.permutation(np.flatnonzero(side == label)) for side in (ours, theirs))
        pairs += zip(*sides, strict=False)
    if len(pairs) < _LEAST_PAIRS:  # the predictions have next to nothing in common
        pairs = list(zip(rng.permutation(len(ours)), rng.permutation(len(theirs)), strict=False))
    first, second = rng.permutation(np.array(pairs, int).reshape(-1, 2))[:_MOST_PAIRS].T
    return first, second


def against_floor(
    ours: np.ndarray, theirs: np.ndarray, risk: Callable[[np.ndarray, np.ndarray], float]
) -> tuple[float, float, bool]:
    """Return the risk between paired rows, its floor, and whether it is beyond that.

    The floor is the risk after each pair has been swapped at random.
    """
    rng = np.random.default_rng(0)
    swaps = rng.random((_SHUFFLES, len(ours), 1)) < 0.5
    floors = [risk(np.where(swap, ours, theirs), np.where(swap, theirs, ours)) for swap in swaps]
    found, floor = risk(ours, theirs), float(np.mean(floors))
    return found, floor, bool(found > floor + _ALARM * np.std(floors, ddof=1) + 1e-9)
