"""Maps that carry a target's features towards a source's, and that apply to unseen rows."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.core.arrays import as_points
from transfer_risk.core.errors import InputError
from transfer_risk.paper.ot.exact import check_size, load_pot, solve

Method = Literal["linear", "barycentric"]
FeatureMap = Callable[[np.ndarray], np.ndarray]

_ROWS_PER_DIRECTION = 5
_MOST_DIRECTIONS = 64
_RIDGE = 0.01  # of the mean variance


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
