"""Maps that carry a target's features towards a source's, and whether any of them gets there."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.core.arrays import as_points
from transfer_risk.core.errors import InputError
from transfer_risk.paper.ot.exact import check_size, load_pot, solve
from transfer_risk.paper.ot.samples import wasserstein

Method = Literal["linear", "barycentric"]
FeatureMap = Callable[[np.ndarray], np.ndarray]
_ROWS_PER_DIRECTION = 5
_MOST_DIRECTIONS = 64
_RIDGE = 0.01  # of the mean variance
LINEAR = "linear_map"
FEWEST_ROWS = 40
_LARGEST_SAMPLE = 200
_DRAWS = 8
_TOLERANCE = 0.05


def _linear(source: np.ndarray, target: np.ndarray) -> FeatureMap:
    """The optimal map between Gaussians, in the leading directions. The rest is only shifted.

    There are usually fewer images than features, too few for whole covariances.
    """
    theirs, ours = source.mean(0), target.mean(0)
    centred = np.vstack([source - theirs, target - ours])
    count = np.clip(min(len(source), len(target)) // _ROWS_PER_DIRECTION, 1, _MOST_DIRECTIONS)
    basis = np.linalg.svd(centred[:: -(-len(centred) // 2000)], full_matrices=False)[2][:count].T
    first, second = (target - ours) @ basis, (source - theirs) @ basis
    ridge = _RIDGE * (first.var() + second.var()) / 2 or 1.0
    matrix, _ = load_pot().gaussian.empirical_bures_wasserstein_mapping(first, second, reg=ridge)
    change = (matrix - np.eye(len(matrix))) @ basis.T
    return lambda rows: rows - ours + theirs + (rows - ours) @ basis @ change


def _barycentric(source: np.ndarray, target: np.ndarray) -> FeatureMap:
    """Move each row as the plan moves its nearest fitted row (Ferradans et al., 2014)."""
    check_size(len(source), len(target))
    ot = load_pot()
    moves = len(target) * solve(ot.dist(target, source)).plan @ source - target
    return lambda rows: rows + moves[ot.dist(rows, target).argmin(1)]


def paired_features(source: ArrayLike, target: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    theirs, ours = as_points(source, "The source"), as_points(target, "The target")
    if theirs.shape[1] != ours.shape[1]:
        raise InputError(
            f"The source has {theirs.shape[1]} features a row and the target {ours.shape[1]}. "
            "Compute both with one backbone."
        )
    return theirs, ours


def fit_adaptation(
    source: ArrayLike, target: ArrayLike, method: Method = "linear"
) -> Callable[[ArrayLike], np.ndarray]:
    """Return a function that maps rows of target features, seen or not, towards the source's.

    Args:
        source: The source's features, shaped (n, d).
        target: The target's features, shaped (m, d).
        method: `linear` is the optimal map between Gaussians, and `barycentric` follows the exact
            plan.

    >>> fit_adaptation([[0.0], [1.0]], [[10.0], [11.0]])([[10.5]]).round(6).tolist()
    [[0.5]]
    """
    if method not in ("linear", "barycentric"):
        raise InputError(f"The method is {method!r}. Choose linear or barycentric.")
    theirs, ours = paired_features(source, target)
    centre = theirs.mean(0)  # POT's tolerances are absolute, so work near 1
    scale = max(np.abs(side - centre).max() for side in (theirs, ours)) or 1.0
    fitted = (_linear if method == "linear" else _barycentric)(
        (theirs - centre) / scale, (ours - centre) / scale
    )

    def apply(rows: ArrayLike) -> np.ndarray:
        return fitted((paired_features(centre[None], rows)[1] - centre) / scale) * scale + centre

    return apply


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
    """Check the identity, a fitted linear map, and any further transports.

    Args:
        source: The source's features, shaped (n, d).
        target: The target's features, shaped (m, d).
        transported: The target's features after each further transport, by its name.
    """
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
