"""Weigh a stack that predicts a number, and forecast its error from the held-out residuals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from transfer_risk.core.arrays import TINY
from transfer_risk.forecast.judgement import Candidates, Doubted, Gain, Judgement
from transfer_risk.forecast.trial import Trial, drift_variance
from transfer_risk.methods.corrected_sources import LEAST_LABELS, Expert
from transfer_risk.methods.spread import EVEN, Spread, fit_spread
from transfer_risk.outcomes.classes import Z_90
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Forecast

_NORMAL_KURTOSIS = 3.0  # a few residuals show less, although real errors never have less
_LEVEL = 0.9  # of every interval
_NORMAL_MAD = 1.48  # deviations in the median size of a normal error
_FAR = 4.0  # such deviations, at which a number is as likely wrong as right
_STEEPNESS = 4  # so that a quarter more than that makes a suspect
_UNCHECKED_FACTOR = 4  # by which the error may exceed a forecast that no label checks
_TRUSTED_TAILS = 30  # residuals, at which their own quantile counts as much as Student's
# These widen the interval, on the scale of the error's logarithm.
_WIDENING = 1.5  # held-out residuals share their model, so they vary less than new ones
_LEAST_DOUBT = 0.08  # new rows are never quite like the labels
_LATER_DOUBT = 0.15  # and later ones are less so


@dataclass(frozen=True)
class NumberJudgement(Judgement):
    @property
    def residuals(self) -> np.ndarray:
        return self.trial.truths - self.trial.held_out[:, 0]

    def marks(self) -> Marks:
        values = self.trial.truths
        return Marks(values, values - self.residuals, 0 * values, self.residuals**2)

    def doubts(self, labels: Doubted) -> tuple[np.ndarray, list[str]]:
        rows, answers = labels.rows, labels.seen[:, 0].copy()
        answers[rows >= 0] = self.trial.held_out[rows[rows >= 0], 0]
        scales = Spread.from_array(self.settings["spread"]).scales(labels.features, answers)
        gaps = np.abs(labels.truths - answers) / scales
        odds = (gaps / (_FAR * _NORMAL_MAD * np.median(gaps) + TINY)) ** _STEEPNESS
        return odds / (1 + odds), [f"{value:.4g}" for value in answers]

    def gain_over(self, other: "NumberJudgement") -> Gain | None:
        """Return how much smaller our error is, from residuals on the same rows."""
        _, first, second = np.intersect1d(
            self.trial.held_out_rows, other.trial.held_out_rows, return_indices=True
        )
        if len(first) < LEAST_LABELS:
            return None
        ours, theirs = self.residuals[first] ** 2, other.residuals[second] ** 2
        gaps = (theirs - ours) / (np.sqrt(ours.mean()) + np.sqrt(theirs.mean()) or 1)
        count = self.trial.worth(self.residuals)[first].sum()
        value, half = float(gaps.mean()), Z_90 * float(gaps.std(ddof=1) / np.sqrt(count))
        return Gain(value, (value - half, value + half))


def _unchecked(
    experts: Sequence[Expert], sample: np.ndarray, values: np.ndarray
) -> tuple[Forecast, float]:
    """Take the sources' own errors and how far they disagree, or else the labels' spread."""
    error = float(values.std()) if len(values) else 0.0
    least = error / _UNCHECKED_FACTOR
    if experts:
        least = float(np.sqrt(np.mean([np.mean(expert.residuals**2) for expert in experts])))
        views = np.array([expert.model.values(sample) for expert in experts])
        between = views.var(0, ddof=1).mean() if len(experts) > 1 else experts[0].deviation ** 2
        error = float(np.sqrt(least**2 + between * (1 + 1 / len(experts))))
    return Forecast(None, (least, _UNCHECKED_FACTOR * error), error, is_checked=False), 2 * error


def _kurtosis(residuals: np.ndarray) -> float:
    squares = residuals**2
    return float(np.mean(squares**2) / (squares.mean() ** 2 or 1))


def _log_variance(kurtosis: float, count: float) -> float:
    """Return the variance of an error's logarithm, taking the mean square to be log-normal."""
    return float(np.log1p((kurtosis - 1) / count)) / 2**2


def _checked(
    trial: Trial, worth: np.ndarray, weights: np.ndarray, experts: Sequence[Expert]
) -> Forecast:
    """A few residuals say little about the tails, so the sources' residuals speak for those."""
    residuals, count = trial.truths - trial.held_out[:, 0], max(float(worth.sum()), 2)
    error = float(np.sqrt(np.average(residuals**2, weights=weights)))
    theirs = np.median([_kurtosis(expert.residuals) for expert in experts] or [0])
    kurtosis = max(_NORMAL_KURTOSIS, _kurtosis(residuals), float(theirs))
    drift = 0.0
    if periods := trial.periods():
        figures = [np.log(np.mean(residuals[rows] ** 2) + TINY) / 2 for rows in periods]
        drift = (
            drift_variance(figures, _log_variance(kurtosis, count / len(periods))) + _LATER_DOUBT**2
        )
    half = Z_90 * np.sqrt(_WIDENING**2 * _log_variance(kurtosis, count) + _LEAST_DOUBT**2 + drift)
    low, high = (error * np.exp([-half, half])).tolist()
    return Forecast(None, (low, high), error)


def _half_width(residuals: np.ndarray, worth: np.ndarray) -> float:
    """Return half of the width of a single prediction's 90% interval."""
    from scipy.special import stdtrit  # takes a third of a second to load

    count, error = max(float(worth.sum()), 2), float(np.sqrt(np.mean(residuals**2)))
    ranked = float(np.quantile(np.abs(residuals), min(1, _LEVEL * (count + 1) / count)))
    trust = count / (count + _TRUSTED_TAILS)
    return trust * ranked + (1 - trust) * float(stdtrit(count - 1, (1 + _LEVEL) / 2)) * error


def judge_numbers(
    members: Candidates,
    experts: Sequence[Expert],
    sample: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
) -> NumberJudgement:
    """`sample` has features of the target, and `values` are its labels.

    `columns` are those features of the held-out rows that the size of an error may depend on.
    """
    worth = members.worth()
    if len(worth) < LEAST_LABELS:
        members = replace(members, trial=replace(members.trial, is_checked=False))
    weights, trial = members.weigh(worth)
    scores, spread = [None] * len(weights), EVEN
    if trial.is_checked:
        forecast = _checked(trial, worth, members.row_weights * np.ones(len(worth)), experts)
        answers = trial.held_out[:, 0]
        residuals = trial.truths - answers
        spread, scales = fit_spread(columns, answers, residuals, worth, trial.parts())
        half_width = _half_width(residuals / scales, worth)
        half_width *= 1 + _LATER_DOUBT * bool(trial.periods())
        errors = members.trial.held_out[:, :, 0] - members.truths
        scores = np.sqrt(np.mean(errors**2, 0)).tolist()
    else:
        forecast, half_width = _unchecked(experts, sample, values)
    baseline = float(values.std(ddof=1)) if len(values) >= LEAST_LABELS else None
    forecast = replace(forecast, baseline=baseline, question=trial.question)
    settings = {"half_width": half_width, "spread": spread.array()}
    return NumberJudgement(forecast, trial, weights, list(scores), settings)
