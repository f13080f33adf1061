"""Choose a task's next examples to label."""

import warnings
from dataclasses import dataclass, field

import numpy as np

from transfer_risk.core.arrays import TINY, spaced, unit_rows
from transfer_risk.data.classes import NO_CLASS, NONE_OF_THESE, place_of_class
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Plan, Task
from transfer_risk.methods.model import Model

_MOST_CANDIDATES = 3000  # of the pool, since k-means takes time with each
_STARTS = 3  # of k-means, so that one poor start does no harm
_SHARPNESS = 4  # of the likeness of two points, so that a small cluster counts beside a large one


def choose_examples(
    points: np.ndarray, known: np.ndarray, doubt: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Return `count` rows: the medoids of a k-means in which doubtful points weigh more.

    A medoid is typical of its cluster, and no two are alike. The heaviest cluster comes first.
    """
    from sklearn.cluster import KMeans  # takes a second to load
    from sklearn.exceptions import ConvergenceWarning

    if len(known):  # an example beside a labelled one has little to add
        doubt = doubt * (1 - (points @ known.T).max(1).clip(0, 1))
    # Half of the weight is spread evenly. Labels from the borders alone would misplace the means.
    weights = doubt + doubt.mean() + TINY
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal points
        clusters = KMeans(count, n_init=_STARTS, random_state=seed).fit(
            points, sample_weight=weights
        )
    gaps = clusters.transform(points)
    chosen: list[int] = []
    for cluster in np.argsort(-np.bincount(clusters.labels_, weights, count), kind="stable"):
        chosen.append(int(gaps[:, cluster].argmin()))
        gaps[chosen[-1]] = np.inf
    return np.array(chosen)


def cover(points: np.ndarray, known: np.ndarray, count: int) -> np.ndarray:
    """Return `count` rows, each of which brings the most points nearer to a labelled one.

    So each is typical of a part that has no label yet, which is where new classes are.
    """
    likeness = np.exp(_SHARPNESS * (points @ points.T))
    nearest = np.exp(_SHARPNESS * (points @ known.T).max(1, initial=0))
    chosen: list[int] = []
    for _ in range(count):
        gains = np.maximum(likeness, nearest).sum(1)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        nearest = np.maximum(nearest, likeness[chosen[-1]])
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


def unit_points(task: Task, plan: Plan, weights: dict[str, float], rows: np.ndarray) -> np.ndarray:
    """Return these rows as directions from their mean, with each encoder at its weight."""
    parts = []
    for encoder in plan.encoders:
        features = task.target.features(encoder, plan.transport)[rows]
        gain = np.float32(np.sqrt(weights[encoder.name]))
        parts.append(gain * unit_rows(features - features.mean(0)))
    return np.hstack(parts)


def choose(task: Task, count: int, planner: Planner | None, seeks_classes: bool = False) -> Choice:
    """With no model yet, no example is more doubtful than another."""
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
        features = model.features_of(task.target, pool)
        doubt = doubt_of(model.head.probabilities(features))
        if model.reference:  # a model is often sure of a class that it has never seen
            doubt = np.maximum(doubt, model.reference.unfamiliarity(features))
        if positive := task.settings.plan.positive:  # seek that class out, among its likeliest
            chances = model.head.probabilities(features)[:, place_of_class(positive, model.classes)]
            likeliest = np.argsort(-chances, kind="stable")[: 2 * count]
            pool, doubt = pool[likeliest], chances[likeliest]
    rows = np.r_[pool, labelled, task.target.rows_labelled(NONE_OF_THESE)]
    points, known = np.split(unit_points(task, plan, weights, rows), [len(pool)])
    if seeks_classes:
        return with_suggestions(task, model, pool[cover(points, known, count)])
    return with_suggestions(
        task, model, pool[choose_examples(points, known, doubt, count, task.seed)]
    )
