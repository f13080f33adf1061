"""Move a classifier's probabilities to the class shares that random labels show."""

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.forecast.trial import Trial
from transfer_risk.outcomes.classes import softmax

# The labels of each class that a learner's view of the pool is worth, by whether it has clusters.
_VIEW_LABELS = {False: 5, True: 20}
_STEPS = 30  # of the search for a bias, which is plenty
_PARTS = np.linspace(0, 1, 7)  # of the way to the counted shares
_LEAST_SHARE = 1e-3  # so that a class with none needs no endless bias
_EVEN = 20  # counts that differ by under one part in this many were not drawn at random
_SOME_ROWS = 300  # that show the pool's spread
_CLEARLY = 4  # deviations, since the gap's law has a long tail


def drawn_evenly(counts: np.ndarray, is_fold: bool) -> bool:
    """Labels that are as many for each class say nothing about the shares.

    A fold of such labels may have one more of some classes.
    """
    return bool(np.ptp(counts) <= is_fold + counts.max() // _EVEN)


def resembles_pool(points: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the labelled points' mean is as near the pool's as a random draw's would be."""
    ours, pool = points[labels >= 0], points[labels < 0]
    if not (len(ours) and len(pool) > 1):
        return True
    some = spaced(points, _SOME_ROWS) - points.mean(0)
    gram = some @ some.T / len(some)
    gap = np.sum((ours.mean(0) - pool.mean(0)) ** 2) / (1 / len(ours) + 1 / len(pool))
    return bool(gap < np.trace(gram) + _CLEARLY * np.sqrt(2 * np.sum(gram**2)))


def bias_towards(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the bias under which the mean probabilities come near these shares."""
    bias, chances = np.zeros(len(shares)), softmax(logits.astype(np.float64))
    for _ in range(_STEPS):
        odds = np.exp(bias)
        means = odds * (1 / (chances @ odds) @ chances) / len(chances)
        bias += np.log((shares + _LEAST_SHARE) / (means + _LEAST_SHARE))
    return bias - bias.mean()


def share_bias(
    trial: Trial, worth: np.ndarray, counts: np.ndarray, has_clusters: bool
) -> np.ndarray:
    """Go as far towards the counted shares as the held-out labels bear out.

    Where classes lie apart, a bias changes next to nothing. Where they overlap, it is what keeps a
    rare class rare.
    """
    view, own = softmax(trial.scores).mean(0), (np.arange(len(worth)), trial.truths)
    counts = counts * (worth.mean() if len(worth) else 1)
    extra = _VIEW_LABELS[has_clusters] * len(view)
    direction = bias_towards(trial.scores, (counts + extra * view) / (counts.sum() + extra))
    chances = [softmax(trial.held_out + step * direction)[own] for step in _PARTS]
    return softmax(np.log(np.array(chances) + _LEAST_SHARE) @ worth) @ _PARTS * direction
