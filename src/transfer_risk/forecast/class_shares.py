"""Move a classifier's probabilities to the class shares that random labels show."""

import numpy as np

from transfer_risk.outcomes.classes import softmax

# The labels of each class that a learner's view of the pool is worth, by whether it has clusters.
_VIEW_LABELS = {False: 5, True: 20}
_STEPS = 30


def drawn_evenly(counts: np.ndarray) -> bool:
    """Labels that are as many for each class say nothing about the shares."""
    return bool(np.ptp(counts) <= counts.max() // 20)


def resembles_pool(points: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the labelled points' mean is as near the pool's as a random draw's would be."""
    ours, pool = points[labels >= 0], points[labels < 0]
    if not (len(ours) and len(pool) > 1):
        return True
    some = (points - points.mean(0))[:: 1 + len(points) // 300]
    gram = some @ some.T / len(some)
    gap = np.sum((ours.mean(0) - pool.mean(0)) ** 2) / (1 / len(ours) + 1 / len(pool))
    return bool(gap < np.trace(gram) + 4 * np.sqrt(2 * np.sum(gram**2)))


def class_weights(counts: np.ndarray) -> np.ndarray:
    """Return a weight for each class's labels, so that one with very many does not drown others."""
    usual = np.quantile(counts[counts > 0], 0.5, method="lower") if counts.any() else 1
    return np.minimum(1, 2 * usual / counts.clip(1))


def bias_towards(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the bias under which the mean probabilities come near these shares."""
    bias, chances = np.zeros(len(shares)), softmax(logits.astype(np.float64))
    for _ in range(_STEPS):
        odds = np.exp(bias)
        means = odds * (1 / (chances @ odds) @ chances) / len(chances)
        bias += np.log((shares + 1e-3) / (means + 1e-3))
    return bias - bias.mean()


def share_bias(
    logits: np.ndarray,
    held_out: np.ndarray,
    labels: np.ndarray,
    view: np.ndarray,
    has_clusters: bool,
) -> np.ndarray:
    """Go as far towards the counted shares as the held-out labels bear out.

    `view` is the shares that a calibrated learner sees. Where classes lie apart, a bias changes
    next to nothing. Where they overlap, it is what keeps a rare class rare.
    """
    counts = np.bincount(labels[labels >= 0], minlength=len(view))
    worth = _VIEW_LABELS[has_clusters] * len(view)
    direction = bias_towards(logits, (counts + worth * view) / (counts.sum() + worth))
    steps, own = np.linspace(0, 1, 7), (np.arange(held_out.sum()), labels[held_out])
    chances = [softmax(logits[held_out] + step * direction)[own] for step in steps]
    return softmax(np.log(0.99 * np.array(chances) + 0.01 / len(view)).sum(1)) @ steps * direction
