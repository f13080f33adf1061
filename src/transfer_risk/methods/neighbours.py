"""Weigh encoders by their neighbourhoods. A fit to a few labels cannot be trusted with it."""

import numpy as np

from transfer_risk.core.arrays import TINY, unit_rows

NEIGHBOURS = 5  # few enough to lie within a small class
LEAST_SKILL = 0.1  # below which a rehearsal says nothing about the encoders
_LEAST_ODDS, _BEST = 0.02, 1.05  # so that no encoder gets none of the weight, or all of it
_POOL_WORTH = 10  # the labels that the pool's own agreement is worth


def nearest(similarity: np.ndarray, count: int) -> np.ndarray:
    """Return each row's most similar other rows."""
    similarity = similarity.copy()
    np.fill_diagonal(similarity, -np.inf)
    count = max(1, min(count, len(similarity) - 1))
    return np.argpartition(similarity, -count, axis=1)[:, -count:]


def purity(labels: np.ndarray, neighbours: np.ndarray) -> float:
    """Return how often neighbours share a class, from 0 at chance to 1."""
    chance = float(((np.bincount(labels) / len(labels)) ** 2).sum())
    agreement = float((labels[neighbours] == labels[:, None]).mean())
    return max(0.0, (agreement - chance) / (1 - chance + TINY))


def rehearse(features: np.ndarray, labels: np.ndarray, units: np.ndarray) -> float:
    """Return how well a labelled set's rows are classified by their nearest unrelated row."""
    if len(labels) < 2 * NEIGHBOURS:
        return 0.0
    rows = unit_rows(features - features.mean(0))
    return purity(labels, nearest(np.where(units[:, None] == units, -1, rows @ rows.T), 1))


def skill_on_target(
    cosines: np.ndarray, neighbours: np.ndarray, labels: np.ndarray, predicted: np.ndarray
) -> float:
    """Return how far an encoder's clusters seem to be the classes, where no source can tell.

    The pool's neighbours also agree where they only share a background. But then a label lies as
    close to one of another class as an unlabelled row does to its nearest label.
    """
    known = labels >= 0
    if known.all():
        return purity(labels, neighbours)
    agreement = purity(predicted, neighbours)
    if not known.any():
        return agreement
    to_labels = cosines[:, known]
    to_others = np.where(labels[known, None] != labels[known], to_labels[known], -np.inf).max(1)
    closer = np.mean(to_labels[~known].max(1)[:, None] > to_others)
    separation = max(0.0, 2 * closer - 1)
    return float(np.average([separation, agreement], weights=[known.sum(), _POOL_WORTH]))


def weights_of(skills: np.ndarray) -> np.ndarray:
    """Return weights in proportion to the odds of being right."""
    odds = (skills + _LEAST_ODDS) / (_BEST - skills)
    return odds / odds.sum()
