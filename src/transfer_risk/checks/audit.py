"""What a random audit can promise: a precision, and the class shares of the pool."""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile

import numpy as np

from transfer_risk.checks.sequential import is_proven, least_without_error
from transfer_risk.forecast.evidence import angle
from transfer_risk.outcomes.classes import Z_90
from transfer_risk.outcomes.decision import Decision
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Guarantee

_SHARES = np.arange(30, 101, 5) / 100  # of the pool, that the steps of the walk take
_FIRST_DOUBT, _LAST_DOUBT = 0.085, 0.015  # of the walk, and of a fresh test of the whole pool


def _start(thresholds: np.ndarray, precision: float, pool: np.ndarray) -> int:
    """Return the step that would pass soonest if the probabilities held. No label has a say."""
    leads = angle(np.array([pool[pool >= one].mean() for one in thresholds])) - angle(precision)
    return int(np.argmax(leads * np.sqrt(_SHARES)))


def _lowest_threshold(
    confidences: np.ndarray, right: np.ndarray, precision: float, pool: np.ndarray
) -> float | None:
    """Lower the threshold until a test fails. A test that passes hands its doubt on to the next."""
    thresholds = np.quantile(pool, 1 - _SHARES, method="lower")
    *steps, last = thresholds[_start(thresholds, precision, pool) :].tolist()

    def passes(threshold: float, doubt: float) -> bool:
        above = right[confidences >= threshold]
        return is_proven(int(above.sum()), int(np.sum(~above)), precision, doubt)

    passed = list(takewhile(lambda threshold: passes(threshold, _FIRST_DOUBT), steps))
    if passes(last, _LAST_DOUBT + _FIRST_DOUBT * (passed == steps)):
        return last
    return passed[-1] if passed else None


def guarantee(
    confidences: np.ndarray,
    right: np.ndarray,
    precision: float,
    pool: np.ndarray,
    positive: str | None = None,
) -> Guarantee:
    """`confidences` and `right` are the audit's, and `pool` has the pool's confidences.

    With `positive`, they are that class's probabilities, and whether each example is of it.
    """
    steps = pool if positive is None else np.sort(pool)[-math.ceil(1.25 * pool.sum() + 1) :]
    threshold = _lowest_threshold(confidences, right, precision, steps)
    if threshold is None:
        least = least_without_error(precision, _LAST_DOUBT)
        kind = f" of {positive!r}" if positive else ""
        message = (
            f"An audit of {len(right)} cannot promise {precision:.1%}. It takes about {least} "
            f"examples{kind} with no error, and more with some. Add labels to this audit until "
            f"it has about {max(2 * least, 2 * len(right))}, or ask for a lower precision."
        )
        return Guarantee(precision, None, 0.0, message)
    # Rounded up unless that would leave the audited examples out, so that it can be typed.
    rounded = math.ceil(threshold * 1e6) / 1e6
    if rounded < 1 and np.mean((threshold <= pool) & (pool < rounded)) <= 0.05:
        threshold = rounded
    share = float(np.mean(pool >= threshold))
    if positive is not None:
        recall = float(np.mean(confidences[right] >= threshold))
        message = (
            f"Take the examples whose probability of {positive!r} is {threshold} or more, "
            f"which are {share:.1%} of all. With 90% confidence, at least {precision:.1%} "
            f"of them are {positive!r}. They hold about {recall:.0%} of that class."
        )
        return Guarantee(precision, threshold, share, message, recall)
    message = (
        f"With --abstain {threshold}, the model labels {share:.0%} of the examples. With 90% "
        f"confidence, at least {precision:.1%} of those labels are right."
    )
    return Guarantee(precision, threshold, share, message)


def audited_shares(chances: np.ndarray, truths: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Return (estimate, low, high) for each class, by prediction-powered inference.

    `chances` and the one-hot `truths` are the audit's, and `pool` holds the pool's chances.
    """
    count = len(truths)
    centred = chances - chances.mean(0)
    variances = centred.var(0) * (1 + count / len(pool)) + 1e-12
    weights = np.clip((centred * truths).mean(0) / variances, 0, 1.5)
    residuals = truths - weights * chances
    estimates = np.clip(weights * pool.mean(0) + residuals.mean(0), 0, 1)
    # The audit may have missed an error or a rare class, so one more of each is imagined.
    spread = (residuals.var(0) + 1 / count) / count + weights**2 * pool.var(0) / len(pool)
    half = Z_90 * np.sqrt(spread)
    return np.c_[estimates, (estimates - half).clip(0), (estimates + half).clip(max=1)]


def one_of_each_group(groups: np.ndarray | None, count: int) -> np.ndarray:
    """Return rows that are independent. Chosen at random, they stand for the average group."""
    if groups is None:
        return np.arange(count)
    order = np.random.default_rng(0).permutation(count)
    return np.sort(order[np.unique(groups[order], return_index=True)[1]])


def promise_of(
    marks: Marks,
    groups: np.ndarray | None,
    precision: float,
    pool: np.ndarray,
    classes: Sequence[str],
    decision: Decision,
    class_map: Mapping[str, str] | None = None,
) -> Guarantee:
    """Return what an audit's marks can promise. `pool` has the pool's probabilities by class."""
    sure, right, positive = marks.confidences, marks.losses == 0, decision.positive
    others = pool[np.arange(len(pool)), decision.choose(pool, classes)]
    if positive is not None:
        others = pool[:, classes.index(positive)]
        positive = decision.renamed(classes, class_map or {}).positive or positive
        sure, right = marks.chances[positive], marks.labels == positive
    rows = one_of_each_group(groups, len(sure))
    return guarantee(sure[rows], right[rows], precision, others, positive)
