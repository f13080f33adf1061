"""Predict a number: each source's own model, with a level, slopes and a correction from the labels.

With g_s the model of source s, the labels fit a Gaussian process:

    y = level + Σ_s β_s g_s(x) + linear(x) + curved(x) + noise

The prior mean of β_s is the source's share of the explained variance. The variances of the last
three terms are averaged over a grid, by their evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.methods.categories import Narrowed, WideCategories
from transfer_risk.methods.forest import bagged_forest
from transfer_risk.methods.kernel import Kernel, Scaler, on_centres, similarities
from transfer_risk.methods.linear import RIDGES, left_out
from transfer_risk.methods.predictors import Linear, Mixture
from transfer_risk.outcomes.classes import softmax

_MOST_LANDMARKS = 800  # of one expert, since the work grows as their cube
_CLEARLY = 2.0  # standard errors
_LEAST_SKILL = 0.01  # so that sources with none share the weight evenly
# Variances, as parts of the outcome's. Every combination counts as far as it explains the labels.
_LINEAR = (0.0, 0.1, 0.4, 1.5, 6.0)
_CURVED = (0.0, 0.5)
_NOISES = np.geomspace(0.002, 1.5, 14)
_LEVEL = 100.0  # a domain's level may be anywhere
_SLOPE = 0.15  # so that a source's slope may well be half or twice what its skill suggests
LEAST_LABELS = 3  # that show a level and a spread


@dataclass(frozen=True)
class Expert:
    """A model in its own units, with its errors on rows that it did not see."""

    model: Mixture
    residuals: np.ndarray
    deviation: float

    @property
    def skill(self) -> float:
        """The part of the outcome's variance that it explains."""
        return max(0.0, 1 - float(np.mean(self.residuals**2)) / self.deviation**2)


def _kernel_ridge(
    gram: np.ndarray, values: np.ndarray, worth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the duals and the held-out residuals under the ridge that makes those least."""
    roots = np.sqrt(worth)[:, None]
    strengths, axes = np.linalg.eigh(roots * gram * roots.T)
    inverses = 1 / (strengths.clip(0)[:, None] + RIDGES)
    duals = axes @ (inverses * (axes.T @ (roots * values[:, None])))
    errors = left_out(RIDGES * duals / roots, 1 - RIDGES * (axes**2 @ inverses), worth)
    best = np.mean(errors**2, 0).argmin()
    return (roots * duals)[:, best], errors[:, best]


def _smooth_parts(
    scaler: Scaler, points: np.ndarray, units: np.ndarray, duals: np.ndarray, level: float
) -> tuple[Linear, Kernel]:
    """Return the predictors that the `duals` of a linear and of a curved kernel stand for."""
    linear, curved = duals
    line = Linear((), scaler.centre, (linear @ points * scaler.gain)[None], np.array([level]))
    return line, on_centres(Kernel.on_rows((), scaler, points, curved[:, None], np.zeros(1)), units)


def learn_expert(
    features: np.ndarray,
    values: np.ndarray,
    units: np.ndarray,
    worth: np.ndarray,
    gains: np.ndarray,
    wide: WideCategories | None,
) -> Expert:
    """Average a kernel ridge on some of the rows and, for a table, a forest on them all.

    Only a table gives its `wide` categories.
    """
    rows = spaced(np.arange(len(values)), _MOST_LANDMARKS)
    scaler = Scaler(features.mean(0, dtype=np.float64), gains, False)
    points, level = scaler(features[rows], np.float64), float(values.mean())
    gram = points @ points.T + similarities(points, points)
    duals, residuals = _kernel_ridge(gram, values[rows] - level, worth[rows])
    smooth = _smooth_parts(scaler, points, units[rows], np.array([duals, duals]), level)
    model = Mixture((), smooth, np.ones(2))
    if wide is not None:
        narrowed = Narrowed.of(wide, features, values[:, None] - level, units, worth)
        forest, unseen = bagged_forest(narrowed, values, units, worth)
        model = Mixture((), (*smooth, forest), np.r_[model.weights, 1] / 2)
        residuals = (residuals + (values - unseen)[rows]) / 2
    return Expert(model, residuals, float(values.std()) or 1.0)


def runs_backwards(
    expert: Expert, features: np.ndarray, values: np.ndarray, worth: np.ndarray
) -> bool:
    """Whether a source's own predictions clearly fall where the labels rise."""
    if len(values) <= LEAST_LABELS or not values.std():
        return False
    views = expert.model.values(features)
    return bool(views.std() and np.corrcoef(views, values)[0, 1] < -_CLEARLY / np.sqrt(worth.sum()))


def _posteriors(gram: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the log evidence and the duals for each level of noise."""
    strengths, axes = np.linalg.eigh(gram)
    inverses = 1 / (strengths.clip(0)[:, None] + _NOISES)
    parts = axes.T @ wanted
    duals = axes @ (inverses * parts[:, None])
    # Little noise is rare, and a few labels could not rule it out.
    evidence = (np.log(inverses).sum(0) - parts**2 @ inverses) / 2 + np.log(_NOISES)
    return evidence, duals


def correct(
    experts: Sequence[Expert],
    features: np.ndarray,
    values: np.ndarray,
    units: np.ndarray,
    worth: np.ndarray,
    scaler: Scaler,
) -> tuple[Mixture, np.ndarray]:
    """Fit a Gaussian process to the target's labels. Also return the slope of each expert."""
    models = tuple(expert.model for expert in experts)
    if not len(values):
        even = np.full(len(experts), 1 / max(len(experts), 1))
        return Mixture((), models, even), even
    scales = np.array([expert.deviation for expert in experts])
    deviation = float(values.std()) if len(values) > LEAST_LABELS or not experts else 0.0
    deviation = deviation or (float(scales.mean()) if experts else 1.0)
    views = np.array([model.values(features) for model in models])
    views = views.reshape(len(experts), len(values)).T / scales
    centres = views.mean(0)
    views -= centres
    shares = np.array([expert.skill + _LEAST_SKILL for expert in experts])
    shares /= shares.sum()
    slopes_prior = _SLOPE * (np.outer(shares, shares) + np.diag(shares))
    wanted = (values - values.mean()) / deviation - views @ shares
    points = scaler(features, np.float64)
    known = _LEVEL + views @ slopes_prior @ views.T
    linear, curved = points @ points.T, similarities(points, points)
    grid = np.array(list(product(_LINEAR, _CURVED)))
    # A unit's rows share some of their noise, so only as many count as they are worth.
    roots = np.sqrt(worth)
    grams = (roots[:, None] * (known + a * linear + b * curved) * roots for a, b in grid)
    evidence, duals = map(
        np.array, zip(*(_posteriors(g, roots * wanted) for g in grams), strict=True)
    )
    evidence += (len(values) - worth.sum()) / 2 * np.log(_NOISES)
    chances = softmax(evidence.ravel()).reshape(evidence.shape)
    duals = np.einsum("gs,gns->gn", chances, duals) * roots
    slopes = shares + slopes_prior @ views.T @ duals.sum(0)
    level = values.mean() + deviation * (_LEVEL * duals.sum() - centres @ slopes)
    smooth = _smooth_parts(scaler, points, units, deviation * grid.T @ duals, level)
    return Mixture((), (*smooth, *models), np.r_[1, 1, deviation * slopes / scales]), slopes
