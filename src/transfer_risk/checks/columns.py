"""Which of a table's columns matter, differ between domains, or give the label away."""

import shlex
from collections.abc import Iterator

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.engine.task import Task
from transfer_risk.methods.neighbours import purity
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.features import row_digests
from transfer_risk.modalities.tables.modality import column_places, columns_of_kind

_ROWS = 2000
_LEAST_LABELS = 30
_GIVES_AWAY = 0.98
_UNIT_RATIO = 2.0


def _largest_first(values: dict[str, float]) -> dict[str, float]:
    return dict(sorted(values.items(), key=lambda item: -item[1]))


def differences(task: Task, source: Dataset | None) -> dict[str, float]:
    """Return how far each column's mean lies from the target's, in deviations within a domain."""
    if source is None or not source.modality.has_columns:
        return {}
    places = column_places(task.encoders[0])
    ours, theirs = (data.features(task.encoders[0]) for data in (task.target, source))
    gaps, spreads = (ours.mean(0) - theirs.mean(0)) ** 2, (ours.var(0) + theirs.var(0)) / 2
    sizes = {t: (gaps[c].sum() / (spreads[c].sum() + 0.01)) ** 0.5 for t, c in places.items()}
    return _largest_first({title: float(size) for title, size in sizes.items()})


def _tells_label(data: Dataset, rows: np.ndarray, cells: np.ndarray, values: np.ndarray) -> bool:
    """Whether rows that are neighbours in this column nearly always share their label."""
    order = np.argsort(row_digests(cells), kind="stable")
    if len(data.classes) > 1:
        neighbours = np.roll(np.arange(len(rows)), 1)[:, None]
        return purity(data.labels[rows][order], neighbours) > _GIVES_AWAY - 2 / len(rows) ** 0.75
    return bool(np.mean(np.diff(values[order]) ** 2) < 2 * (1 - _GIVES_AWAY) * values.var())


def _leaks(task: Task) -> Iterator[str]:
    data = max(task.datasets, key=lambda one: np.sum(one.labels >= 0))
    rows = np.random.default_rng(0).permutation(np.flatnonzero(data.labels >= 0))[:_ROWS]
    if len(rows) < _LEAST_LABELS:
        return
    features = data.features(task.encoders[0])[rows]
    values = data.values[rows] if len(data.classes) == 1 else np.empty(0)
    for title, columns in column_places(task.encoders[0]).items():
        if _tells_label(data, rows, features[:, columns], values):
            yield (
                f"In {data.name}, the column {title!r} gives the label away. If it is not known "
                f"when you predict, leave it out with --ignore {shlex.quote(title)}."
            )


def _quartiles(task: Task, data: Dataset) -> dict[str, np.ndarray]:
    some = data.take(spaced(np.arange(len(data)), _ROWS))
    numbers = columns_of_kind(some, task.encoders[0], "number").items()
    filled = ((title, values[np.isfinite(values)]) for title, values in numbers)
    return {title: np.quantile(one, [0.25, 0.5, 0.75]) for title, one in filled if len(one) > 9}


def _other_units(task: Task) -> Iterator[str]:
    """A change of unit multiplies all three quartiles by about one factor."""
    ours = _quartiles(task, task.target)
    for data in task.datasets[1:]:
        for title, theirs in _quartiles(task, data).items():
            if title in ours and min(ours[title][0], theirs[0]) > 0:
                ratios = np.log(theirs / ours[title])
                apart = theirs[0] > ours[title][2] or theirs[2] < ours[title][0]
                if apart and np.abs(ratios).min() > np.log(_UNIT_RATIO) and np.ptp(ratios) < 0.7:
                    yield (
                        f"The column {title!r} is about {np.exp(ratios[1]):.3g} times as large in "
                        f"{data.name} as in {task.target.name}. If its unit differs, convert it."
                    )


def column_findings(task: Task) -> list[str]:
    return [*_leaks(task), *_other_units(task)] if task.target.modality.has_columns else []
