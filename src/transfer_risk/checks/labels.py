"""Doubt each label of a target, and find its copies and the examples that fit no class."""

import numpy as np

from transfer_risk.engine.choosing import AnyPlanner
from transfer_risk.engine.numbers import NumberPlanner
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.spelling import misspelt_classes
from transfer_risk.engine.task import Task
from transfer_risk.forecast.selection import choose_examples
from transfer_risk.methods.model import Model
from transfer_risk.methods.reference import UNFAMILIAR

_FAR = 4.0  # robust deviations, at which a number is as likely wrong as right
_MOST_CLUSTERS = 4


def _doubt_classes(planner: Planner, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    task, expected = planner.task, planner.forecast(planner.best)
    model, trial = planner.train(planner.best), expected.trial
    features = task.target.joined(model.encoders, model.input_transport, rows)
    logits = model.head.logits(features) / expected.estimate.factor
    # A row of the sample, and any copy of it, is judged by a fit that did not see it.
    sampled = task.target.digests[task.sample.rows[trial.labels >= 0]].tolist()
    unseen = dict(zip(sampled, trial.logits[trial.labels >= 0], strict=True))
    for place, digest in enumerate(task.target.digests[rows].tolist()):
        logits[place] = unseen.get(digest, logits[place])
    doubt = expected.noise.doubt(logits, task.labels[rows])
    logits[np.arange(len(rows)), task.labels[rows]] = -np.inf
    suggestions = [task.classes[label] for label in logits.argmax(1)]
    misspelt = misspelt_classes(task)
    for place, label in enumerate(task.labels[rows]):
        if task.classes[label] in misspelt:
            doubt[place], suggestions[place] = 1.0, misspelt[task.classes[label]]
    return doubt, suggestions


def _doubt_numbers(planner: NumberPlanner, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    fit = planner.fit(planner.best)
    values = planner.values[rows]
    residuals = values - fit.head.values(planner.task.target.joined(planner.best.encoders)[rows])
    residuals[np.searchsorted(rows, fit.rows)] = fit.residuals
    sizes = np.abs(residuals) / (1.48 * np.median(np.abs(residuals)) + 1e-12)
    return sizes**4 / (sizes**4 + _FAR**4), [f"{value:.4g}" for value in values - residuals]


def doubt_labels(planner: AnyPlanner) -> tuple[np.ndarray, dict[int, str]]:
    """Return each row's chance of a wrong label, which is 0 for none, and the likeliest other."""
    rows = np.flatnonzero(planner.task.labels >= 0)
    doubt = np.zeros(len(planner.task.labels))
    if not len(rows):
        return doubt, {}
    if isinstance(planner, NumberPlanner):
        doubt[rows], suggestions = _doubt_numbers(planner, rows)
    else:
        doubt[rows], suggestions = _doubt_classes(planner, rows)
    return doubt, dict(zip(rows.tolist(), suggestions, strict=True))


def copies_among(task: Task) -> list[list[int]]:
    """Return the groups of labelled rows that are copies or near copies of each other."""
    if not task.target.is_distinctive:
        return []
    digests, sample = task.target.digests, task.sample.rows
    first = digests[sample[task.overlaps.groups(task.plan(task.sources).encoders)]]
    leaders = dict(zip(digests[sample].tolist(), first.tolist(), strict=True))
    groups: dict[object, list[int]] = {}
    for row in np.flatnonzero(task.labels >= 0).tolist():
        groups.setdefault(leaders.get(digests[row], digests[row]), []).append(row)
    return [rows for rows in groups.values() if len(rows) > 1]


def unfamiliar_part(task: Task, model: Model) -> tuple[float | None, list[list[int]]]:
    """Return the share of the pool that fits no class, and such rows in clusters, largest first."""
    rows = task.sample.rows[task.labels[task.sample.rows] < 0]
    if model.reference is None or not model.classes:
        return None, []
    features = task.target.joined(model.encoders, model.input_transport, rows)
    share = model.reference.unfamiliar_share(features)
    if share is not None:
        answered = len(task.target.strangers)
        share = (share * len(task.sample.pool) + answered) / (len(task.sample.pool) + answered)
    strange = model.reference.unfamiliarity(features) > UNFAMILIAR
    if not (share and strange.any()):
        return share, []
    rows, points = rows[strange], model.reference.lens(features[strange])
    count = min(_MOST_CLUSTERS, 1 + len(rows) // 10)
    centres = points[choose_examples(points, points[:0], np.ones(len(rows)), count, task.seed)]
    gaps = np.linalg.norm(points[:, None] - centres, axis=2)
    order = np.argsort(gaps.min(1))
    clusters = [rows[order][gaps.argmin(1)[order] == number] for number in range(count)]
    return share, [cluster.tolist() for cluster in clusters if len(cluster)]
