"""A bounded sample of what a model was built on, by which it knows an unfamiliar example.

Whitening and self-training make a model sure of strangers, so this uses the plain features.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from transfer_risk.core.parallel import batches
from transfer_risk.methods.kernel import Lens, similarities

MOST_SOURCE_ROWS = 1000
UNFAMILIAR = 0.5  # the score above which an example fits no class
_MOST_TARGET_ROWS = 600  # labelled, and again unlabelled
_NEIGHBOURS = 5
_LIMIT = 2.0  # deviations below the usual familiarity, at which the score is UNFAMILIAR
_COUNTED = 1.0  # deviations below it, from which examples are counted for the share


def _best(similarity: np.ndarray, count: int) -> np.ndarray:
    """Return the mean of each row's largest values, or 0 if there are none."""
    count = min(count, similarity.shape[1])
    if not count:
        return np.zeros(len(similarity))
    return np.partition(similarity, -count, 1)[:, -count:].mean(1)


@dataclass(frozen=True)
class Reference:
    """Rows as the `lens` shows them. `strangers` were answered with "none of these".

    `pool_scores` is the pool's own closeness to the known classes. `usual` holds the mean and the
    deviation of a known example's familiarity, and the number of labels that they rest on.
    `outputs` are the model's for the `typical` rows.
    """

    lens: Lens
    sources: np.ndarray
    labelled: np.ndarray
    strangers: np.ndarray
    pool: np.ndarray
    pool_scores: np.ndarray
    usual: np.ndarray

    outputs: np.ndarray

    @property
    def typical(self) -> np.ndarray:
        """The rows that stand for the target. Labelled ones may have been chosen."""
        return self.pool if len(self.pool) > len(self.labelled) / 4 else self.labelled

    def closeness(self, points: np.ndarray, to_labelled: np.ndarray | None = None) -> np.ndarray:
        if to_labelled is None:
            to_labelled = _best(similarities(points, self.labelled), 1)
        to_strangers = _best(similarities(points, self.strangers), 1)
        to_sources = _best(similarities(points, self.sources), _NEIGHBOURS)
        return to_sources + to_labelled - 2 * np.maximum(to_strangers - to_labelled, 0)

    def neighbours(self, points: np.ndarray) -> np.ndarray:
        """Return each point's nearest rows of the pool, other than itself."""
        similarity = similarities(points, self.pool)
        similarity[similarity > 1 - 1e-4] = -1
        count = min(_NEIGHBOURS, len(self.pool) - 1)
        return np.argpartition(-similarity, count - 1, 1)[:, :count]

    def familiarity(self, points: np.ndarray) -> np.ndarray:
        own = self.closeness(points)
        return own + self.pool_scores[self.neighbours(points)].mean(1) if len(self.pool) else own

    def deviations(self, features: np.ndarray) -> np.ndarray:
        """Return how far each example's familiarity lies below the usual one."""
        parts = batches(len(features), 2048)
        scores = [self.familiarity(self.lens(features[rows], np.float64)) for rows in parts]
        return (self.usual[0] - np.concatenate([np.empty(0), *scores])) / self.usual[1]

    def unfamiliarity(self, features: np.ndarray) -> np.ndarray:
        excess = self.deviations(features) - _LIMIT
        return 0.5 + 0.5 * excess / np.sqrt(1 + excess**2)

    def unfamiliar_share(self, features: np.ndarray) -> float | None:
        """Return the share that fits no class, which is 0 unless it is beyond its noise."""
        labels = self.usual[2]
        if not (labels and len(features)):
            return None
        expected = NormalDist().cdf(-_COUNTED)
        found = float(np.mean(self.deviations(features) > _COUNTED))
        noise = (expected * (1 - expected) * (1 / labels + 1 / len(features))) ** 0.5
        return (found - expected) / (1 - expected) if found > expected + 2 * noise else 0.0

    def arrays(self) -> dict[str, np.ndarray]:
        return {k: v for k, v in vars(self).items() if k != "lens"} | self.lens.arrays()

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        lens = Lens.from_arrays(arrays)
        return cls(lens, **{k: v for k, v in arrays.items() if k not in lens.arrays()})


def _held_out(reference: Reference) -> np.ndarray:
    """Return each labelled row's familiarity, as it would be had it never been labelled."""
    labelled, pool = reference.labelled, reference.pool
    among = similarities(labelled, labelled)
    np.fill_diagonal(among, 0)
    scores = reference.closeness(labelled, among.max(1))
    if not len(pool):
        return scores
    to_labelled, near = similarities(pool, labelled), reference.neighbours(labelled)
    second, first = np.partition(to_labelled, -2, 1)[:, -2:].T
    leaned_on = to_labelled.argmax(1)[near] == np.arange(len(labelled))[:, None]
    return scores + (reference.pool_scores[near] - leaned_on * (first - second)[near]).mean(1)


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // (_MOST_TARGET_ROWS + 1)]


def build_reference(
    lens: Lens,
    sample: np.ndarray,
    labels: np.ndarray,
    sources: Sequence[np.ndarray],
    strangers: np.ndarray,
    predict: Callable[[np.ndarray], np.ndarray],
) -> Reference:
    """A shifted domain looks unfamiliar too, so the usual level is the target's own."""
    points = lens(sample)
    theirs = [replace(lens, centre=rows.mean(0))(rows) for rows in sources if len(rows)]
    labelled, pool = _thinned(points[labels >= 0]), _thinned(points[labels < 0])
    pool = pool if len(pool) > _NEIGHBOURS else pool[:0]
    known = np.vstack([points[:0], *theirs])
    blank = np.empty(0)
    found = Reference(lens, known, labelled, lens(_thinned(strangers)), pool, blank, blank, blank)
    outputs = predict(_thinned(sample[(labels < 0) == (found.typical is pool)]))
    found = replace(found, pool_scores=found.closeness(pool), outputs=outputs)
    if len(labelled) > 3 and np.median(np.bincount(labels[labels >= 0])) > 1:
        scores, count = _held_out(found), len(labelled)
    else:  # no label has a second of its class, so most of the pool is taken to be familiar
        scores, count = found.familiarity(pool if len(pool) else points), 0
    return replace(found, usual=np.array([scores.mean(), scores.std() + 1e-6, count]))
