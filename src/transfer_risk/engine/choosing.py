"""Choose a task's next examples to label."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Task
from transfer_risk.forecast.selection import choose_examples, doubt_of

_MOST_CANDIDATES = 5000


@dataclass(frozen=True)
class Choice:
    """Rows of the target, with the plan's label for each and its probability."""

    rows: list[int]
    suggestions: list[str | None]
    chances: list[float | None]


def choose(task: Task, count: int, planner_of: Callable[[Task], Planner]) -> Choice:
    """With no classifier yet, the choice simply covers the pool."""
    pool, labelled = task.sample.pool, task.sample.rows[task.labels[task.sample.rows] >= 0]
    pool = pool[:: max(1, len(pool) // max(_MOST_CANDIDATES, 2 * count))]
    count = min(count, len(pool))
    if not count:
        return Choice([], [], [])
    plan, chances = task.plan(task.sources), None
    weights = np.ones(len(plan.encoders))
    if len(task.classes) > 1 and (task.counts.all() or any(s.classes for s in task.sources)):
        planner = planner_of(task)
        plan = planner.best
        model = planner.train(plan)
        chances = model.head.probabilities(task.target.joined(plan.encoders, plan.transport, pool))
        weights = np.array(list(planner.forecast(plan).fitted.encoder_weights.values()))
    parts = []
    for encoder, weight in zip(plan.encoders, weights, strict=True):
        rows = task.target.features(encoder, plan.transport)[np.r_[pool, labelled]].astype(float)
        rows -= rows.mean(0)
        parts.append(weight**0.5 * rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30))
    points, known = np.split(np.hstack(parts).astype(np.float32), [len(pool)])
    doubt = np.ones(len(pool)) if chances is None else doubt_of(chances)
    if len(known):  # an example beside a labelled one has little to add
        doubt = doubt * (1 - (points @ known.T).max(1).clip(0, 1))
    chosen = choose_examples(points, doubt, count, task.seed)
    if chances is None:
        return Choice(pool[chosen].tolist(), [None] * count, [None] * count)
    suggestions: list[str | None] = [task.classes[k] for k in chances[chosen].argmax(1)]
    return Choice(pool[chosen].tolist(), suggestions, chances[chosen].max(1).tolist())
