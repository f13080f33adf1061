"""From evidence to an expected accuracy, through a few fitted, non-negative weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.optimize import nnls

from transfer_risk.data.storage import Format, read_json

CALIBRATION = Format("calibration", 1)
SHIPPED = Path(__file__).with_name("calibration.json")
COVERAGE = 0.9

Situation = Literal["no_labels", "labels_only", "one_label", "several_labels"]
Verdict = Literal["transfer", "no_gain", "unsure"]

_STRUCTURE = ("unknown_classes", "inherited_head")
_UNLABELLED = ("disagreement", "roughness", "label_distance")
# The terms whose plain mean sets a task's level, then those that tell its candidates apart.
# Fitting the level too did worse on a data set that the fit had not seen.
TERMS: dict[Situation, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "no_labels": (("disagreement", "label_distance"), _UNLABELLED),
    "labels_only": (("label_error",), ("label_error", "disagreement")),
    "one_label": (
        ("label_error", "disagreement", "roughness"),
        ("label_error", *_UNLABELLED, *_STRUCTURE),
    ),
    "several_labels": (("label_error", "disagreement"), ("label_error", *_UNLABELLED)),
}
_PRIOR = 0.3  # pulls the weights towards a plain mean
_MATERIAL = 0.02  # a gain or loss of accuracy that a verdict should notice
_WRONG_CALLS = 0.15  # of material losses called transfer, and of material gains called no_gain
_LEAST_GAIN = 0.005


@dataclass(frozen=True)
class Evidence:
    """Each term's value for each candidate, then for the target alone if `with_alone`.

    `trust` is each one's say in the consensus, and `checked` the number of images behind it.
    """

    situation: Situation
    terms: dict[str, list[float]]
    trust: list[float]
    with_alone: bool
    checked: int

    def columns(self, names: Sequence[str]) -> np.ndarray:
        return np.column_stack([self.terms[name] for name in names])


@dataclass(frozen=True)
class Fit:
    """One situation's weights, the interval's half-width per unit of scale, and verdict bounds."""

    weights: dict[str, float]
    width: float = 0.0
    transfer_above: float = _LEAST_GAIN
    no_gain_below: float = 0.0

    def errors(self, evidence: Evidence) -> np.ndarray:
        trust, terms = np.array(evidence.trust), evidence.columns(list(self.weights))
        level = trust @ evidence.columns(TERMS[evidence.situation][0]).mean(1)
        return level + (terms - trust @ terms) @ np.array(list(self.weights.values()))


@dataclass(frozen=True)
class Estimate:
    """`risk` is the expected error before it is cut to [0, 1], so that it can still rank."""

    risk: float
    expected_accuracy: float
    interval: tuple[float, float]
    verdict: Verdict | None


def _scale(errors: np.ndarray, evidence: Evidence) -> np.ndarray:
    return errors.clip(0, 1) + 0.02 + 0.5 / evidence.checked


def fit(tasks: Sequence[tuple[Evidence, Sequence[float]]]) -> Fit:
    """Fit to tasks of one situation. Each gives the true accuracies, in the evidence's order."""
    names = TERMS[tasks[0][0].situation][1]
    terms, truths = [e.columns(names) for e, _ in tasks], [1 - np.array(a) for _, a in tasks]
    weights, _ = nnls(
        np.vstack([x - x.mean(0) for x in terms] + [_PRIOR * np.eye(len(names))]),
        np.concatenate([y - y.mean() for y in truths] + [np.full(len(names), _PRIOR / len(names))]),
    )
    bare = Fit(dict(zip(names, weights.round(4).tolist(), strict=True)))
    misses: list[float] = []
    gains: list[tuple[float, float]] = []
    for (evidence, _), truth in zip(tasks, truths, strict=True):
        errors = bare.errors(evidence)
        misses += list(np.abs(errors.clip(0, 1) - truth) / _scale(errors, evidence))
        if evidence.with_alone:
            gains += zip(errors[-1] - errors[:-1], truth[-1] - truth[:-1], strict=True)
    losers = [expected for expected, real in gains if real < -_MATERIAL] or [0.0]
    winners = [expected for expected, real in gains if real > _MATERIAL] or [0.0]
    return Fit(
        bare.weights,
        round(float(np.quantile(misses, COVERAGE)), 4),
        round(max(_LEAST_GAIN, float(np.quantile(losers, 1 - _WRONG_CALLS))), 4),
        round(min(0.0, float(np.quantile(winners, _WRONG_CALLS))), 4),
    )


@cache
def shipped() -> dict[str, Fit]:
    fits = CALIBRATION.check(read_json(SHIPPED), SHIPPED)
    return {situation: Fit(**values) for situation, values in fits.items()}


def estimate(evidence: Evidence, fits: Mapping[str, Fit] | None = None) -> list[Estimate]:
    """Return an estimate for each candidate, then for the target alone if it was tried."""
    fitted = (fits or shipped())[evidence.situation]
    errors, estimates = fitted.errors(evidence), []
    for error, half in zip(errors.tolist(), fitted.width * _scale(errors, evidence), strict=True):
        verdict: Verdict | None = None if evidence.situation == "no_labels" else "unsure"
        if evidence.with_alone and errors[-1] - error > fitted.transfer_above:
            verdict = "transfer"
        elif evidence.with_alone and errors[-1] - error < fitted.no_gain_below:
            verdict = "no_gain"
        accuracy = min(1.0, max(0.0, 1 - error))
        interval = (max(0.0, accuracy - float(half)), min(1.0, accuracy + float(half)))
        estimates.append(
            Estimate(error - min(0.0, float(errors.min())), accuracy, interval, verdict)
        )
    return estimates
