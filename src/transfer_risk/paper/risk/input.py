"""Input risk: the Wasserstein distance between two sets of images, exact or estimated."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Literal

import numpy as np

from transfer_risk.core.arrays import Rows
from transfer_risk.core.errors import InputError
from transfer_risk.core.jobs import map_in_threads
from transfer_risk.core.settings import InputRiskSettings
from transfer_risk.paper.ot.pixels import pixel_cost
from transfer_risk.paper.ot.samples import distances, solve_power

_MATCHES_KEPT = 4

Match = tuple[int, int, float]


@dataclass(frozen=True)
class InputRisk:
    """The distance, and how it was found.

    An estimate is the mean over random subsamples. Its standard error covers the choice of
    subsamples, but not their upward bias. The matches are (row of a, row of b, cost).
    """

    value: float
    method: Literal["exact", "estimate"]
    standard_error: float
    cheapest: list[Match]
    costliest: list[Match]

    def swapped(self) -> "InputRisk":
        """Return the result for (b, a)."""
        cheapest, costliest = (
            [(j, i, cost) for i, j, cost in matches] for matches in (self.cheapest, self.costliest)
        )
        return replace(self, cheapest=cheapest, costliest=costliest)


def settings_for(
    settings: InputRiskSettings, target: int, sources: Iterable[int]
) -> InputRiskSettings:
    """Resolve `auto` once for all of a target's sources, given their numbers of images.

    Subsampling raises W1, so an estimate must not be ranked against an exact value.
    """
    if settings.method != "auto":
        return settings
    too_large = target * max(sources, default=0) > settings.exact_limit
    return settings.model_copy(update={"method": "estimate" if too_large else "exact"})


def _distinct(matches: list[Match]) -> list[Match]:
    """Return the first few matches that have no image in common."""
    kept: list[Match] = []
    for match in matches:
        if len(kept) == _MATCHES_KEPT:
            break
        if all(match[0] != other[0] and match[1] != other[1] for other in kept):
            kept.append(match)
    return kept


def _cost(a: Rows, b: Rows) -> np.ndarray:
    if a.dtype == b.dtype == np.uint8:
        return pixel_cost(a, b)
    if len(a.shape) > 2 and np.uint8 in (a.dtype, b.dtype):
        raise InputError(
            f"One side has the dtype {a.dtype} and the other {b.dtype}, so their scales differ. "
            "Give both as uint8."
        )
    if len(a.shape) > 2 and a.shape[1:] != b.shape[1:]:
        raise InputError(f"The sides have the shapes {a.shape} and {b.shape}. Give one layout.")
    return distances(a[:], b[:]) / math.sqrt(math.prod(a.shape[1:]))


def _solve(a: Rows, b: Rows, rows: list[np.ndarray], p: float) -> tuple[float, list[Match]]:
    """Return W_p between the chosen rows of each side, and the plan's matches by cost."""
    sides = [
        side if len(chosen) == len(side) else side[chosen]
        for side, chosen in zip((a, b), rows, strict=True)
    ]
    cost = _cost(sides[0], sides[1])
    result = solve_power(cost, p)
    i, j = np.nonzero(result.plan)
    matches = zip(rows[0][i].tolist(), rows[1][j].tolist(), cost[i, j].tolist(), strict=True)
    return result.value, sorted(matches, key=lambda match: match[2])


def _sample(count: int, size: int, draw: int) -> np.ndarray:
    return np.sort(np.random.default_rng(draw).permutation(count)[:size])


def input_risk(a: Rows, b: Rows, settings: InputRiskSettings | None = None) -> InputRisk:
    """Return W_p between two sets of uint8 images, shaped (n, ...) and (m, ...), in [0, 1].

    The cost of moving one image onto another is their root mean square difference. Arrays of
    other types, such as features, have the same cost in their own units.

    >>> input_risk(np.zeros((2, 3, 4, 4), np.uint8), np.full((5, 3, 4, 4), 255, np.uint8)).value
    1.0
    """
    settings = settings_for(settings or InputRiskSettings(), len(a), [len(b)])
    largest = max(len(a), len(b))
    exact = settings.method == "exact" or largest <= settings.sample_size
    size, draws = (largest, 1) if exact else (settings.sample_size, settings.draws)

    def solve_draw(draw: int) -> tuple[float, list[Match]]:
        return _solve(a, b, [_sample(len(s), size, draw) for s in (a, b)], settings.p)

    # The solver uses one core. Samples of images are too large to hold several at once.
    results = list(map_in_threads(solve_draw, range(draws), 1 if a.dtype == np.uint8 else None))
    values, matches = [value for value, _ in results], results[-1][1]
    return InputRisk(
        fmean(values),
        "exact" if exact else "estimate",
        0.0 if exact else stdev(values) / draws**0.5,
        _distinct(matches[:200]),
        _distinct(matches[::-1][:200]),
    )
