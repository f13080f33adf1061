"""Weigh a stack's members on their held-out answers, whatever is predicted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from transfer_risk.forecast.trial import Trial
from transfer_risk.methods.stack import as_answers, mixed, stack_weights
from transfer_risk.outcomes.classes import Z_90
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Forecast

Verdict = Literal["transfer", "no_gain", "unsure"]
_ONE_SIDED = NormalDist().inv_cdf(0.9) / Z_90  # from a two-sided 90% interval to odds of nine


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


@dataclass(frozen=True)
class Candidates:
    """The members' `trial`, their `prior` weights, and which of them need proof to get any.

    `truths` are the perfect answers for the held-out rows, and `row_weights` are the user's.
    """

    trial: Trial
    truths: np.ndarray
    prior: np.ndarray
    need_proof: np.ndarray
    row_weights: np.ndarray | float = 1.0

    def mix(self, weights: np.ndarray) -> Trial:
        return self.trial.with_scores(mixed(list(self.trial.scores.swapaxes(0, 1)), weights))

    def errors(self, weights: np.ndarray) -> np.ndarray:
        return as_answers(self.mix(weights).held_out) - self.truths

    @property
    def usual_weights(self) -> np.ndarray:
        prior = self.prior * ~self.need_proof
        return prior / prior.sum()

    def worth(self) -> np.ndarray:
        """Return each held-out row's part of an independent one."""
        return self.row_weights * self.trial.worth(self.truths, self.errors(self.usual_weights))

    def _proven(self, rows: np.ndarray, worth: np.ndarray) -> np.ndarray:
        """Mark the members that beat the best usual one: beyond the noise, and in most periods."""
        losses = np.sum((as_answers(self.trial.held_out) - self.truths[:, None]) ** 2, 2)
        best = np.where(self.need_proof, np.inf, losses[rows].sum(0)).argmin()
        leads = worth[:, None] * (losses[:, [best]] - losses)
        is_clear = leads[rows].sum(0) > Z_90 * np.linalg.norm(leads[rows], axis=0)
        periods = [one for one in self.trial.periods() if np.isin(one, rows).all()]
        return is_clear & (2 * sum(leads[one].sum(0) > 0 for one in periods) > len(periods))

    def _weights(self, rows: np.ndarray, worth: np.ndarray) -> np.ndarray:
        kept, weights = ~self.need_proof | self._proven(rows, worth), np.zeros(len(self.prior))
        answers = as_answers(self.trial.held_out[rows][:, kept])
        weights[kept] = stack_weights(answers, self.truths[rows], self.prior[kept], worth[rows])
        return weights

    def weigh(self, worth: np.ndarray) -> tuple[np.ndarray, Trial]:
        """Return the members' weights, and the trial of their mix. With no check, the prior stands.

        Weights flatter the rows that chose them, so each part is mixed under those of the others.
        """
        if not self.trial.is_checked:
            return self.usual_weights, self.mix(self.usual_weights)
        rows = np.arange(len(worth))
        weights = self._weights(rows, worth)
        trial = self.mix(weights)
        for part in self.trial.parts():
            theirs = self._weights(np.setdiff1d(rows, part), worth)
            trial.scores[part] = mixed(list(self.trial.scores[part].swapaxes(0, 1)), theirs)
        return weights, trial


@dataclass(frozen=True)
class Doubted:
    """Labels to judge. `rows` gives each one's place among the held-out rows, or -1.

    For those, the model's own scores have to do, although it has `seen` the label.
    """

    rows: np.ndarray
    truths: np.ndarray
    features: np.ndarray
    seen: np.ndarray


@dataclass(frozen=True)
class Judgement(ABC):
    """The members' `weights` and their held-out `scores`, and the `forecast` of their mix.

    `settings` are the further fields of that Mixture, and `trial` holds its scores.
    """

    forecast: Forecast
    trial: Trial
    weights: np.ndarray
    scores: list[float | None]
    settings: dict[str, Any]

    @abstractmethod
    def marks(self) -> Marks:
        """Return the held-out answers, beside their labels."""

    @abstractmethod
    def doubts(self, labels: Doubted) -> tuple[np.ndarray, list[str]]:
        """Return the chance that each of these labels is wrong, and the likeliest other."""

    @abstractmethod
    def gain_over(self, other: Any) -> Gain | None:
        """Return the gain over another learner, or None if no label can check it."""
