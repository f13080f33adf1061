"""One encoder's features in the space where the spread within a class is nearly round."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from threadpoolctl import ThreadpoolController

from transfer_risk.core.arrays import unit_rows
from transfer_risk.methods.neighbours import NEIGHBOURS, nearest
from transfer_risk.methods.summaries import MOST_WHITENED, Summary

_POOL_PRIOR = 100  # examples, before the target's own spread is trusted
_USUAL_WIDTH = 400  # a narrower covariance is learnt from fewer examples
_WELL_KNOWN = 2000  # degrees of freedom, past which the covariance needs less shrinkage
_SHRINKAGE = 2.0  # of the covariance towards a sphere, in units of its trace
_LEAST_SHRINKAGE = 0.02  # which keeps the factor stable in float32
_OWN_WORTH = 10  # source rows that one of the target's labels is worth to the covariance
_POOL_SHARE = 0.3  # of the covariance that comes from the target's own spread
CARRY_OVER = 0.6  # of a good source's class differences, expected in the target


@dataclass(frozen=True, eq=False)
class Geometry:
    """The target's sample under one encoder, about its `centre` and divided by its `scale`."""

    centre: np.ndarray
    scale: float
    rows: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray) -> Self:
        centre = features.mean(0, dtype=np.float64)
        rows = features - centre
        scale = float(np.sqrt((rows**2).sum(1).mean())) or 1.0
        return cls(centre, scale, (rows / scale).astype(np.float32))

    @cached_property
    def covariance(self) -> np.ndarray:
        return self.rows.T @ self.rows / len(self.rows)

    @cached_property
    def cosines(self) -> np.ndarray:
        unit = unit_rows(self.rows)
        return unit @ unit.T

    @cached_property
    def neighbours(self) -> np.ndarray:
        return nearest(self.cosines, NEIGHBOURS)


@dataclass(frozen=True)
class Whitened:
    """A geometry's rows, at a mean square length of 1, and each source's classes beside them.

    `means` is (S, K, d), about each source's `centres` (S, d). `counts` is (S, K). A source that
    this encoder does not see has no counts. The `bulk` is the labelled rows beyond the sample.
    """

    geometry: Geometry
    factor: np.ndarray | None
    scale: float
    rows: np.ndarray
    means: np.ndarray
    centres: np.ndarray
    counts: np.ndarray
    has_centre: np.ndarray
    bulk_sums: np.ndarray
    bulk_counts: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        if len(rows) == len(self.rows):
            return self
        geometry = replace(self.geometry, rows=self.geometry.rows[rows])
        return replace(self, geometry=geometry, rows=self.rows[rows])

    def raw_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return the weights on raw features that act as these do on `rows`."""
        if self.factor is not None:
            weights = solve_triangular(self.factor, weights.T, lower=True, trans="T").T
        return weights / (self.scale * self.geometry.scale)


def _factor(geometry: Geometry, summaries: Sequence[Summary], labels: int) -> np.ndarray | None:
    count, width = geometry.rows.shape
    if width > MOST_WHITENED:
        return None
    known = [one for one in summaries if one.spread]
    freedom = sum(one.freedom for one in known)
    share = _POOL_SHARE * count / (count + _POOL_PRIOR)
    covariance = np.float32(share) * geometry.covariance
    residuals = []
    for one in known:
        weight = (1 - share) * one.freedom / freedom / one.spread
        if one.residuals is not None:
            residuals.append(np.float32(np.sqrt(weight)) * one.residuals)
        elif one.scatter is not None:
            covariance += np.float32(weight) * one.scatter
    if residuals:
        stacked = np.vstack(residuals)
        covariance += stacked.T @ stacked
    own = labels * max(1, _USUAL_WIDTH / width)
    # Sources describe the target only roughly, however large they are.
    sphere = _SHRINKAGE * min(1, _WELL_KNOWN / (min(freedom, _WELL_KNOWN) + _OWN_WORTH * own + 1))
    sphere = max(sphere, _LEAST_SHRINKAGE) + (1 - share) * (not known)
    covariance[np.diag_indices(width)] += sphere / width
    return cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)


@ThreadpoolController().wrap(limits=1, user_api="blas")  # as `one_blas_thread` explains
def whiten(
    geometry: Geometry, sources: Sequence[Summary | None], classes: int, bulk: Summary | None = None
) -> Whitened:
    sources = [None if one is None or one.is_noise else one for one in sources]
    factor = _factor(
        geometry, [one for one in (*sources, bulk) if one], bulk.freedom if bulk else 0
    )

    def move(rows: np.ndarray) -> np.ndarray:
        if factor is None:
            return rows
        return solve_triangular(factor, rows.T.astype(np.float32), lower=True, check_finite=False).T

    rows = move(geometry.rows)
    scale = float(np.sqrt((rows**2).sum(1).mean())) or 1.0
    rows = np.ascontiguousarray(rows / scale)

    def class_means(summary: Summary) -> np.ndarray:
        return move((summary.means - geometry.centre) / geometry.scale) / scale

    means = np.zeros((len(sources), classes, rows.shape[1]), np.float32)
    centres, counts = np.zeros_like(means[:, 0]), np.zeros(means.shape[:2])
    for number, source in enumerate(sources):
        if source is None or np.count_nonzero(source.counts) < 2:
            continue
        known, counts[number] = source.counts > 0, source.counts
        if source.is_slope:
            slopes = source.means[known] if factor is None else source.means[known] @ factor
            means[number, known] = _as_means(slopes, rows) / CARRY_OVER
        else:
            own = class_means(source)[known]
            centres[number], means[number, known] = own.mean(0), own - own.mean(0)
    has_centre = np.array([bool(source and not source.is_slope) for source in sources], bool)
    sizes = bulk.counts if bulk else np.zeros(classes)
    sums = sizes[:, None] * class_means(bulk) if bulk else np.zeros(means.shape[1:])
    has_centre &= counts.any(1)
    rest = sums.astype(np.float32), sizes.astype(np.float32)
    return Whitened(geometry, factor, scale, rows, means, centres, counts, has_centre, *rest)


def _as_means(slopes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give a model's directions the length that the target's spread along them suggests."""
    slopes = unit_rows(slopes - slopes.mean(0))
    return slopes * np.sqrt((rows @ slopes.T).var(0).mean() * (len(slopes) - 1))
