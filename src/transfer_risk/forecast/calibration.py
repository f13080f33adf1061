"""From evidence to an expected accuracy and its interval, through a few fitted constants."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from transfer_risk.core.arrays import TINY
from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import Format, read_json
from transfer_risk.forecast.evidence import FACTORS, Evidence, Situation, angle, angle_variance
from transfer_risk.methods.stack import STRAY
from transfer_risk.outcomes.classes import Z_90, softmax

CALIBRATION = Format("calibration", 4)
CALIBRATION_VARIABLE = "TRANSFER_RISK_CALIBRATION"
SHIPPED = Path(__file__).with_name("calibration.json")

TERMS: dict[Situation, tuple[str, ...]] = {
    "no_labels": ("level", "confidence"),
    "unchecked": ("level", "confidence", "chance"),
    "checked": ("level", "confidence", "counted_shares"),
}
_PRIOR_SPREAD = 0.3  # of the log odds of being right, before the labels are seen
_PRIOR_FREEDOM = 5  # heavy tails let the labels overrule it
_LABELS_FOR_SURPRISE = 100  # at which half of their gap from the implied accuracy is believed
_LEAST_DOUBT = 0.015  # in the angle, since new examples are never quite like the pool
_LATER_DOUBT = 0.06  # in the angle, since a few periods do not show all that can change
_LABELS_FOR_DOUBT = 20  # at which half of the prior's doubt is gone
_WITH_KNOWN_SHARES = 0.4  # the part of that doubt which is not about the class shares
_NEARLY_ALL = 0.002  # from an accuracy of 0 or 1, whose odds would be endless
_DIGITS = 4  # of a stored constant
_NO_SIGNAL = 2.0  # over the number of classes, the odds that the features say nothing of them
_FITTED_COVERAGE = 0.91  # a 90% interval must still hold on a family that the fit never saw


@dataclass(frozen=True)
class Constants:
    """The weights of the prior's terms, and the doubt in the angle that the prior leaves."""

    weights: dict[str, float]
    doubt: float


def _posteriors(cases: Sequence[Evidence]) -> Callable[[Mapping[str, float]], np.ndarray]:
    """Return a function from the weights to each case's accuracy, and its angle's variance."""
    accuracies, likelihoods, surprises, labels, rows = (
        np.array([getattr(case, name) for case in cases])
        for name in ("accuracies", "log_likelihoods", "surprises", "labels", "rows")
    )
    terms = {name: np.array([case.terms[name] for case in cases]) for name in cases[0].terms}
    bounded = accuracies.clip(_NEARLY_ALL, 1 - _NEARLY_ALL)
    odds, angles = np.log(bounded / (1 - bounded)), angle(bounded)
    widths = np.log(np.gradient(odds, axis=1) + TINY)
    # With no source, nothing yet shows that the classes can be told apart at all.
    odds_of_none = _NO_SIGNAL * terms["alone"] * terms["chance"]
    no_signal = np.outer(odds_of_none, np.arange(len(FACTORS)) == 0)
    trust = labels / (labels + _LABELS_FOR_SURPRISE)

    def posterior(weights: Mapping[str, float]) -> np.ndarray:
        prior = np.sum([weight * terms[name] for name, weight in weights.items()], 0)
        misfit = ((odds - prior[:, None]) / _PRIOR_SPREAD) ** 2 / _PRIOR_FREEDOM
        density = softmax(widths - (_PRIOR_FREEDOM + 1) / 2 * np.log1p(misfit))
        chances = softmax(np.log(density + no_signal + TINY**2) + likelihoods)
        accuracy = np.sum(chances * (bounded + trust[:, None] * surprises), 1).clip(0, 1)
        variance = np.sum(chances * angles**2, 1) - np.sum(chances * angles, 1) ** 2
        return np.array([accuracy, variance + angle_variance(rows) + _LEAST_DOUBT**2])

    return posterior


def _remaining(evidence: Evidence) -> float:
    """Return the part of the prior's variance that the labels leave."""
    part = _LABELS_FOR_DOUBT / (_LABELS_FOR_DOUBT + evidence.labels)
    return part * (1 if evidence.terms.get("unseen_shares") else _WITH_KNOWN_SHARES)


def estimate(
    evidence: Evidence, fits: Mapping[str, Constants] | None = None
) -> tuple[float, tuple[float, float]]:
    """Return the expected accuracy, and its 90% interval."""
    fitted = (fits or calibration())[evidence.situation]
    accuracy, variance = _posteriors([evidence])(fitted.weights)[:, 0].tolist()
    variance += fitted.doubt**2 * _remaining(evidence)
    if evidence.drift is not None:
        variance += evidence.drift + _LATER_DOUBT**2
    half = Z_90 * np.sqrt(variance)
    ends = np.clip(angle(accuracy) + np.array([-half, half]), 0, np.pi / 2)
    low, high = (np.sin(ends) ** 2).tolist()
    high = 1.0 if high > 1 - STRAY else high  # the prior's terms stop there
    return accuracy, (low, high)


def fit(cases: Sequence[tuple[Evidence, float, float]]) -> Constants:
    """Fit one situation on (evidence, measured accuracy, weight), by least squares."""
    from scipy.optimize import least_squares

    names, posterior = TERMS[cases[0][0].situation], _posteriors([case[0] for case in cases])
    truths, worth = np.array([case[1:] for case in cases]).T

    def misses(weights: np.ndarray) -> np.ndarray:
        return angle(posterior(dict(zip(names, weights, strict=True)))[0]) - angle(truths)

    start = np.array([name == "confidence" for name in names], float)
    found = least_squares(lambda weights: np.sqrt(worth / worth.sum()) * misses(weights), start).x
    weights = dict(zip(names, found.round(_DIGITS).tolist(), strict=True))
    lacking = (misses(found) / Z_90) ** 2 - posterior(weights)[1]
    needed = np.sqrt(lacking.clip(0) / [_remaining(case[0]) for case in cases])
    doubt = np.quantile(needed, _FITTED_COVERAGE, weights=worth, method="inverted_cdf")
    return Constants(weights, round(float(doubt), _DIGITS))


@cache
def read_calibration(path: Path) -> dict[str, Constants]:
    return TypeAdapter(dict[str, Constants]).validate_python(
        CALIBRATION.check(read_json(path), path)
    )


def calibration() -> dict[str, Constants]:
    path = Path(os.environ.get(CALIBRATION_VARIABLE) or SHIPPED)
    if set(fits := read_calibration(path)) != set(TERMS):
        raise InputError(f"{path} was fitted for another forecast. Unset {CALIBRATION_VARIABLE}.")
    return fits
