"""Forecast the accuracy of any method's fit."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from transfer_risk.engine.learner import Fitted
from transfer_risk.forecast.calibration import Estimate, Verdict, estimate, verdict
from transfer_risk.forecast.evidence import Evidence, class_recalls, gather
from transfer_risk.forecast.trial import Trial, run_trial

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

    @property
    def accuracy(self) -> float:
        return self.estimate.expected_accuracy

    def verdict(self, alone: "Forecast | None") -> Verdict | None:
        """Say whether this beats the target alone. With no labels there is nothing to beat."""
        if alone is None:
            return None
        weights = self.fitted.source_weights
        if weights and sum(weights.values()) < _LEAST_WEIGHT:
            return "no_gain"
        if not alone.trial.usable.any():
            return "unsure"
        gain = self.accuracy - alone.accuracy
        # A forecast that no label checks is too rough to be beaten by a little.
        low, high = alone.estimate.interval
        rough = alone.trial.stability is None and abs(gain) < (high - low) / 10
        return "unsure" if rough else verdict(gain)


def forecast(
    learner: Refittable, labels: np.ndarray, groups: np.ndarray, fresh: np.ndarray, given: bool
) -> Forecast:
    """`groups` and `fresh` are as `run_trial` takes them. `given` says that the shares are."""
    fitted, rows = learner.fitted, np.arange(len(labels))
    fresh = fresh & ((labels >= 0) | (groups == rows))
    trial = run_trial(
        learner.logits_with, fitted.logits, labels, groups, fresh, fitted.known, fitted.shares
    )
    reweigh = given or np.sum(trial.usable & ~trial.held_out) < trial.held_out.sum()
    evidence = gather(trial, fitted.neighbours, fitted.known, fitted.shares, bool(reweigh))
    found = estimate(evidence)
    recalls = class_recalls(trial, found.factor, found.expected_accuracy, fitted.shares)
    return Forecast(fitted, trial, evidence, found, recalls)
