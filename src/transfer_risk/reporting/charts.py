"""The charts of an evaluation: cost against threshold, catches against effort, and calibration."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from transfer_risk.outcomes.decision import Decision
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.reporting.text import amount

Points = list[list[float]]
_STEPS = 101
_BINS = 10
_LEAST_IN_BIN = 10
_LEFT, _WIDTH, _BOTTOM, _HEIGHT = 60, 280, 230, 220  # as the template draws the axes


@dataclass(frozen=True)
class Chart:
    """Its points and ticks are in the drawing's own units."""

    title: str
    x_title: str
    y_title: str
    caption: str
    line: Points
    guide: Points
    dots: Points
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def _chart(
    texts: tuple[str, str, str, str],
    line: np.ndarray,
    guide: np.ndarray,
    dots: np.ndarray,
    show: Callable[[float], str] = "{:.0%}".format,
    top: float = 1.0,
) -> Chart:
    """Each set of points is shaped (n, 2), with x from 0 to 1."""

    def drawn(points: np.ndarray) -> Points:
        scaled = np.reshape(points, (-1, 2)) * [_WIDTH, -_HEIGHT / top] + [_LEFT, _BOTTOM]
        return scaled.round(1).tolist()

    parts = (0.0, 0.25, 0.5, 0.75, 1.0)
    x_ticks = [(_LEFT + _WIDTH * part, f"{part:.0%}") for part in parts]
    y_ticks = [(_BOTTOM - _HEIGHT * part, show(top * part)) for part in parts]
    return Chart(*texts, drawn(line), drawn(guide), drawn(dots), x_ticks, y_ticks)


def _cost_chart(marks: Marks, decision: Decision, name: str) -> Chart:
    """Below the threshold, an example gets the best of the other classes."""
    classes, chances = list(marks.chances), np.column_stack(list(marks.chances.values()))
    own, stakes = marks.chances[name], decision.stakes(marks.labels.tolist())
    scores = np.where(np.equal(classes, name), -1, chances * decision.stakes(classes))
    if_taken = stakes * (marks.labels != name)
    if_not = stakes * (marks.labels != np.array(classes, object)[scores.argmax(1)])
    thresholds = np.linspace(0, 1, _STEPS)
    costs = np.array([np.where(own >= one, if_taken, if_not).mean() for one in thresholds])
    used = decision.threshold
    if used is None and len(classes) == 2:
        weights = decision.stakes(classes)
        used = float(1 - weights[classes.index(name)] / weights.sum())
    dots = np.array([] if used is None else [used, np.mean(stakes * marks.losses)])
    caption = "The dot is the model's own threshold. " * (used is not None)
    caption += "" if decision.costs else "With no --cost, every mistake costs 1."
    texts = "Cost against threshold", f"Probability from which to say {name}", "Cost of an example"
    top = float(costs.max()) or 1.0
    return _chart((*texts, caption), np.c_[thresholds, costs], np.empty(0), dots, amount, top)


def _catches_chart(marks: Marks, name: str) -> Chart:
    hits = (marks.labels == name)[np.argsort(-marks.chances[name], kind="stable")]
    caught, shares = np.r_[0, hits.cumsum()] / max(hits.sum(), 1), np.linspace(0, 1, _STEPS)
    line = np.c_[shares, caught[np.rint(shares * len(hits)).astype(int)]]
    tenth = line[_STEPS // 10]
    caption = (
        f"The likeliest tenth holds {tenth[1]:.0%} of {name}. The dashed line is a random order."
    )
    texts = "Catches against effort", "Share followed up", f"Share of {name} caught"
    return _chart((*texts, caption), line, np.array([0, 0, 1, 1]), tenth)


def _calibration_chart(chances: np.ndarray, hits: np.ndarray, subject: str) -> Chart:
    bins = np.array_split(np.argsort(chances), np.clip(len(hits) // _LEAST_IN_BIN, 1, _BINS))
    points = np.array([(chances[rows].mean(), hits[rows].mean()) for rows in bins])
    caption = "Each dot is an equal part of the examples. On the dashed line, a probability holds."
    texts = "Calibration", f"Probability of {subject}", "How often it was so", caption
    return _chart(texts, points, np.array([0, 0, 1, 1]), points)


def decision_charts(marks: Marks, decision: Decision, name: str | None) -> list[Chart]:
    """`name` is the class that matters, if there is one."""
    if not marks.chances:
        return []
    if name is None:
        return [_calibration_chart(marks.confidences, marks.losses == 0, "the label")]
    calibration = _calibration_chart(marks.chances[name], marks.labels == name, name)
    return [_cost_chart(marks, decision, name), _catches_chart(marks, name), calibration]
