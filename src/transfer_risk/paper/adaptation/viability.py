"""Whether some map carries the target's features onto the source's, as far as samples can tell."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.core.errors import InputError
from transfer_risk.paper.adaptation.maps import fit_adaptation, paired_features
from transfer_risk.paper.ot.samples import wasserstein

LINEAR = "linear_map"
FEWEST_ROWS = 40
_LARGEST_SAMPLE = 200
_DRAWS = 8
_TOLERANCE = 0.05


@dataclass(frozen=True)
class Check:
    """W1 from held-out target features, after a transport, to the source's, and its floor."""

    transport: str
    input_risk: float
    floor: float
    ratio: float
    passed: bool


@dataclass(frozen=True)
class Viability:
    """`transport` is the identity if that passes, and otherwise the one nearest to its floor."""

    viable: bool
    transport: str
    verdict: str
    checks: list[Check]
    sample_size: int


def _draw(source: list[np.ndarray], target: list[np.ndarray], fitted: bool) -> tuple[float, float]:
    """Return the risk and the floor, from four disjoint samples of each side."""
    theirs, twin, ours, other = source[1], source[3], target[1], target[3]
    if fitted:
        carry = fit_adaptation(source[0], target[0])
        ours, other, twin = carry(ours), carry(other), fit_adaptation(source[0], source[2])(twin)
    # A map that only shrinks the target lowers the risk, and lowers the target's own floor more.
    floors = wasserstein(twin, theirs).value, wasserstein(ours, other).value
    return wasserstein(ours, theirs).value, sum(floors) / 2


def _check(name: str, source: np.ndarray, target: np.ndarray, size: int) -> Check:
    rng, results = np.random.default_rng(0), []
    for _ in range(_DRAWS):
        theirs, ours = (np.split(rng.permutation(side)[: 4 * size], 4) for side in (source, target))
        results.append(_draw(theirs, ours, name == LINEAR))
    risks, floors = np.array(results).T
    risk, floor = float(risks.mean()), float(floors.mean())
    margin = _TOLERANCE * floor + float(np.std(risks - floors))
    return Check(name, risk, floor, risk / floor, risk <= floor + margin)


def _verdict(best: Check, before: Check) -> str:
    if before.passed:
        return (
            f"No adaptation is needed: the input risk is {before.ratio:.2f} times the floor that "
            "two samples of one domain give."
        )
    change = f"from {before.ratio:.2f} to {best.ratio:.2f} times the floor of one domain"
    if best.passed:
        return (
            f"Adaptation is viable: {best.transport} brings the input risk {change}. That does "
            "not prove that the classes line up, so check with a few labels."
        )
    return (
        f"Adaptation alone is not viable: the best transport, {best.transport}, takes the input "
        f"risk only {change}. Label a few target images and tune instead."
    )


def viability(
    source: ArrayLike, target: ArrayLike, transported: Mapping[str, ArrayLike] | None = None
) -> Viability:
    """Check the identity, a fitted linear map, and the target's `transported` features by name."""
    theirs, ours = paired_features(source, target)
    views = {"identity": ours}
    views |= {name: paired_features(theirs, rows)[1] for name, rows in (transported or {}).items()}
    views[LINEAR] = ours
    # Copies on both sides of a split would lower the floor.
    theirs, views = np.unique(theirs, axis=0), {k: np.unique(v, axis=0) for k, v in views.items()}
    fewest = min(len(theirs), *map(len, views.values()))
    if fewest < FEWEST_ROWS:
        raise InputError(
            f"One side has {fewest} different images. The check splits each in four, so give "
            f"at least {FEWEST_ROWS}."
        )
    size = min(fewest // 4, _LARGEST_SAMPLE)
    checks = [_check(name, theirs, rows, size) for name, rows in views.items()]
    best = checks[0] if checks[0].passed else min(checks, key=lambda c: (not c.passed, c.ratio))
    return Viability(best.passed, best.transport, _verdict(best, checks[0]), checks, size)
