"""Forecast the error of a model of numbers, from its held-out residuals."""

from collections.abc import Sequence

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.forecast.judging import Gain
from transfer_risk.methods.corrected_sources import Expert
from transfer_risk.outcomes.classes import Z_90
from transfer_risk.outcomes.numbers import error_interval
from transfer_risk.outcomes.results import Forecast

_LEAST_LABELS = 3
_WIDENING = 1.5  # held-out residuals share their model, so they vary less than new ones
_UNCHECKED_FACTOR = 4  # by which the error may exceed a forecast that no label checks


def _from_sources(experts: Sequence[Expert], sample: np.ndarray) -> tuple[Forecast, float]:
    """The sources' own errors, and how far they disagree about the target."""
    if not experts:
        raise InputError(f"With no source, it takes {_LEAST_LABELS} labels. Label some more.")
    own = np.mean([np.mean(expert.residuals**2) for expert in experts])
    views = np.array([expert.model.values(sample) for expert in experts])
    between = views.var(0, ddof=1).mean() if len(experts) > 1 else experts[0].deviation ** 2
    error = float(np.sqrt(own + between * (1 + 1 / len(experts))))
    interval = float(own**0.5), _UNCHECKED_FACTOR * error
    return Forecast(None, interval, error, is_checked=False), 2 * error


def forecast_error(
    experts: Sequence[Expert], sample: np.ndarray, effect: float, residuals: np.ndarray
) -> tuple[Forecast, float]:
    """Return the forecast, and half of the width of a single prediction's 90% interval.

    `effect` residuals are worth one independent one. A few say little about the tails, so the
    sources' residuals speak for those.
    """
    from scipy.special import stdtrit  # takes a third of a second to load

    count = len(residuals)
    if count < _LEAST_LABELS:
        return _from_sources(experts, sample)
    error = float(np.mean(residuals**2) ** 0.5)
    squares = [expert.residuals**2 for expert in experts if expert.residuals.any()]
    kurtosis = float(np.median([np.mean(one**2) / one.mean() ** 2 for one in squares] or [0]))
    normal = float(stdtrit(count - 1, 0.95)) * error
    ranked = float(np.quantile(np.abs(residuals), min(1, 0.9 * (count + 1) / count)))
    trust = count / (count + 30)
    half_width = trust * ranked + (1 - trust) * normal
    low, high = (
        error * (end / (error or 1)) ** (_WIDENING * effect**0.5)
        for end in error_interval(residuals**2, kurtosis)
    )
    return Forecast(None, (low, high), error), half_width


def error_gain(ours: np.ndarray, theirs: np.ndarray) -> Gain:
    """Return how much smaller our error is, from residuals on the same rows."""
    total = np.mean(ours**2) ** 0.5 + np.mean(theirs**2) ** 0.5
    gaps = (theirs**2 - ours**2) / (total or 1)
    value, half = float(gaps.mean()), Z_90 * float(gaps.std(ddof=1) / len(gaps) ** 0.5)
    return Gain(value, (value - half, value + half))
