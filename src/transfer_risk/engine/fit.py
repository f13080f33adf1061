"""What fitting a plan gives, whatever is predicted."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from transfer_risk.engine.task import Task
from transfer_risk.forecast.judging import Gain, Verdict
from transfer_risk.forecast.trial import Trial
from transfer_risk.methods.model import Model
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Forecast, MemberScore

LATEST_NOTE = "The forecast is that of the latest rows, from a model that saw only earlier ones."
_LEAST_WEIGHT = 0.2  # of all sources together, for a gain to be theirs

Builder = Callable[[], Model]  # it holds the learners, which are large


@dataclass(frozen=True)
class Fit(ABC):
    """A plan's forecast, its answers on the sample, and its weights by name."""

    task: Task
    forecast: Forecast
    trial: Trial
    sources: dict[str, float]
    encoders: dict[str, float]
    members: dict[str, MemberScore]
    notes: list[str]

    @property
    def held_out_rows(self) -> np.ndarray:
        return self.task.sample[self.trial.held_out]

    @property
    def knows_few_classes(self) -> bool:
        """Whether the sources lack most classes, so that few labels can show them to be wrong."""
        return False

    @abstractmethod
    def marks(self) -> Marks:
        """Return the answers for `held_out_rows`, beside their labels."""

    @abstractmethod
    def doubts(self, model: Model, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Return the chance that each of these labels is wrong, and the likeliest other."""

    @abstractmethod
    def gain_over(self, alone: Any) -> Gain | None:
        """Return the gain over the fit of the target alone, or None if no label can check it."""

    def verdict(self, alone: "Fit | None") -> Verdict | None:
        """Say whether this beats the target alone. With no labels there is nothing to beat."""
        if alone is None:
            return None
        weight = sum(self.sources.values())
        if self.sources and weight < _LEAST_WEIGHT:
            return "no_gain"
        gain = self.gain_over(alone)
        if gain is None or (gain.value <= 0 < gain.interval[1] and weight > 0.5):
            return "unsure"  # the fit leans on the sources, and a few labels cannot overrule that
        return gain.verdict

    def answers_for(self, rows: np.ndarray, seen: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Replace answers that have `seen` the labels by the sample's held-out ones."""
        digests, held = self.task.target.digests, self.trial.held_out
        unseen = dict(zip(self.held_out_rows.tolist(), answers[held], strict=True))
        copied = {digests[row]: answer for row, answer in unseen.items()}
        pairs = zip(rows.tolist(), seen, strict=True)
        return np.array([unseen.get(row, copied.get(digests[row], own)) for row, own in pairs])
