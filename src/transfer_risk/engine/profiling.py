"""Sum up the columns that a model was built on, so that it can tell when they change."""

from collections.abc import Sequence

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.data.profile import Profile
from transfer_risk.data.units import LEAST_UNITS, design_effect
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.task import Plan, Task
from transfer_risk.methods.explaining import Places
from transfer_risk.methods.reference import typical_rows
from transfer_risk.modalities.tables.modality import column_places, readings_of

_BACKGROUND = 32  # rows
_FEW_UNITS = 10  # which cannot show how alike their rows are, and so count once each
_PERIODS = 8
_LEAST_IN_PERIOD = 3
_BEYOND_NOISE = 2.5  # times the variance that chance gives the periods' means
_MOST_ROWS = 20_000  # of a domain, that show a feature's bounds


def summary(values: np.ndarray, units: np.ndarray) -> tuple[float, float, float]:
    """Return the mean, the variance and the number of independent rows, gaps aside."""
    known = ~np.isnan(values)
    if not known.any():
        return 0.0, 0.0, 0.0
    values, units = values[known], units[known]
    count = float(len(np.unique(units)))
    if _FEW_UNITS < count < len(units):
        count = len(values) / design_effect(values, units)
    return float(values.mean()), float(values.var()), count


def _wander(values: np.ndarray, periods: Sequence[np.ndarray]) -> np.ndarray:
    """Return each column's variance between the periods, where that is beyond their noise."""
    if not periods:
        return np.zeros(values.shape[1])
    known = ~np.isnan(values)
    centred = np.where(known, values - np.nansum(values, 0) / known.sum(0).clip(1), 0)
    counts = np.array([known[rows].sum(0) for rows in periods]).clip(1)
    means = np.array([centred[rows].sum(0) for rows in periods]) / counts
    between, whole = means.var(0, ddof=1), (centred**2).sum(0) / known.sum(0).clip(1)
    noise = (whole - means.var(0)) * (1 / counts).mean(0)
    return np.where(between > _BEYOND_NOISE * noise, between, 0)


def _periods(times: np.ndarray) -> list[np.ndarray]:
    rows = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    return np.array_split(rows, _PERIODS) if len(rows) >= _PERIODS * _LEAST_IN_PERIOD else []


def _only_just_known(task: Task, features: np.ndarray, repeats: float) -> np.ndarray:
    """Mark the rows of a category that the model would not know without them."""
    counts = np.sum([data.features(task.encoders[0]).sum(0) for data in task.datasets], 0)
    return features * (counts <= LEAST_UNITS * repeats) > 0


def _table_figures(
    task: Task, rows: np.ndarray, units: np.ndarray, periods: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    from transfer_risk.modalities.tables.columns import Category
    from transfer_risk.modalities.tables.statistics import statistics

    encoder = task.encoders[0]
    readings = readings_of(task.target.take(rows), encoder)
    moments = np.array([one.moments() for one in readings]).reshape(-1, 2)
    found = list(statistics(readings, moments))
    rare = _only_just_known(task, task.target.features(encoder)[rows], len(rows) / len(set(units)))
    places = list(column_places(encoder).values())
    for one in found:
        if one.kind == "new values" and type(readings[one.place].column) is Category:
            np.maximum(one.values, rare[:, places[one.place]].any(1), out=one.values)
    values = np.array([one.values for one in found]).reshape(-1, len(rows))
    summaries = np.array([summary(one, units) for one in values]).reshape(-1, 3)
    return moments, np.c_[summaries, _wander(values.T, periods)]


def _background(features: np.ndarray, units: np.ndarray, places: Places) -> np.ndarray:
    """Each value is the mean of some units that are alike in that column. No row is anyone's."""
    rng, features = np.random.default_rng(0), features[np.unique(units, return_index=True)[1]]
    count = int(np.clip(len(features) // LEAST_UNITS, 1, _BACKGROUND))
    starts = np.arange(count) * len(features) // count
    rows, sizes = (
        np.zeros((count, features.shape[1]), np.float32),
        np.diff([*starts, len(features)]),
    )
    for own in places.values():
        ranked = features[:, own][np.lexsort(features[:, own].T[::-1])]
        rows[:, own] = rng.permutation(np.add.reduceat(ranked, starts) / sizes[:, None])
    return rows


def profile_of(materials: Materials, plan: Plan, places: Places) -> Profile:
    """The bounds are rounded outwards to whole deviations, so they show no row's value."""
    task, links = materials.task, materials.relations.links(plan.encoders)[materials.task.target]
    rows = task.sample[typical_rows(task.sample_labels)]
    features, units, periods = (
        task.features(plan, rows),
        links.units[rows],
        _periods(links.times[rows]),
    )
    usual, steps = features.mean(0), features.std(0)
    steps[steps == 0] = 1
    parts = [
        data.joined(plan.encoders, rows=spaced(np.arange(len(data)), _MOST_ROWS))
        for data in (task.target, *(one.data for one in plan.sources if one.data))
    ]
    below = np.ceil((usual - np.min([part.min(0) for part in parts], 0)) / steps)
    above = np.ceil((np.max([part.max(0) for part in parts], 0) - usual) / steps)
    moving, moments, figures = np.zeros(len(usual), bool), np.empty((0, 2)), np.empty((0, 4))
    if task.target.modality.has_columns:
        moments, figures = _table_figures(task, rows, units, periods)
        wander, dates = _wander(features, periods), materials.dates(plan)
        for own in column_places(plan.encoders[0]).values():
            moving[own] = own[0] in dates or (wander[own] > 0)
    # Three spreads reach as far as any row does, even in a rare category.
    spreads = steps * np.maximum(1, np.maximum(below, above) / 3)
    bounds = usual - below * steps, usual + above * steps
    background = _background(features, units, places)
    return Profile(
        usual, spreads, *bounds, moving, background, moments, figures, np.array([len(set(units))])
    )
