"""A summary of what a model was built on, by which it knows an unfamiliar example.

Whitening and self-training make a model sure of strangers, so this uses the plain features.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from transfer_risk.core.arrays import batches
from transfer_risk.methods.kernel import (
    LEAST_MEMBERS,
    Scaler,
    distinct_rows,
    neighbourhoods,
    similarities,
)

MOST_SOURCE_ROWS = 1000
UNFAMILIAR = 0.5  # the score above which an example fits no class
_MOST_TARGET_ROWS = 600  # labelled, and again unlabelled
_LEAST_FOR_A_SHARE = 10  # examples
_BLEND = 3  # rows in each mean that stands for the target
_NEIGHBOURS = 2  # centres
_FOLDS = 5
_LIMIT = 2.0  # deviations below the usual familiarity, at which the score is UNFAMILIAR
_COUNTED = 1.0  # deviations below it, from which examples are counted for the share


def _best(similarity: np.ndarray, count: int) -> np.ndarray:
    """Return the mean of each row's largest values, or 0 if there are none."""
    count = min(count, similarity.shape[1])
    if not count:
        return np.zeros(len(similarity))
    return np.partition(similarity, -count, 1)[:, -count:].mean(1)


def _similarities(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """A centre's last column is the spread of its rows, along which every point lies at 0."""
    return similarities(np.pad(points, [(0, 0), (0, centres.shape[1] - points.shape[1])]), centres)


def blended(points: np.ndarray, outputs: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the means of the points and of their outputs, over sets of one prediction."""
    keys = outputs.argmax(1) if outputs.ndim > 1 else outputs
    order = np.random.default_rng(0).permutation(len(keys))
    order = order[np.argsort(keys[order], kind="stable")]
    sets = order[: len(order) // size * size].reshape(-1, size)
    return points[sets].mean(1), outputs[sets].mean(1)


@dataclass(frozen=True)
class Reference:
    """Centres of a few rows each, as the `scaler` shows them, or in version 3, single rows.

    `strangers` were answered with "none of these". `pool_scores` is the pool's own closeness to
    the known classes. `usual` holds the mean and the deviation of a known example's familiarity,
    and the number of labels that they rest on. `typical` stands for the target, and `outputs` are
    the model's for it. `sizes` are the rows in each of those, and the neighbours that count.
    """

    scaler: Scaler
    sources: np.ndarray
    labelled: np.ndarray
    strangers: np.ndarray
    pool: np.ndarray
    pool_scores: np.ndarray
    usual: np.ndarray
    outputs: np.ndarray
    typical: np.ndarray
    sizes: np.ndarray

    def closeness(self, points: np.ndarray) -> np.ndarray:
        to_labelled = _best(_similarities(points, self.labelled), 1)
        to_strangers = _best(_similarities(points, self.strangers), 1)
        to_sources = _best(_similarities(points, self.sources), self.sizes[1])
        return to_sources + to_labelled - 2 * np.maximum(to_strangers - to_labelled, 0)

    def familiarity(self, points: np.ndarray) -> np.ndarray:
        """An example is familiar if it, and the part of the pool around it, are close."""
        if not len(self.pool):
            return self.closeness(points)
        count = min(self.sizes[1], len(self.pool))
        near = np.argpartition(-_similarities(points, self.pool), count - 1, 1)[:, :count]
        return self.closeness(points) + self.pool_scores[near].mean(1)

    def deviations(self, features: np.ndarray) -> np.ndarray:
        """Return how far each example's familiarity lies below the usual one."""
        parts = batches(len(features), 2048)
        scores = [self.familiarity(self.scaler(features[rows], np.float64)) for rows in parts]
        return (self.usual[0] - np.concatenate([np.empty(0), *scores])) / self.usual[1]

    def unfamiliarity(self, features: np.ndarray) -> np.ndarray:
        excess = self.deviations(features) - _LIMIT
        return 0.5 + 0.5 * excess / np.sqrt(1 + excess**2)

    def unfamiliar_share(self, features: np.ndarray) -> float | None:
        """Return the share that fits no class, which is 0 unless it is beyond its noise."""
        labels = self.usual[2]
        if not labels or len(features) < _LEAST_FOR_A_SHARE:
            return None
        expected = NormalDist().cdf(-_COUNTED)
        found = float(np.mean(self.deviations(features) > _COUNTED))
        noise = (expected * (1 - expected) * (1 / labels + 1 / len(features))) ** 0.5
        return (found - expected) / (1 - expected) if found > expected + 2.5 * noise else 0.0

    def arrays(self) -> dict[str, np.ndarray]:
        return {k: v for k, v in vars(self).items() if k != "scaler"} | self.scaler.arrays()

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        scaler = Scaler.from_arrays(arrays)
        if "sizes" not in arrays:  # version 3
            has_pool = len(arrays["pool"]) > len(arrays["labelled"]) / 4
            typical = arrays["pool" if has_pool else "labelled"]
            arrays = arrays | {"typical": typical, "sizes": np.array([1, 5])}
        return cls(scaler, **{k: v for k, v in arrays.items() if k not in scaler.arrays()})


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // (_MOST_TARGET_ROWS + 1)]


def _sets(points: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Return neighbourhoods of these rows. One that is too small takes its nearest points in."""
    if not len(rows) or len(points) < LEAST_MEMBERS:
        return []
    if len(rows) >= LEAST_MEMBERS:
        return [rows[some] for some in neighbourhoods(points[rows])]
    nearness = similarities(points, points[rows].mean(0, keepdims=True))[:, 0]
    nearness[rows] = np.inf
    return [np.argsort(-nearness)[:LEAST_MEMBERS]]


def _centres(points: np.ndarray, sets: Sequence[np.ndarray]) -> np.ndarray:
    """With its spread beside it, a centre is as far from a point as its rows are on average."""
    rows = [np.r_[points[some].mean(0), points[some].var(0).sum() ** 0.5] for some in sets]
    return np.array(rows, np.float32).reshape(len(sets), points.shape[1] + 1)


def build_reference(
    scaler: Scaler,
    sample: np.ndarray,
    labels: np.ndarray,
    sources: Sequence[np.ndarray],
    strangers: np.ndarray,
    predict: Callable[[np.ndarray], np.ndarray],
) -> Reference:
    """A shifted domain looks unfamiliar too, so the usual level is the target's own."""
    # Labelled rows may have been chosen, so the pool stands for the target where it can.
    typical = sample[(labels < 0) == (np.sum(labels < 0) > np.sum(labels >= 0) / 4)]
    predicted = predict(typical)
    means, outputs = blended(scaler(typical), predicted, _BLEND)
    rows = distinct_rows(sample[::-1])  # of equal rows, a labelled one comes first
    rows = np.sort(len(sample) - 1 - rows)
    points, labels = scaler(np.vstack([sample[rows], _thinned(strangers)])), labels[rows]
    labelled, pool = (_thinned(np.flatnonzero(side)) for side in (labels >= 0, labels < 0))
    pool_sets = _sets(points, pool) if len(pool) >= 2 * LEAST_MEMBERS else []
    known = np.vstack(
        [points[:0], *(replace(scaler, centre=x.mean(0))(x) for x in sources if len(x))]
    )
    known = known[distinct_rows(known)]
    blank, answered = np.empty(0), np.arange(len(labels), len(points))[:, None]
    start = Reference(
        scaler,
        _centres(known, _sets(known, np.arange(len(known)))),
        blank,
        _centres(points, [one for row in answered for one in _sets(points, row)]),
        _centres(points, pool_sets),
        *(blank, blank, outputs, means, np.array([_BLEND, _NEIGHBOURS])),
    )

    def without(hidden: np.ndarray) -> Reference:
        kept = np.setdiff1d(np.arange(len(labels)), hidden)
        given, some = np.where(np.isin(kept, labelled), labels[kept], -1), points[kept]
        classes = (np.flatnonzero(given == label) for label in np.unique(given[given >= 0]))
        sets = [one for own in classes for one in _sets(some, own)]
        found = replace(start, labelled=_centres(some, sets))
        scores = np.zeros(len(points))
        scores[pool] = found.closeness(points[pool])
        return replace(found, pool_scores=np.array([scores[one].mean() for one in pool_sets]))

    whole = without(labelled[:0])
    some = points[pool[:: 1 + len(pool) // 100]] if len(pool) else points
    if len(labelled) < 4 or np.median(np.bincount(labels[labels >= 0])) < 2:
        # No label has a second of its class, so most of the pool is taken to be familiar.
        scores = whole.familiarity(points[pool] if len(pool) else points)
        return replace(whole, usual=np.array([scores.mean(), scores.std() + 1e-6, 0]))
    scores, level = np.zeros(len(points)), whole.familiarity(some).mean()
    for fold in (labelled[first::_FOLDS] for first in range(min(_FOLDS, len(labelled)))):
        # Fewer labels move every example's score, which the pool shows.
        rest = without(fold)
        moved = rest.familiarity(some).mean() - level if len(pool) else 0
        scores[fold] = rest.familiarity(points[fold]) - moved
    return replace(whole, usual=_usual(scores[labelled], labels[labelled], predicted))


def _usual(scores: np.ndarray, labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Some classes are tighter than others, so each counts as much as it does in the pool."""
    weights = np.ones(len(labels))
    if predicted.ndim > 1:
        shares = predicted.mean(0) + 0.1 / predicted.shape[1]
        weights = shares[labels] / np.bincount(labels)[labels]
    mean = np.average(scores, weights=weights)
    deviation = np.average((scores - mean) ** 2, weights=weights) ** 0.5
    return np.array([mean, deviation + 1e-6, weights.sum() ** 2 / (weights @ weights)])
