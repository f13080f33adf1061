"""Choose a task's next examples to label."""

from dataclasses import dataclass, field
from heapq import heappop, heappush

import numpy as np

from transfer_risk.core.arrays import TINY, spaced, unit_rows
from transfer_risk.data.classes import NO_CLASS, NONE_OF_THESE, place_of_class
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Plan, Task
from transfer_risk.methods.model import Model

_MOST_CANDIDATES = 3000  # of the pool, since each is compared with every other
_SHARPNESS = 4  # of the likeness of two points, so that a small cluster counts beside a large one


def choose_examples(
    points: np.ndarray, known: np.ndarray, doubt: np.ndarray, count: int
) -> np.ndarray:
    """Return `count` rows, each of which brings the most points nearer to a labelled one.

    So each is typical of a part that has no label yet. Doubtful points weigh more.
    """
    # Half of the weight is spread evenly. Labels from the borders alone would misplace the means.
    weights = (doubt + doubt.mean() + TINY).astype(points.dtype)
    likeness = np.exp(_SHARPNESS * (points @ points.T))
    nearest = np.exp(_SHARPNESS * (points @ known.T).max(1, initial=0))

    def loss(row: int) -> tuple[float, int]:
        return -float(np.maximum(likeness[row] - nearest, 0) @ weights), row

    # A row's gain only falls, so it need be computed again only when it comes to the top.
    heap, chosen = sorted(map(loss, range(len(points)))), list[int]()
    while len(chosen) < count:
        best = loss(heappop(heap)[1])
        if heap and best > heap[0]:
            heappush(heap, best)
        else:
            chosen.append(best[1])
            nearest = np.maximum(nearest, likeness[best[1]])
    return np.array(chosen)


def doubt_of(probabilities: np.ndarray) -> np.ndarray:
    """Return one less the lead of the best class over the next."""
    second, first = np.sort(probabilities, 1)[:, -2:].T
    return 1 - (first - second)


@dataclass(frozen=True)
class Choice:
    """Rows of the target, with the plan's label for each and its probability."""

    rows: list[int] = field(default_factory=list)
    suggestions: list[str | None] = field(default_factory=list)
    chances: list[float | None] = field(default_factory=list)


def can_predict(task: Task) -> bool:
    """Whether there is enough to fit a model to."""
    taught = any(source.classes for source in task.sources) or task.settings.plan.describe
    if not task.target.outcome.names(task.classes):
        return bool(task.classes) and bool(taught or task.counts.sum() > 2)
    return len(task.classes) > 1 and bool(taught or task.counts.all())


def with_suggestions(task: Task, model: Model | None, rows: np.ndarray) -> Choice:
    if model is None:
        return Choice(rows.tolist(), [None] * len(rows), [None] * len(rows))
    features = model.features_of(task.target, rows)
    found = model.outcome.predict(model.head, features, [], None)
    chances = found.probabilities.max(1).tolist() if model.classes else [None] * len(rows)
    return Choice(rows.tolist(), found.labels, chances)


def choose_at_random(task: Task, count: int, seed: int | None) -> Choice:
    """An audit has no suggestions, since they would sway the person who labels it."""
    rows = np.random.default_rng(seed).permutation(task.pool)[:count]
    return with_suggestions(task, None, rows)


def _points(task: Task, plan: Plan, weights: dict[str, float], rows: np.ndarray) -> np.ndarray:
    parts = []
    for encoder in plan.encoders:
        features = task.target.features(encoder, plan.transport)[rows]
        gain = np.float32(np.sqrt(weights[encoder.name]))
        parts.append(gain * unit_rows(features - features.mean(0)))
    return np.hstack(parts)


def choose(task: Task, count: int, planner: Planner | None) -> Choice:
    """With no model yet, the choice simply covers the pool."""
    pool, labelled = task.pool, task.sample[task.sample_labels >= 0]
    # A second example of the same content teaches least, so those are taken last.
    digests = task.target.digests
    fresh = pool[np.unique(digests[pool], return_index=True)[1]]
    answered = np.r_[labelled, task.target.rows_labelled(*NO_CLASS)]
    fresh = fresh[~np.isin(digests[fresh], digests[answered])]
    pool = np.r_[fresh, spaced(np.setdiff1d(pool, fresh), max(0, count - len(fresh)))]
    pool = pool[:: 1 + (len(pool) - 1) // max(_MOST_CANDIDATES, 2 * count)] if len(pool) else pool
    count = min(count, len(pool))
    if not count:
        return Choice()
    plan, model, doubt = task.plan(task.sources), None, np.ones(len(pool))
    weights = plan.even_weights
    if planner and can_predict(task):
        plan = planner.best
        model, weights = planner.train(plan), planner.fit(plan).encoders
    if model is not None and model.classes:
        features = task.features(plan, pool)
        doubt = doubt_of(model.head.probabilities(features))
        if model.reference:  # a model is often sure of a class that it has never seen
            doubt = np.maximum(doubt, model.reference.unfamiliarity(features))
        if positive := task.settings.plan.positive:  # seek that class out, among its likeliest
            chances = model.head.probabilities(features)[:, place_of_class(positive, model.classes)]
            likeliest = np.argsort(-chances, kind="stable")[: 2 * count]
            pool, doubt = pool[likeliest], chances[likeliest]
    rows = np.r_[pool, labelled, task.target.rows_labelled(NONE_OF_THESE)]
    points, known = np.split(_points(task, plan, weights, rows), [len(pool)])
    return with_suggestions(task, model, pool[choose_examples(points, known, doubt, count)])
