"""Fit and forecast a plan whose outcome is a number."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.core.errors import InputError
from transfer_risk.engine.fit import LATEST_NOTE, Builder, Fit
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, Task
from transfer_risk.forecast.errors import error_gain, forecast_error
from transfer_risk.forecast.judging import Gain
from transfer_risk.forecast.trial import design_effect, run_trial
from transfer_risk.methods.corrected_sources import correct
from transfer_risk.methods.kernel import Scaler
from transfer_risk.methods.model import Model
from transfer_risk.methods.pooled import boosting, ridge
from transfer_risk.methods.predictors import Sum
from transfer_risk.methods.stack import stack_weights
from transfer_risk.outcomes.numbers import error_interval
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import MemberScore

# Each member's weight before any label is seen.
PRIOR = {"corrected sources": 0.5, "pooled linear": 0.1, "evened linear": 0.1, "boosting": 0.3}
_MOST_LABELS = 400  # that correct the sources
_LEAST_LABELS = 3
_FAR = 4.0  # robust deviations, at which a number is as likely wrong as right
_CLEARLY = 2.0  # standard errors


@dataclass(frozen=True)
class NumberFit(Fit):
    values: np.ndarray

    @property
    def residuals(self) -> np.ndarray:
        return self.values[self.held_out_rows] - self.trial.answers[self.trial.held_out, 0]

    def marks(self) -> Marks:
        values = self.values[self.held_out_rows]
        return Marks(values, values - self.residuals, 0 * values, self.residuals**2)

    def doubts(self, model: Model, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
        features = model.features_of(self.task.target, rows)
        seen = model.head.values(features)[:, None]
        answers = self.answers_for(rows, seen, self.trial.answers)[:, 0]
        gaps = np.abs(self.values[rows] - answers)
        sizes = gaps / (1.48 * np.median(gaps) + 1e-12)
        return sizes**4 / (sizes**4 + _FAR**4), [f"{value:.4g}" for value in answers]

    def gain_over(self, alone: Any) -> Gain | None:
        _, ours, theirs = np.intersect1d(self.held_out_rows, alone.held_out_rows, False, True)
        return error_gain(self.residuals[ours], alone.residuals[theirs]) if len(ours) > 2 else None


def can_stand_alone(task: Task) -> bool:
    return bool(task.counts.sum() >= _LEAST_LABELS)


def harmful_sources(materials: Materials, plan: Plan) -> list[Source]:
    """Return the sources whose own predictions clearly fall where the labels rise."""
    task = materials.task
    rows = spaced(task.labelled, _MOST_LABELS)
    values, found = task.target.values[rows], []
    for source in plan.sources if len(rows) > _LEAST_LABELS and values.std() else ():
        if own := materials.expert(source, plan.encoders):
            views = own.model.values(task.features(plan, rows))
            if views.std() and np.corrcoef(views, values)[0, 1] < -_CLEARLY / len(rows) ** 0.5:
                found.append(source)
    return found


class NumberMembers:
    """The learners of a number, which can be fitted to any part of the labels."""

    def __init__(self, materials: Materials, plan: Plan) -> None:
        self._task = task = materials.task
        self._materials, self._plan = materials, plan
        found = {source: materials.expert(source, plan.encoders) for source in plan.sources}
        self.experts = {source: own for source, own in found.items() if own}
        self.values = task.target.values
        self.sample = task.features(plan, task.sample)
        self.pool = materials.pool(plan, list(self.experts), plan.even_weights.values())
        self.names = list(PRIOR)[: 4 if self.pool.is_table else 3]

    def _corrected(self, rows: np.ndarray) -> tuple[Sum, np.ndarray]:
        experts = list(self.experts.values())
        if not len(rows):
            parts = (m.scaled(1 / len(experts)) for one in experts for m in one.model.members)
            return Sum(tuple(parts)), np.full(len(experts), 1 / len(experts))
        gains = self._materials.gains(self._plan, self._plan.even_weights.values())
        scaler = Scaler(self.sample.mean(0, dtype=np.float64), gains, False)
        features = self._task.features(self._plan, rows)
        return correct(experts, features, self.values[rows], scaler)

    def fit(self, labels: np.ndarray) -> tuple[list[Sum], np.ndarray]:
        """Return each member's model, and the slope that the first gives each source."""
        task, pool = self._task, self.pool
        first, slopes = self._corrected(spaced(task.sample[labels >= 0], _MOST_LABELS))
        kept = np.ones(len(pool.targets), bool)
        kept[pool.domains == 0] = self._materials.relations.still_labelled(labels)[task.labelled]
        others: list[Any] = [
            ridge(pool, pool.row_weights(kept, evened)) for evened in (False, True)
        ]
        others += [boosting(pool, kept)] if pool.is_table else []
        return [first, *(Sum((model,)) for model in others)], slopes

    def answers(self, models: list[Sum], rows: np.ndarray) -> np.ndarray:
        """Return the sample's answers, shaped (rows, members, 1). Other rows are left at 0."""
        found = np.zeros((len(self.sample), len(models), 1))
        found[rows, :, 0] = np.column_stack([model.values(self.sample[rows]) for model in models])
        return found

    def held_out(self, labels: np.ndarray) -> np.ndarray:
        hidden = (self._task.labels[self._task.sample] >= 0) & (labels < 0)
        return self.answers(self.fit(labels)[0], np.flatnonzero(hidden))


def fit(materials: Materials, plan: Plan) -> tuple[Fit, Builder]:
    task, layout = materials.task, materials.relations.layout(plan)
    members = NumberMembers(materials, plan)
    if not (members.experts or can_stand_alone(task)):
        raise InputError(f"With no source, it takes {_LEAST_LABELS} labels. Label some more.")
    models, slopes = members.fit(layout.labels)
    blank, known = np.zeros((len(layout.labels), len(models), 1)), np.array([bool(members.experts)])
    trial = run_trial(members.held_out, blank, layout, known, np.ones(1))
    values, held = members.values[task.sample], trial.held_out
    groups = None if layout.groups is None else layout.groups[held]
    errors = trial.answers[held, :, 0] - values[held, None]
    effect = design_effect(errors[:, 0] ** 2, groups)
    prior = np.array([PRIOR[name] for name in members.names])
    worth = np.full(held.sum(), 1 / effect)
    weights = stack_weights(trial.answers[held], values[held, None], prior, worth)
    residuals, notes = errors @ weights, materials.left_out(plan, _MOST_LABELS)
    judged = partial(forecast_error, list(members.experts.values()), members.sample)
    forecast, half_width = judged(effect, residuals)
    if len(latest := layout.latest()):
        late = members.held_out(layout.without(latest))[latest, :, 0] @ weights - values[latest]
        if layout.in_order or error_interval(late**2)[0] > forecast.value:
            notes.append(LATEST_NOTE)
            least = forecast.interval[0]
            forecast, half_width = judged(layout.repeats(latest, late**2), late)
            if not layout.goes_on:
                forecast = replace(forecast, interval=(least, forecast.interval[1]))
    given = members.values[task.labelled]
    forecast = replace(forecast, baseline=float(given.std(ddof=1)) if len(given) > 2 else None)
    parts = [m.scaled(w) for one, w in zip(models, weights, strict=True) if w for m in one.members]
    head = Sum(tuple(parts), half_width, 0.0 if members.pool.targets.min() >= 0 else -np.inf)
    shares = (slopes.clip(0) / max(1, slopes.clip(0).sum())).tolist()
    scores = np.sqrt(np.mean(errors**2, 0)).tolist() if trial.is_checked else [None] * len(models)
    found = NumberFit(
        task,
        forecast,
        replace(trial, answers=np.einsum("nmk,m->nk", trial.answers, weights)),
        {source.name: 0.0 for source in plan.sources}
        | {source.name: share for source, share in zip(members.experts, shares, strict=True)},
        plan.even_weights,
        dict(zip(members.names, map(MemberScore, weights.tolist(), scores), strict=True)),
        notes,
        members.values,
    )
    return found, partial(task.model, plan, head)
