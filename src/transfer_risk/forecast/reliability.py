"""How far each class's probability can be taken at its word, and so what a decision will bring.

The true odds of a class are taken as a line in the model's log odds. The held-out labels give the
line's level and slope, with their doubt. Draws of the line then give any figure its interval.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.forecast.evidence import Census, angle
from transfer_risk.forecast.trial import Trial, drift_variance
from transfer_risk.outcomes.classes import log_odds, log_shares, softmax
from transfer_risk.outcomes.decision import Decision
from transfer_risk.outcomes.results import DecisionFigures, Estimate

_LEVEL_DOUBT, _SLOPE_DOUBT = 0.7, 0.4  # before any label is seen
_LEAST_DOUBT = 0.15  # in the level, since new rows are never quite like the labels
_LATER_DOUBT = 0.5  # and later ones are less so
_RECALL_DOUBT = 0.25  # in the angle, for each unit of doubt in the level
_SMALL = 1e-4
_STEPS = 25
_DRAWS = 400
_MOST_CHANCES = 20_000  # rows × classes, in each draw


def _chances(odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(odds / 2)) / 2


def _estimate(draws: np.ndarray) -> Estimate:
    low, high = np.quantile(draws, [0.05, 0.95]).tolist()
    return Estimate(float(draws.mean()), (low, high))


@dataclass(frozen=True)
class Reliability:
    """One value for each class. Its `level` is the shift of the log odds at their `centre`.

    `thresholds` are the probabilities from which each class is best named.
    """

    centre: np.ndarray
    level: np.ndarray
    slope: np.ndarray
    level_doubt: np.ndarray
    slope_doubt: np.ndarray
    thresholds: np.ndarray
    shares: np.ndarray

    def array(self) -> np.ndarray:
        return np.array(astuple(self))

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        return cls(*array)

    def draws(self, chances: np.ndarray, place: int) -> np.ndarray:
        """Return what one class's true chances could be, shaped (draws, rows)."""
        noise = np.random.default_rng(place).normal(size=(2, _DRAWS // 2, 1))
        noise = np.concatenate([noise, -noise], 1)
        levels = self.centre[place] + self.level[place] + self.level_doubt[place] * noise[0]
        slopes = (self.slope[place] + self.slope_doubt[place] * noise[1]).clip(0)
        return _chances(levels + slopes * (log_odds(chances) - self.centre[place]))

    def catches(self, chances: np.ndarray, place: int) -> Estimate:
        """Return how many of the rows with these probabilities are of the class."""
        shares = self.draws(spaced(np.sort(chances), _MOST_CHANCES), place)
        means, variances = (len(chances) * one.mean(1) for one in (shares, shares * (1 - shares)))
        counts = means + np.sqrt(variances) * np.random.default_rng(0).normal(size=len(means))
        low, high = _estimate(counts.clip(0, len(chances))).interval
        return Estimate(float(means.mean()), (float(np.floor(low)), float(np.ceil(high))))


def population_of(trial: Trial, census: Census) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities of rows that stand for new ones, and each row's weight."""
    chances, weights, held = softmax(trial.scores), np.ones(len(trial.rows)), len(trial.truths)
    if not census.are_counted and held:
        counts = np.bincount(trial.truths, minlength=chances.shape[1])
        weights[:held] = (census.shares_in(trial) * held / counts.clip(1))[trial.truths]
    rows = spaced(np.arange(len(weights)), max(_MOST_CHANCES // chances.shape[1], _DRAWS))
    return chances[rows], weights[rows]


def _line(odds: np.ndarray, truths: np.ndarray, worth: np.ndarray) -> list[np.ndarray]:
    """Fit each class's line. About its centre, the level and the slope hardly affect each other."""
    level, slope = np.zeros(odds.shape[1]), np.ones(odds.shape[1])
    weights = worth[:, None] * _chances(odds) * _chances(-odds)
    centre = (weights * odds).sum(0) / (weights.sum(0) + _SMALL)
    gaps = odds - centre
    for _ in range(_STEPS):
        chances = _chances(centre + level + slope * gaps)
        misses, weights = (
            worth[:, None] * (truths - chances),
            worth[:, None] * chances * (1 - chances),
        )
        on_level = weights.sum(0) + 1 / _LEVEL_DOUBT**2
        on_slope = (weights * gaps**2).sum(0) + 1 / _SLOPE_DOUBT**2
        # Half steps cannot overshoot, although both move at once.
        level += ((misses.sum(0) - level / _LEVEL_DOUBT**2) / on_level).clip(-1, 1) / 2
        slope += (((misses * gaps).sum(0) - (slope - 1) / _SLOPE_DOUBT**2) / on_slope).clip(
            -1, 1
        ) / 2
    return [centre, level, slope, 1 / on_level, 1 / on_slope]


def _best_thresholds(chances: np.ndarray, truths: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the probability from which each class has its best F1 score."""
    order = np.argsort(-chances, 0, kind="stable")
    ranked = np.take_along_axis(chances, order, 0)
    caught = np.cumsum(np.take_along_axis(weights[:, None] * truths, order, 0), 0)
    best = (caught / (np.cumsum(weights[order], 0) + caught[-1])).argmax(0)
    below = np.vstack([ranked[1:], np.zeros_like(ranked[:1])])
    return ((ranked + below) / 2)[best, np.arange(len(best))]


def fit_reliability(trial: Trial, worth: np.ndarray, census: Census) -> Reliability:
    """Labels that were not drawn at random are judged under their own class shares."""
    shares, count = census.shares_in(trial), len(census.shares)
    drawn = np.bincount(trial.truths, worth, count) + 1
    shift = 0 if census.are_counted else log_shares(drawn) - log_shares(shares)
    odds, truths = log_odds(softmax(trial.held_out + shift)), trial.truths[:, None] == range(count)
    centre, level, slope, level_variance, slope_variance = _line(odds, truths, worth)
    if not census.are_counted:  # they cannot show the level, which goes with the shares
        centre = centre - shift + np.mean(shift)
        level, level_variance = 0 * level, level_variance + _LEVEL_DOUBT**2 * (not census.are_given)
    if periods := trial.periods():
        lines = np.array([_line(odds[rows], truths[rows], worth[rows]) for rows in periods])
        drifts = np.array([drift_variance(levels, 0) for levels in lines[:, 1].T])
        level_variance = level_variance + drifts + _LATER_DOUBT**2
    chances, weights = population_of(trial, census)
    # The fitted line is a steadier witness than the few labels of a rare class themselves.
    expected = _chances(centre + level + slope.clip(_SMALL) * (log_odds(chances) - centre))
    doubts = np.sqrt([level_variance + _LEAST_DOUBT**2, slope_variance])
    thresholds = _best_thresholds(chances, expected, weights)
    return Reliability(centre, level, slope, doubts[0], doubts[1], thresholds, shares)


def decided(decision: Decision, classes: Sequence[str], reliability: Reliability) -> Decision:
    """Give a positive class with no costs its threshold."""
    if decision.costs or decision.positive is None:
        return decision
    threshold = float(f"{reliability.thresholds[classes.index(decision.positive)]:.4g}")
    return Decision({}, decision.positive, threshold)


def _recall(draws: np.ndarray, level_doubt: float) -> Estimate:
    """What can move the true chances can move the model's too, and with them the rows it takes."""
    noise = np.random.default_rng(1).normal(0, _RECALL_DOUBT * level_doubt, len(draws))
    moved = np.sin((angle(draws) + noise).clip(0, np.pi / 2)) ** 2
    return Estimate(float(draws.mean()), _estimate(moved).interval)


def expected_recalls(
    chosen: np.ndarray, reliability: Reliability, population: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Return the part of each class that these labels of the population's rows find."""
    chances, weights = population
    recalls = []
    for place in range(chances.shape[1]):
        masses = weights * reliability.draws(chances[:, place], place)
        recalls.append(np.mean(masses @ (chosen == place) / masses.sum(1)))
    return np.array(recalls)


def expected_figures(
    decision: Decision,
    classes: Sequence[str],
    reliability: Reliability,
    population: tuple[np.ndarray, np.ndarray],
) -> DecisionFigures:
    """Each draw also weighs the rows anew, since they are only a sample."""
    assert decision.focus is not None
    (chances, weights), focus = population, classes.index(decision.focus)
    weights = weights * np.random.default_rng(0).exponential(size=(_DRAWS, len(weights)))
    weights /= weights.sum(1, keepdims=True)
    chosen, stakes = decision.choose(chances, classes), decision.stakes(classes)
    shares, caught = np.zeros((2, len(classes), _DRAWS))
    for place in range(len(classes)) if decision.costs else [focus]:
        masses = weights * reliability.draws(chances[:, place], place)
        shares[place], caught[place] = masses.sum(1), masses @ (chosen == place)
    taken, share = weights @ (chosen == focus), float(shares[focus].mean())
    cost, baseline = None, 2 * share / (1 + share)
    if decision.costs:
        at_stake = stakes * shares.mean(1)
        cost, baseline = _estimate(stakes @ (shares - caught)), at_stake.sum() - at_stake.max()
    return DecisionFigures(
        decision.focus,
        decision.costs,
        decision.threshold,
        cost,
        _recall(caught[focus] / shares[focus], reliability.level_doubt[focus]),
        _estimate(caught[focus] / taken) if taken.any() else None,
        _estimate(2 * caught[focus] / (taken + shares[focus])),
        float(baseline),
    )
