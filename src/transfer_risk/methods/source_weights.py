"""How much each source says about the target's classes.

The labelled examples are regressed on the sources' class means. Every feature of every example
is an observation, so even one label per class tells a good source from a bad one, where an
accuracy on those labels would be mostly noise.
"""

from collections.abc import Sequence

import numpy as np

from transfer_risk.core.arrays import TINY
from transfer_risk.data.classes import class_weights
from transfer_risk.methods.whitening import CARRY_OVER, Whitened

_ODDS = 3.0  # that a source is of use, before any label is seen
_USEFUL_SPREAD, _USELESS_SPREAD = 0.3, 0.03  # of the slope, among sources of each kind
_PRIOR_LABELS = 6  # that the expected slopes are worth
_BENEFIT = 3  # of the doubt that labels lie at a border by chance, since a swap is costly
_RIDGE = 0.01  # of a source's own energy, so that two equal sources share their weight


def _non_negative_fit(gram: np.ndarray, products: np.ndarray) -> np.ndarray:
    from scipy.optimize import nnls  # takes a third of a second to load

    root = np.linalg.cholesky(gram + np.diag(_RIDGE * gram.diagonal() + TINY))
    return nnls(root.T, np.linalg.solve(root, products))[0]


class SourceEvidence:
    """The products of the target's sample and the sources' class means, which no label affects."""

    def __init__(self, spaces: Sequence[Whitened]) -> None:
        self.scores = np.sum([space.means @ space.rows.T for space in spaces], 0)  # (S, K, n)
        self.grams = np.sum([np.einsum("skd,tkd->kst", b.means, b.means) for b in spaces], 0)
        self.present = self.grams.sum(0).diagonal() > TINY
        self.spreads = self.scores.var(2)
        self.clarity = (self.scores - self.scores.mean(2, keepdims=True)).var(1) + TINY  # (S, n)

    def typicality(self, rows: np.ndarray) -> np.ndarray:
        """Return how clear each source's view of these rows is, from 0 to 1 for a random sample.

        Labels that were chosen for their doubt lie between the classes, where even a good source
        is often wrong. They are weak evidence, not evidence against it.
        """
        seen = self.clarity[:, rows].sum(1) / self.clarity.mean(1)
        return np.minimum(seen / len(rows), 1) + TINY

    def best_typicality(self, labels: np.ndarray) -> float:
        """It is 1, or less where the sources see the labels under half as clearly as the pool."""
        rows = np.flatnonzero(labels >= 0)
        if not (len(rows) and self.present.any()):
            return 1.0
        return min(1.0, 2 * float(self.typicality(rows)[self.present].max()))

    def weigh(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each source's slope, and the chance that it is of use. -1 is no label."""
        rows, expected = np.flatnonzero(labels >= 0), CARRY_OVER
        chance = self.present.astype(float)
        if len(np.unique(labels[rows])) < 2 or not self.present.any():
            return expected * chance / (chance.sum() or 1), chance
        sizes = np.bincount(labels[rows], minlength=self.scores.shape[1])
        # One class with very many labels must not speak for the others.
        by_class = class_weights(sizes)
        counts, weights = sizes * by_class, by_class[labels[rows]]
        scores = self.scores[:, :, rows]
        scores = scores - (scores @ weights / weights.sum())[:, :, None]
        products = scores[:, labels[rows], np.arange(len(rows))] @ weights
        typical = self.typicality(rows)
        gram = np.tensordot(counts, self.grams, 1) * np.sqrt(np.outer(typical, typical))
        energy = gram.diagonal() + TINY
        slope, noise = products / energy, typical * (self.spreads @ counts) / energy**2
        useful, useless = noise + _USEFUL_SPREAD**2, noise + _USELESS_SPREAD**2
        # Labels that were chosen at a border look alike for a good and for a useless source.
        by_chance = (typical * np.exp(1 - typical)) ** (weights.sum() / 2)  # Chernoff's bound
        reliability = np.clip(_BENEFIT * by_chance, typical**2, 1)
        log_odds = np.log(_ODDS * chance + TINY) + reliability / 2 * (
            np.maximum(slope, 0) ** 2 / useless
            - (np.minimum(slope - expected, 0) ** 2 + np.minimum(slope, 0) ** 2) / useful
            + np.log(useless / useful)
        )
        chance = self.present * (np.exp(-np.logaddexp(0, -log_odds)) + TINY)
        fitted = _non_negative_fit(gram, products) * chance / chance.max()
        worth = weights.sum() * typical[chance.argmax()]
        trust = worth / (worth + _PRIOR_LABELS)
        return trust * fitted + (1 - trust) * expected * chance / chance.sum(), chance
