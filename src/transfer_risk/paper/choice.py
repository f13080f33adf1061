"""How well a score chooses among one target's sources, which is the question that a user has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_DRAWS = 2000


@dataclass(frozen=True)
class ChoiceFigures:
    """The accuracy lost against the best source, and Kendall's τ, each with its 90% interval.

    `gain` is the accuracy won against a random source, which the test sets' noise does not bias.
    """

    lost: float
    lost_low: float
    lost_high: float
    gain: float
    gain_low: float
    gain_high: float
    tau: float
    tau_low: float
    tau_high: float


def each_seed(scores: np.ndarray, accuracies: np.ndarray) -> np.ndarray:
    """Return (lost, gain, τ) for each seed. Among equal scores the choice is at random."""
    first = scores == scores.max(1, keepdims=True)
    chosen = (accuracies * first).sum(1) / first.sum(1)
    ours, theirs = (np.sign(one[:, :, None] - one[:, None]) for one in (scores, accuracies))
    untied = np.sqrt(np.abs(ours).sum((1, 2)) * np.abs(theirs).sum((1, 2)))
    tau = (ours * theirs).sum((1, 2)) / np.maximum(untied, 1)
    return np.c_[accuracies.max(1) - chosen, chosen - accuracies.mean(1), tau]


def _with_ends(figures: np.ndarray) -> list[float]:
    """Return each figure's mean and its 90% interval, from an array (targets, seeds, figures).

    The intervals come from drawing the targets, and then their seeds, with replacement.
    """
    rng, (targets, seeds, _) = np.random.default_rng(0), figures.shape
    draws = (
        rng.integers(targets, size=(_DRAWS, targets, 1)),
        rng.integers(seeds, size=(_DRAWS, targets, seeds)),
    )
    ends = np.quantile(figures[draws].mean((1, 2)), [0.05, 0.95], axis=0)
    return list(map(float, np.c_[figures.mean((0, 1)), ends.T].ravel().round(6)))


def judge_choice(scores: Sequence[np.ndarray], accuracies: Sequence[np.ndarray]) -> ChoiceFigures:
    """Each target has an array shaped (seeds, sources), and a higher score is a better source."""
    return ChoiceFigures(*_with_ends(np.array(list(map(each_seed, scores, accuracies)))))


def lead_over(
    rival: Sequence[np.ndarray], scores: Sequence[np.ndarray], accuracies: Sequence[np.ndarray]
) -> dict[str, float]:
    """Return the accuracy that the scores' choice gains on the rival's, paired draw by draw."""
    theirs, ours = (np.array(list(map(each_seed, one, accuracies))) for one in (rival, scores))
    figures = _with_ends((theirs - ours)[..., :1])
    return dict(zip(("lead", "lead_low", "lead_high"), figures, strict=True))


def noise_floor(accuracies: Sequence[np.ndarray], test_sizes: Sequence[float]) -> float:
    """Return what knowing each source's mean accuracy would still lose on test sets so small."""
    rng, losses = np.random.default_rng(0), []
    for measured, size in zip(accuracies, test_sizes, strict=True):
        means = measured.mean(0)
        drawn = rng.binomial(round(size), means, (_DRAWS, len(means))) / round(size)
        losses.append(np.mean(drawn.max(1) - drawn[:, means.argmax()]))
    return float(np.mean(losses))


def fixed_order(
    accuracies: Sequence[np.ndarray], sources: Sequence[Sequence[str]]
) -> list[np.ndarray]:
    """Score each source by how it did on the other targets, which needs no look at this one."""
    leads = [
        dict(zip(names, one.mean(0) - one.mean(), strict=True))
        for one, names in zip(accuracies, sources, strict=True)
    ]

    def usual(name: str, own: dict[str, float]) -> float:
        return float(np.mean([one[name] for one in leads if one is not own and name in one] or [0]))

    return [
        np.tile([usual(name, own) for name in own], (len(one), 1))
        for own, one in zip(leads, accuracies, strict=True)
    ]


def conclusion(risk: ChoiceFigures) -> str:
    """Say in one sentence what the data supports."""
    gain = (
        f"{100 * risk.gain:+.1f} points ({100 * risk.gain_low:+.1f} to {100 * risk.gain_high:+.1f})"
    )
    if risk.gain_low > 0:
        return f"The transfer risk chooses a better source than chance does, by {gain}."
    if risk.gain_high < 0:
        return f"The transfer risk chooses a worse source than chance does, by {gain}."
    return f"This data cannot tell the transfer risk's choice from chance: it gains {gain}."
