"""Weigh any learner's members on held-out labels, calibrate their mix, and forecast it."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal, Protocol

import numpy as np

from transfer_risk.forecast.calibration import estimate, factor_for
from transfer_risk.forecast.class_shares import class_weights, share_bias
from transfer_risk.forecast.evidence import Evidence, gather, keeping_shares, usable_rows
from transfer_risk.forecast.trial import Layout, Trial, design_effect, run_trial
from transfer_risk.methods.stack import average, stack_weights
from transfer_risk.outcomes.classes import Z_90, softmax, wilson_interval
from transfer_risk.outcomes.results import Forecast

Verdict = Literal["transfer", "no_gain", "unsure"]
_ONE_SIDED = NormalDist().inv_cdf(0.9) / Z_90
_PRIOR_LABELS = 20  # what the rest of the evidence is worth, beside the held-out labels
_FURTHER = 0.4  # of the change so far
_FULL_WORTH = 3  # labels of a class, at which they count half, since a fold takes so much of it


@dataclass(frozen=True)
class Gain:
    """The expected gain and its 90% interval."""

    value: float
    interval: tuple[float, float]

    @property
    def verdict(self) -> Verdict:
        """It is `transfer` where a gain is nine times as likely as a loss."""
        likely = self.value > _ONE_SIDED * (self.value - self.interval[0])
        return "transfer" if likely else "unsure" if self.value > 0 else "no_gain"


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
    half = Z_90 * ((differing + 1 / len(theirs)) / (labels + _PRIOR_LABELS)) ** 0.5
    return Gain(value, (value - half, value + half))


class Learner(Protocol):
    """`answers` are the sample's logits from all labels, shaped (rows, members, classes).

    `prior` weighs the members by name, and `known` marks the classes that need no label.
    `typicality` is under 1 for labels from a border, which favour whichever member is least sure.
    """

    answers: np.ndarray
    prior: dict[str, float]
    known: np.ndarray
    shares: np.ndarray
    typicality: float

    def answers_with(self, labels: np.ndarray) -> np.ndarray:
        """Return the answers after a fit on these labels alone, in which -1 is none."""


@dataclass(frozen=True)
class ShareOrigin:
    """What shows the class shares: random labels, the user, or clusters in the pool."""

    from_labels: bool
    is_given: bool
    from_pool: bool


@dataclass(frozen=True)
class Judgement:
    """The model's logits are `factor` times those of the members' mix, plus `bias`.

    `trial` holds those logits, and `scores` each member's held-out accuracy. `blend` is the mean of
    the members' logits, which unlike their mix stays sure where one of them is.
    """

    forecast: Forecast
    trial: Trial
    evidence: Evidence
    weights: np.ndarray
    scores: list[float | None]
    factor: float
    bias: np.ndarray
    shares: np.ndarray
    blend: np.ndarray
    on_latest_rows: bool = False

    def gain_over(self, other: "Judgement") -> Gain | None:
        """Return the gain over another learner, or None if no label can check it."""
        rows = self.trial.usable & other.trial.usable
        if not (self.forecast.is_checked and rows.any()):
            return None
        direct = self.forecast.value - other.forecast.value if other.forecast.is_checked else None
        ours, theirs = softmax(self.trial.answers[rows]), other.trial.answers[rows].argmax(1)
        return estimate_gain(ours, theirs, direct, self.evidence.labels)

    def verdict(self, alone: "Judgement | None") -> Verdict | None:
        if alone is None:
            return None
        return gain.verdict if (gain := self.gain_over(alone)) else "unsure"


def weigh(learner: Learner, members: Trial, layout: Layout, origin: ShareOrigin) -> Judgement:
    is_random, given = origin.from_labels, origin.is_given
    labels, held, classes = members.labels, members.held_out, len(learner.shares)
    counts = np.bincount(labels[labels >= 0], minlength=classes)
    weights = np.array(list(learner.prior.values())) / sum(learner.prior.values())
    right = members.answers[held].argmax(2) == labels[held, None]
    worth = np.ones(len(labels)) if is_random else class_weights(counts)[labels]
    worth /= design_effect(right @ weights, None if layout.groups is None else layout.groups[held])
    if members.is_checked:
        part = counts.mean() / (counts.mean() + _FULL_WORTH) * learner.typicality
        truths = np.eye(classes)[labels[held]]
        weights = stack_weights(softmax(members.answers[held]), truths, weights, part * worth[held])
    mixed, rows = average(list(members.answers.swapaxes(0, 1)), weights), usable_rows(members)
    bias = np.zeros(classes)
    if is_random and not given:
        names = list(learner.prior)
        calibrated = members.answers[rows, names.index("pooled linear") if len(names) > 1 else 0]
        kept = members.usable | (labels >= 0)
        view = softmax(calibrated).mean(0)
        bias = share_bias(mixed[kept], held[kept], labels[kept], view, origin.from_pool)
    trial = replace(members, answers=mixed + bias)
    has_pool = bool(np.sum(trial.usable & ~held) >= held.sum())
    shares = learner.shares
    if not given and (has_pool or is_random):
        shares = (softmax(trial.answers[rows]).sum(0) + 1 / classes) / (len(rows) + 1)
    drawn = None if is_random and not given else np.bincount(labels[held], worth[held], classes) + 1
    evidence = gather(
        trial,
        shares,
        worth,
        None if drawn is None else drawn / drawn.sum(),
        given or not (has_pool or is_random),
        not learner.known.any(),
    )
    evidence.terms["unseen_shares"] = float(not (is_random or given or origin.from_pool))
    accuracy, interval = estimate(evidence)
    forecast = Forecast(accuracy, interval, None, float(shares.max()), trial.is_checked)
    scores = right.mean(0).tolist() if members.is_checked else [None] * len(weights)
    # The evened learner follows single labels too closely to doubt them.
    blend = members.answers[:, [name != "evened linear" for name in learner.prior]].mean(1)
    return Judgement(forecast, trial, evidence, weights, scores, 1, bias, shares, blend)


def _calibrated(found: Judgement) -> Judgement:
    """Scale the logits until their mean confidence agrees with the forecast."""
    factor, logits = factor_for(found.evidence, found.forecast.value), found.trial.answers
    shift = keeping_shares(factor, logits[usable_rows(found.trial)])
    shift *= found.evidence.terms["knows_shares"]
    trial = replace(found.trial, answers=factor * logits + shift)
    return replace(found, trial=trial, factor=factor, bias=factor * found.bias + shift)


def judge(learner: Learner, layout: Layout, origin: ShareOrigin) -> Judgement:
    """With dates, the latest rows are tried too. Their figure stands where it is clearly lower."""
    members = run_trial(
        learner.answers_with, learner.answers, layout, learner.known, learner.shares
    )
    found = weigh(learner, members, layout, origin)
    if not (members.is_checked and len(latest := layout.latest())):
        return _calibrated(found)
    answers = learner.answers_with(layout.without(latest))[latest]
    logits = average(list(answers.swapaxes(0, 1)), found.weights) + found.bias
    right = logits.argmax(1) == layout.labels[latest]
    accuracy, usual = float(right.mean()), found.forecast
    if not (layout.in_order or wilson_interval(accuracy, len(right))[1] < usual.interval[0]):
        return _calibrated(found)
    low, high = wilson_interval(accuracy, len(right) / layout.repeats(latest, 1.0 * right))
    value = min(accuracy, usual.value)
    # What changed over time may go on changing, so the interval reaches further down.
    low = max(0.0, min(low, usual.interval[0]) - _FURTHER * abs(usual.value - accuracy))
    high = max(high, (usual.baseline or 0) if layout.goes_on else usual.interval[1])
    forecast = replace(usual, accuracy=value, interval=(low, high))
    return _calibrated(replace(found, forecast=forecast, on_latest_rows=accuracy < usual.value))
