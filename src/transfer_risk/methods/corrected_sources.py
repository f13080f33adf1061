"""Predict a number: each source's own model, with a level, slopes and a correction from the labels.

docs/classifier.md has the equations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from transfer_risk.methods.forest import grow_forest
from transfer_risk.methods.kernel import Scaler, on_centres, similarities
from transfer_risk.methods.predictors import Linear, Sum
from transfer_risk.outcomes.classes import softmax

# Variances, as parts of the outcome's. Every combination counts as far as it explains the labels.
_LINEAR = (0.0, 0.1, 0.4, 1.5, 6.0)
_CURVED = (0.0, 0.5)
_NOISES = np.geomspace(0.002, 1.5, 14)
_LEVEL = 100.0
_SLOPE = 0.15


@dataclass(frozen=True)
class Expert:
    """A model in its own units, with its errors on rows that it did not see."""

    model: Sum
    residuals: np.ndarray
    deviation: float

    @property
    def skill(self) -> float:
        """The part of the outcome's variance that it explains."""
        return max(0.0, 1 - float(np.mean(self.residuals**2)) / self.deviation**2)


def _ridge(gram: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the duals and the held-out residuals under the ridge that makes those least."""
    strengths, axes = np.linalg.eigh(gram)
    inverses = 1 / (strengths.clip(0)[:, None] + np.geomspace(1e-3, 100, 11))
    duals = axes @ (inverses * (axes.T @ values)[:, None])
    residuals = duals / (axes**2 @ inverses)
    best = np.mean(residuals**2, 0).argmin()
    return duals[:, best], residuals[:, best]


def _smooth_parts(
    scaler: Scaler, points: np.ndarray, linear: np.ndarray, curved: np.ndarray
) -> list:
    """Return the members that the duals of a linear and of a curved kernel stand for."""
    weight = (linear @ points * scaler.gain)[None]
    return [
        Linear((), scaler.centre, weight, np.zeros(1)),
        on_centres(scaler, points, curved[:, None], np.zeros(1), ()),
    ]


def learn_expert(
    features: np.ndarray, values: np.ndarray, gains: np.ndarray, is_table: bool, most: int
) -> Expert:
    """Average a kernel ridge on at most `most` rows and, for a table, a forest on them all."""
    rows = slice(None, None, 1 + (len(values) - 1) // most)
    scaler = Scaler(features.mean(0, dtype=np.float64), gains, False)
    points, level = scaler(features[rows], np.float64), values.mean()
    gram = points @ points.T + similarities(points, points)
    duals, residuals = _ridge(gram, values[rows] - level)
    members = _smooth_parts(scaler, points, duals, duals)
    members[0].bias += level
    if is_table:
        ones = np.ones(len(values))
        forest, unseen = grow_forest(features, values[:, None] - level, ones, ones, ())
        forest.bias += level
        members = [member.scaled(0.5) for member in (*members, forest)]
        residuals = (residuals + (values - level - unseen[:, 0])[rows]) / 2
    return Expert(Sum(tuple(members)), residuals, float(values.std()) or 1.0)


def correct(
    experts: Sequence[Expert], features: np.ndarray, values: np.ndarray, scaler: Scaler
) -> tuple[Sum, np.ndarray]:
    """Fit a Gaussian process to the target's labels. Also return the slope of each expert."""
    deviation = float(values.std()) if len(values) > 3 or not experts else 0.0
    deviation = deviation or float(np.mean([expert.deviation for expert in experts] or [1.0]))
    scales = np.array([expert.deviation for expert in experts])
    views = np.array([expert.model.values(features) for expert in experts])
    views = views.reshape(len(experts), len(values)).T / scales
    centres = views.mean(0)
    views -= centres
    shares = np.array([expert.skill + 0.01 for expert in experts])
    shares /= shares.sum()
    slopes_prior = _SLOPE * (np.outer(shares, shares) + np.diag(shares))
    wanted = (values - values.mean()) / deviation - views @ shares
    points = scaler(features, np.float64)
    known = _LEVEL + views @ slopes_prior @ views.T
    linear, curved = points @ points.T, similarities(points, points)
    grid = np.array(list(product(_LINEAR, _CURVED)))
    fits = [_posteriors(known + a * linear + b * curved, wanted) for a, b in grid]
    evidence, duals = map(np.array, zip(*fits, strict=True))
    chances = softmax(evidence.ravel()).reshape(evidence.shape)
    duals = np.einsum("gs,gns->gn", chances, duals)
    slopes = shares + slopes_prior @ views.T @ duals.sum(0)
    members = _smooth_parts(scaler, points, *(deviation * grid.T @ duals))
    members[0].bias += values.mean() + deviation * (_LEVEL * duals.sum() - centres @ slopes)
    for expert, slope in zip(experts, deviation * slopes / scales, strict=True):
        members += [member.scaled(slope) for member in expert.model.members]
    return Sum(tuple(members)), slopes


def _posteriors(gram: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the log evidence and the duals for each level of noise."""
    strengths, axes = np.linalg.eigh(gram)
    inverses = 1 / (strengths.clip(0)[:, None] + _NOISES)
    parts = axes.T @ wanted
    duals = axes @ (inverses * parts[:, None])
    # Little noise is rare, and a few labels could not rule it out.
    evidence = 0.5 * (np.log(inverses).sum(0) - parts**2 @ inverses) + np.log(_NOISES)
    return evidence, duals
