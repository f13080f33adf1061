"""One round of learning from the labels so far: a model, its forecast, and what to show next."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from transfer_risk.checks.target import doubt_labels
from transfer_risk.core.arrays import spaced, unit_rows
from transfer_risk.engine.choosing import can_predict, choose, with_suggestions
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Task
from transfer_risk.forecast.goal import plan_for_goal
from transfer_risk.labelling.draws import FEW_UNMET
from transfer_risk.methods.model import Model
from transfer_risk.outcomes.results import Evaluation, Forecast
from transfer_risk.reporting.advice import goal_sentence
from transfer_risk.reporting.text import baseline_text, expectation

_QUEUE = 12
_GRID = 12
_LEAST_UNMET = 0.005  # which would print as 0%
_MOST_CANDIDATES = 2000
_LEAST_PROGRESS = 0.03  # the fall in the error, over a doubling of the labels


@dataclass(frozen=True)
class Round:
    """Rows are those of the task that was learnt from."""

    queue: list[int] = field(default_factory=list)
    suggestions: dict[int, str | None] = field(default_factory=dict)
    grids: dict[str, list[int]] = field(default_factory=dict)
    doubts: dict[int, tuple[float, str]] = field(default_factory=dict)
    seeks_classes: bool = True


def forecast_point(
    task: Task, model: Model, unmet: float, audit: Evaluation | None
) -> dict[str, Any]:
    """An audit's measurement overrides the forecast."""
    assert model.forecast is not None
    forecast, remark = model.forecast, ""
    if audit is not None:
        forecast, unmet = Forecast(audit.accuracy, audit.interval, audit.error, audit.baseline), 0.0
        remark = f" That is measured on the audit's {audit.examples} examples."
    elif unmet >= _LEAST_UNMET and forecast.accuracy is not None:
        low, high = forecast.interval
        interval = low * (1 - unmet) ** 2, high * (1 - unmet / 2)
        forecast = replace(forecast, accuracy=forecast.accuracy * (1 - unmet), interval=interval)
        remark = f" That allows for about {unmet:.0%} of the pool in classes not yet met."
    expected = expectation(forecast.accuracy, forecast.error, forecast.interval)
    return {
        "labels": int(task.counts.sum()),
        "value": forecast.value,
        "interval": forecast.interval,
        "error": forecast.loss,
        "unmet": unmet,
        "text": f"Expect {expected}{baseline_text(forecast.accuracy, forecast.baseline)}.{remark}",
    }


def outlook(curve: list[dict[str, Any]], model: Model, goal: float | None) -> list[str]:
    """Say how far off the goal is, and whether more labels have stopped helping."""
    now, classes, sentences = curve[-1], len(model.classes), []
    if goal and now["unmet"] > FEW_UNMET:
        return [f"New classes keep turning up, so it is too soon to judge the goal of {goal:.0%}."]
    if goal and classes:
        weight = min(1.0, sum(model.provenance["sources"].values()))
        accuracies = now["value"], *now["interval"]
        found = plan_for_goal(goal, accuracies, now["labels"], classes, weight)
        sentences.append(goal_sentence(found, now["labels"]))
    earlier = [p for p in curve if max(10, 2 * classes) <= p["labels"] <= now["labels"] / 2]
    if earlier and now["error"] >= (1 - _LEAST_PROGRESS) * earlier[-1]["error"]:
        sentences.append(
            f"More labels have stopped helping: the forecast is no better than at "
            f"{earlier[-1]['labels']} labels."
        )
    return sentences


def _grids(task: Task, model: Model) -> dict[str, list[int]]:
    """Return, for each class, the neighbours of its surest example that seem to be of it too."""
    rows = spaced(task.pool, _MOST_CANDIDATES)
    if not (model.classes and model.reference and len(rows)):
        return {}
    features = model.features_of(task.target, rows)
    chances = model.head.probabilities(features)
    points = unit_rows(model.reference.points(features))
    grids, best = {}, chances.argmax(1)
    for label in np.unique(best):
        own = np.flatnonzero(best == label)
        likeness = points[own] @ points[own[chances[own, label].argmax()]] + chances[own, label]
        grids[model.classes[label]] = rows[own[np.argsort(-likeness)[:_GRID]]].tolist()
    return grids


def learn(
    task: Task,
    planner_of: Callable[[Task], Planner],
    on_model: Callable[[Model], None],
    drawn: np.ndarray,
    seeks_classes: bool,
) -> Round:
    """`on_model` is called as soon as there is a model, before the slower choice of examples.

    The rows that are `drawn` at random get suggestions, as the chosen ones do.
    """
    if not can_predict(task):
        return Round(choose(task, _QUEUE, None, seeks_classes).rows)
    planner = planner_of(task)
    model = planner.train(planner.best)
    on_model(model)
    doubt, others = doubt_labels(planner)
    doubts = {row: (float(doubt[row]), other) for row, other in others.items()}
    queue = choose(task, _QUEUE, planner, seeks_classes).rows
    found = with_suggestions(task, model, np.r_[queue, drawn].astype(int))
    suggestions = dict(zip(found.rows, found.suggestions, strict=True))
    return Round(queue, suggestions, _grids(task, model), doubts)
