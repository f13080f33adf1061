"""Measure labels by what the user named: their cost, or how well they find one class."""

from statistics import NormalDist

import numpy as np

from transfer_risk.data.classes import positions
from transfer_risk.data.units import design_effect
from transfer_risk.outcomes.classes import Z_90, wilson_interval
from transfer_risk.outcomes.decision import Decision
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import DecisionFigures, Difference, Estimate


def standard_error(values: np.ndarray, groups: np.ndarray | None) -> float:
    """Return that of the values' mean. Related rows are worth fewer independent ones."""
    return float(np.sqrt(values.var() * design_effect(values, groups) / max(len(values) - 1, 1)))


def share_of(hits: np.ndarray, groups: np.ndarray | None) -> Estimate | None:
    if not len(hits):
        return None
    share = float(hits.mean())
    return Estimate(share, wilson_interval(share, len(hits) / design_effect(1.0 * hits, groups)))


def costs_of(marks: Marks, decision: Decision) -> np.ndarray:
    return marks.losses * decision.stakes(marks.labels.tolist())


def finds(marks: Marks, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Mark the examples that are of this class, and those that were taken for it."""
    ours, theirs = (
        positions(side.tolist(), [name]) == 0 for side in (marks.labels, marks.predicted)
    )
    return ours, theirs


def _f1_parts(marks: Marks, name: str) -> np.ndarray:
    """Return values whose mean is the F1 score, and whose spread gives its noise."""
    is_it, taken = finds(marks, name)
    named = 1.0 * is_it + taken
    score = 2 * np.sum(is_it & taken) / (named.sum() or 1)
    return score + (2.0 * (is_it & taken) - score * named) / (named.mean() or 1)


def _cost(costs: np.ndarray, dearest: float, groups: np.ndarray | None) -> Estimate:
    """The test set may have missed a dear mistake, so one is imagined."""
    mean, error = float(costs.mean()), standard_error(costs, groups)
    high = mean + Z_90 * float(np.hypot(error, dearest / len(costs)))
    return Estimate(mean, (max(0.0, mean - Z_90 * error), high))


def measured_figures(
    marks: Marks, decision: Decision, groups: np.ndarray | None = None
) -> DecisionFigures | None:
    if decision.focus is None:
        return None
    is_it, taken = finds(marks, decision.focus)
    recall, precision = (
        share_of((is_it & taken)[rows], None if groups is None else groups[rows])
        for rows in (is_it, taken)
    )
    parts = _f1_parts(marks, decision.focus)
    half = Z_90 * float(np.hypot(standard_error(parts, groups), 1 / (is_it.sum() + 1)))
    score = float(parts.mean())
    f1 = Estimate(score, (max(0.0, score - half), min(1.0, score + half)))
    cost, baseline = None, 2 * float(is_it.mean()) / (1 + float(is_it.mean()))
    if decision.costs:
        stakes = decision.stakes(marks.labels.tolist())
        saved = np.bincount(np.unique(marks.labels, return_inverse=True)[1], stakes)
        cost = _cost(costs_of(marks, decision), float(stakes.max()), groups)
        baseline = float(stakes.sum() - saved.max()) / len(stakes)
    named = decision.focus, decision.costs, decision.threshold
    return DecisionFigures(*named, cost, recall, precision, f1, baseline)


def compare_by(
    decision: Decision, first: Marks, second: Marks, groups: np.ndarray | None
) -> Difference:
    """A paired test of the cost, or with no costs, of the F1 score of the named class."""
    assert decision.focus is not None
    ours, theirs = (
        costs_of(marks, decision) if decision.costs else _f1_parts(marks, decision.focus)
        for marks in (first, second)
    )
    gap, noise = float(np.mean(ours - theirs)), standard_error(ours - theirs, groups)
    p = 2 * NormalDist().cdf(-abs(gap) / noise) if noise else float(not gap)
    return Difference(
        other_accuracy=float(1 - second.losses.mean()),
        difference=gap,
        interval=(gap - Z_90 * noise, gap + Z_90 * noise),
        p_value=p,
        beyond_noise=p < 0.05,
        measure="cost" if decision.costs else "f1",
        other=float(theirs.mean()),
    )
