"""What a random audit can promise: a precision, and the class shares of the pool."""

import math

import numpy as np

from transfer_risk.outcomes.classes import Z_90
from transfer_risk.outcomes.results import Guarantee

_DOUBT = 0.1
_SECOND_START = 0.7  # of the audit, so that one early error does not end everything
_STEPS = 20


def _least_labels(precision: float, doubt: float) -> int:
    return math.ceil(math.log(doubt) / math.log(precision))


def _walk(
    confidences: np.ndarray, right: np.ndarray, precision: float, start: int, doubt: float
) -> float | None:
    """Lower the threshold until a test fails, and return the last that passed."""
    from scipy.special import bdtr  # takes a third of a second to load

    ordered, passed = np.sort(confidences)[::-1], None
    for count in [*range(start, len(right), max(1, len(right) // _STEPS)), len(right)]:
        above = confidences >= ordered[count - 1]
        if bdtr(np.sum(~right[above]), above.sum(), 1 - precision) > doubt:
            break
        passed = float(ordered[count - 1])
    return passed


def guarantee(
    confidences: np.ndarray, right: np.ndarray, precision: float, pool: np.ndarray
) -> Guarantee:
    """`confidences` and `right` are the audit's, and `pool` has the pool's confidences."""
    least = _least_labels(precision, _DOUBT)
    starts = [least]
    if len(right) >= 4 * least:
        starts = [_least_labels(precision, _DOUBT / 2), int(_SECOND_START * len(right))]
    walks = (_walk(confidences, right, precision, start, _DOUBT / len(starts)) for start in starts)
    threshold = min((found for found in walks if found is not None), default=None)
    if threshold is None:
        cure = f"about {max(2 * least, 2 * len(right))} labels, or ask for a lower precision"
        message = (
            f"An audit of {len(right)} cannot promise {precision:.1%}. It takes {least} confident "
            f"examples in a row with no error. Audit {cure}."
        )
        return Guarantee(precision, None, 0.0, message)
    # Rounded up unless that would leave the audited examples out, so that it can be typed.
    rounded = math.ceil(threshold * 1e6) / 1e6
    threshold = rounded if rounded < 1 else threshold
    share = float(np.mean(pool >= threshold))
    message = (
        f"With --abstain {threshold}, the model labels {share:.0%} of the examples. With 90% "
        f"confidence, at least {precision:.1%} of those labels are right."
    )
    return Guarantee(precision, threshold, share, message)


def class_shares(chances: np.ndarray, truths: np.ndarray, pool: np.ndarray) -> np.ndarray:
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
