"""From evidence to an expected accuracy and its interval, through a few fitted constants."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import Format, read_json
from transfer_risk.forecast.evidence import SHARPNESSES, Evidence, Situation, logit
from transfer_risk.outcomes.classes import softmax

CALIBRATION = Format("calibration", 3)
CALIBRATION_VARIABLE = "TRANSFER_RISK_CALIBRATION"
SHIPPED = Path(__file__).with_name("calibration.json")

_CHECKED = ("level", "confidence", "pool", "agreement", "stability", "scarcity", "chance")
TERMS: dict[Situation, tuple[str, ...]] = {
    "no_labels": ("level", "sharp_confidence", "rehearsal"),
    "unchecked": ("level", "sharp_confidence", "agreement", "evenness"),
    "alone": _CHECKED,
    "with_sources": (*_CHECKED, "unknown_classes"),
}
_PRIOR_SPREAD = 0.45  # of the log odds of being right, before the labels are heard
_PRIOR_FREEDOM = 5  # heavy tails let the labels overrule it
_LABELS_FOR_SURPRISE = 60
_LEAST_DOUBT = 0.02
_NO_SIGNAL = 0.25  # the odds that the features say nothing about the labels
_FITTED_COVERAGE = 0.93  # a 90% interval must still hold on a family that the fit never saw


@dataclass(frozen=True)
class Fit:
    """The weights of the prior's terms, and the interval's width in units of the doubt."""

    weights: dict[str, float]
    width: float


@dataclass(frozen=True)
class Estimate:
    """`factor` multiplies the logits, so that the probabilities agree with the accuracy."""

    expected_accuracy: float
    interval: tuple[float, float]
    factor: float


def _angle(accuracy: float | np.ndarray) -> np.ndarray:
    """On this scale, the noise in an accuracy is the same at every level."""
    return np.arcsin(np.sqrt(np.clip(accuracy, 0, 1)))


def _posterior(evidence: Evidence, weights: Mapping[str, float]) -> tuple[float, float]:
    """Return the expected accuracy, and the doubt in its angle."""
    prior = sum(weight * evidence.terms[name] for name, weight in weights.items())
    accuracies = evidence.accuracies.clip(1e-4, 0.998)
    odds = np.log(accuracies / (1 - accuracies))
    misfit = ((odds - prior) / _PRIOR_SPREAD) ** 2 / _PRIOR_FREEDOM
    density = np.log(np.gradient(odds) + 1e-9) - (_PRIOR_FREEDOM + 1) / 2 * np.log1p(misfit)
    if evidence.situation == "alone":  # nothing yet shows that the classes can be told apart
        density = np.log(softmax(density) + _NO_SIGNAL * (np.arange(len(odds)) == 0) + 1e-300)
    chances = softmax(density + evidence.log_likelihoods)
    heard = evidence.labels / (evidence.labels + _LABELS_FOR_SURPRISE)
    accuracy = float(np.clip(chances @ (accuracies + heard * evidence.surprises), 0, 1))
    angles = _angle(accuracies)
    variance = chances @ (angles - chances @ angles) ** 2 + 0.25 / evidence.rows
    return accuracy, float(np.sqrt(variance + _LEAST_DOUBT**2 * (1 - heard)))


def estimate(evidence: Evidence, fits: Mapping[str, Fit] | None = None) -> Estimate:
    fitted = (fits or calibration())[evidence.situation]
    accuracy, doubt = _posterior(evidence, fitted.weights)
    ends = np.clip(_angle(accuracy) + fitted.width * doubt * np.array([-1, 1]), 0, np.pi / 2)
    low, high = (np.sin(ends) ** 2).tolist()
    high = 1.0 if high > 0.99 else high  # the prior's terms stop there
    sharpness = np.exp(np.interp(accuracy, evidence.accuracies, np.log(SHARPNESSES)))
    return Estimate(accuracy, (low, high), float(sharpness / evidence.spread))


def fit(cases: Sequence[tuple[Evidence, float, float]]) -> Fit:
    """Fit one situation on (evidence, measured accuracy, weight)."""
    names = TERMS[cases[0][0].situation]
    terms = np.array([[evidence.terms[name] for name in names] for evidence, _, _ in cases])
    truths, say = np.array([case[1:] for case in cases]).T
    precision = say / say.sum() * (truths * (1 - truths) + 0.03)
    gram = (terms.T * precision) @ terms + 1e-4 * np.eye(len(names))
    weights = np.linalg.solve(gram, (terms.T * precision) @ logit(truths)).round(4).tolist()
    bare = Fit(dict(zip(names, weights, strict=True)), 1.0)
    accuracies, doubts = np.array([_posterior(case[0], bare.weights) for case in cases]).T
    misses = np.abs(_angle(accuracies) - _angle(truths)) / doubts
    width = np.quantile(misses, _FITTED_COVERAGE, weights=say, method="inverted_cdf")
    return replace(bare, width=round(float(width), 4))


@cache
def read_calibration(path: Path) -> dict[str, Fit]:
    return TypeAdapter(dict[str, Fit]).validate_python(CALIBRATION.check(read_json(path), path))


def calibration() -> dict[str, Fit]:
    path = Path(os.environ.get(CALIBRATION_VARIABLE) or SHIPPED)
    if set(fits := read_calibration(path)) != set(TERMS):
        raise InputError(f"{path} was fitted for another forecast. Unset {CALIBRATION_VARIABLE}.")
    return fits
