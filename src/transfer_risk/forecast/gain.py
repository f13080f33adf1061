"""How much a plan gains over the target alone, and whether the labels can tell."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from transfer_risk.outcomes.classes import Z_90

Verdict = Literal["transfer", "no_gain", "unsure"]
_ONE_SIDED = NormalDist().inv_cdf(0.9) / Z_90
_PRIOR_LABELS = 20  # what the rest of the evidence is worth, beside the held-out labels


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
