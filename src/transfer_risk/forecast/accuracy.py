"""Calibrate a stack of classifiers on its held-out answers, and then forecast its accuracy."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from transfer_risk.data.classes import class_weights
from transfer_risk.forecast.calibration import estimate
from transfer_risk.forecast.class_shares import share_bias
from transfer_risk.forecast.evidence import Census, Evidence, class_recalls, gather, keeping_shares
from transfer_risk.forecast.judgement import Candidates, Doubted, Gain, Judgement, Verdict
from transfer_risk.forecast.label_noise import SUSPECT, LabelNoise, fit_label_noise
from transfer_risk.forecast.reliability import (
    Reliability,
    expected_figures,
    expected_recalls,
    fit_reliability,
    population_of,
)
from transfer_risk.forecast.trial import Trial
from transfer_risk.outcomes.classes import Z_90, softmax
from transfer_risk.outcomes.decision import Decision
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Forecast

_PRIOR_LABELS = 20  # what the rest of the evidence on a gain is worth, beside the held-out labels
_FAR_BEHIND = 30
_FULL_WORTH = 3  # labels of a class, at which they count half, since a fold takes so much of it


def estimate_gain(
    chances: np.ndarray, theirs: np.ndarray, direct: float | None, labels: float
) -> Gain:
    """`chances` are the plan's, and `theirs` are the classes that the target alone predicts.

    `direct` is the difference of the two forecasts, if labels check both. If not, the plan's
    chances judge the other's answers. Only rows on which the two differ can make a gain.
    """
    judged = float(np.mean(chances.max(1) - chances[np.arange(len(theirs)), theirs]))
    differing = float(np.mean(chances.argmax(1) != theirs))
    value = judged if direct is None else (judged + direct) / 2
    half = Z_90 * float(np.sqrt((differing + 1 / len(theirs)) / (labels + _PRIOR_LABELS)))
    return Gain(value, (value - half, value + half))


def _without(logits: np.ndarray, classes: np.ndarray | bool) -> np.ndarray:
    """Return the logits with these classes far behind all others."""
    return logits - np.multiply(classes, np.ptp(logits, 1, keepdims=True) + _FAR_BEHIND)


@dataclass(frozen=True)
class ClassJudgement(Judgement):
    """`shares` are those of the classes among new examples.

    `blend` is the mean of the members' held-out logits, which unlike their mix stays sure where
    one of them is.
    """

    census: Census
    evidence: Evidence
    shares: np.ndarray
    blend: np.ndarray
    noise: LabelNoise
    worth: np.ndarray

    @cached_property
    def reliability(self) -> Reliability:
        return fit_reliability(self.trial, self.worth, self.census)

    def promise(self, decision: Decision) -> Forecast:
        """Return the forecast for the labels of this decision, which give up some accuracy."""
        if decision.focus is None:
            return self.forecast
        classes, population = self.census.classes, population_of(self.trial, self.census)
        chances, weights = population
        own = chances[np.arange(len(chances)), decision.choose(chances, classes)]
        loss = float(np.average(chances.max(1) - own, weights=weights))
        low, high = self.forecast.interval
        figures = np.clip([self.forecast.value, low - loss / 2, high + loss / 2], loss, 1 + loss)
        accuracy, low, high = (figures - loss).tolist()
        expected = expected_figures(decision, classes, self.reliability, population)
        return replace(self.forecast, accuracy=accuracy, interval=(low, high), decision=expected)

    def recalls(self, decision: Decision) -> np.ndarray:
        if decision.focus is None:
            return class_recalls(self.trial, self.forecast.value, self.shares)
        population = population_of(self.trial, self.census)
        chosen = decision.choose(population[0], self.census.classes)
        return expected_recalls(chosen, self.reliability, population)

    def marks(self) -> Marks:
        names, chances = np.array(self.census.classes, object), softmax(self.trial.held_out)
        labels, predicted = names[self.trial.truths], names[chances.argmax(1)]
        return Marks(labels, predicted, chances.max(1), 1.0 * (labels != predicted))

    def doubts(self, labels: Doubted) -> tuple[np.ndarray, list[str]]:
        """A rare class is suggested only where no other is left."""
        rows, logits = labels.rows, labels.seen / self.noise.factor
        logits[rows >= 0] = self.blend[rows[rows >= 0]]
        doubt = self.noise.doubt(_without(logits, self.census.stray), labels.truths)
        logits = _without(logits, self.census.rare)
        logits[np.arange(len(rows)), labels.truths] = -np.inf
        return doubt, [self.census.classes[label] for label in logits.argmax(1)]

    def gain_over(self, other: "ClassJudgement") -> Gain | None:
        _, ours, theirs = np.intersect1d(self.trial.rows, other.trial.rows, return_indices=True)
        if not (self.forecast.is_checked and len(ours)):
            return None
        direct = self.forecast.value - other.forecast.value if other.forecast.is_checked else None
        chances, guesses = softmax(self.trial.scores[ours]), other.trial.scores[theirs].argmax(1)
        return estimate_gain(chances, guesses, direct, self.evidence.labels)

    def verdict(self, alone: "ClassJudgement | None") -> Verdict | None:
        if alone is None:
            return None
        return gain.verdict if (gain := self.gain_over(alone)) else "unsure"


def _reported_shares(trial: Trial, census: Census) -> np.ndarray:
    """Probabilities lean towards the even shares of chosen labels, so predictions are counted."""
    if census.are_given:
        return census.shares
    guesses = trial.scores[trial.labels < 0].argmax(1)
    if not (census.has_pool and len(guesses)):
        return census.counts / census.counts.sum() if census.counts.any() else census.shares
    if census.are_random:
        return census.shares_in(trial)
    counts = np.bincount(guesses, minlength=len(census.counts)) + 1
    return counts / counts.sum()


def _forecast(evidence: Evidence, trial: Trial, shares: np.ndarray, wrong_share: float) -> Forecast:
    """Wrong labels make right predictions look wrong, so with those the interval reaches higher."""
    accuracy, (low, high) = estimate(evidence)
    interval = low, min(1.0, float(high / (1 - wrong_share)))
    return Forecast(accuracy, interval, None, float(shares.max()), trial.is_checked, trial.question)


def judge_classes(members: Candidates, census: Census) -> ClassJudgement:
    """The labels alone set the weights and the calibration. The forecast changes neither."""
    labels, usual = members.trial.truths, census.counts.mean()
    worth = members.worth() * (1 if census.are_random else class_weights(census.counts)[labels])
    weights, trial = members.weigh(worth * census.typicality * usual / (usual + _FULL_WORTH))
    bias = np.zeros(len(census.counts))
    if census.are_counted and not trial.periods():
        bias = share_bias(trial, worth, census.counts, census.has_clusters)
        trial = trial.with_scores(trial.scores + bias)
    evidence = gather(trial, worth, census)
    factor = evidence.likeliest_factor
    shift = census.knows_shares * keeping_shares(factor, trial.scores)
    trial = trial.with_scores(factor * trial.scores + shift)
    blend = members.trial.held_out.swapaxes(1, 2) @ members.usual_weights
    is_usual = ~np.broadcast_to(census.stray, len(census.counts))[labels]
    judged = _without(blend, census.stray)[is_usual], labels[is_usual]
    noise = fit_label_noise(*judged, not census.has_clusters)
    has_suspects = np.any(noise.doubt(*judged) > SUSPECT)
    shares = _reported_shares(trial, census)
    right = members.trial.held_out.argmax(2) == labels[:, None]
    return ClassJudgement(
        _forecast(evidence, trial, shares, noise.wrong_share * has_suspects),
        trial,
        weights,
        right.mean(0).tolist() if trial.is_checked else [None] * len(weights),
        {"factor": factor, "bias": factor * bias + shift},
        census,
        evidence,
        shares,
        blend,
        noise,
        worth,
    )
