"""Forecast the accuracy of any method's fit."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from transfer_risk.engine.learner import Fitted
from transfer_risk.forecast.calibration import Estimate, estimate
from transfer_risk.forecast.evidence import Evidence, class_recalls, gather
from transfer_risk.forecast.gain import Gain, Verdict, estimate_gain
from transfer_risk.forecast.label_noise import SUSPECT, LabelNoise, fit_label_noise
from transfer_risk.forecast.trial import Trial, run_trial
from transfer_risk.outcomes.classes import softmax

_LEAST_WEIGHT = 0.2  # of all sources together, for a gain to be theirs


class Refittable(Protocol):
    fitted: Fitted

    def logits_with(self, labels: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Forecast:
    fitted: Fitted
    trial: Trial
    evidence: Evidence
    estimate: Estimate
    recalls: np.ndarray
    noise: LabelNoise
    suspects: int

    @property
    def accuracy(self) -> float:
        return self.estimate.expected_accuracy

    @property
    def is_checked(self) -> bool:
        """Whether held-out labels stand behind the figure."""
        return self.trial.stability is not None

    def gain_over(self, alone: "Forecast | None") -> Gain | None:
        """Return the gain over the target alone, or None if no label can check it."""
        if alone is None or not self.is_checked:
            return None
        rows = self.trial.usable & alone.trial.usable
        if not rows.any():
            return None
        chances = softmax(self.estimate.factor * self.trial.logits[rows])
        theirs = alone.trial.logits[rows].argmax(1)
        direct = self.accuracy - alone.accuracy if alone.is_checked else None
        return estimate_gain(chances, theirs, direct, self.evidence.labels)

    def verdict(self, alone: "Forecast | None") -> Verdict | None:
        """Say whether this beats the target alone. With no labels there is nothing to beat."""
        if alone is None:
            return None
        weights = self.fitted.source_weights
        if weights and sum(weights.values()) < _LEAST_WEIGHT:
            return "no_gain"
        gain = self.gain_over(alone)
        return "unsure" if gain is None else gain.verdict


def forecast(
    learner: Refittable, labels: np.ndarray, groups: np.ndarray, fresh: np.ndarray, given: bool
) -> Forecast:
    """`groups` and `fresh` are as `run_trial` takes them. `given` says that the shares are."""
    fitted = learner.fitted
    fresh = fresh & ((labels >= 0) | (groups == np.arange(len(labels))))
    trial = run_trial(
        learner.logits_with, fitted.logits, labels, groups, fresh, fitted.known, fitted.shares
    )
    reweigh = given or bool(np.sum(trial.usable & ~trial.held_out) < trial.held_out.sum())
    evidence = gather(
        trial, fitted.neighbours, fitted.known, fitted.shares, reweigh, fitted.rehearsal
    )
    found = estimate(evidence)
    held = trial.logits[trial.held_out], labels[trial.held_out]
    noise = fit_label_noise(*held)
    suspects = int(np.sum(noise.doubt(*held) > SUSPECT))
    if suspects:  # wrong labels make right predictions look wrong
        low, high = found.interval
        found = replace(found, interval=(low, min(1.0, high / (1 - noise.rate))))
    recalls = class_recalls(trial, found.factor, found.expected_accuracy, fitted.shares)
    return Forecast(fitted, trial, evidence, found, recalls, noise, suspects)
