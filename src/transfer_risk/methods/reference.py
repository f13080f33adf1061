"""A summary of what a model was built on, by which it knows an unfamiliar example.

Whitening and self-training make a model sure of strangers, so this uses the plain features.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from transfer_risk.core.arrays import batches, spaced
from transfer_risk.data.units import LEAST_UNITS, dealt, unit_mean
from transfer_risk.methods.kernel import Scaler, similarities
from transfer_risk.methods.neighbourhoods import LEAST_MEMBERS, neighbourhoods, with_copies

MOST_SOURCE_ROWS = 1000  # of all together, which bounds the model's file
UNFAMILIAR = 0.5  # the score above which an example fits no class
_MOST_TARGET_ROWS = 600  # labelled, and again unlabelled
_LEAST_FOR_A_SHARE = 10  # examples
_SOME_ROWS = 100  # of the pool, that show its usual familiarity
_LEAST_SPREAD = 1e-6  # of the familiarity, which float32 can still resolve
_NEIGHBOURS = 2  # centres
_FOLDS = 5  # they are cheap, and each should hide little of a class
_BEYOND_NOISE = 2.5  # standard errors, so that few clean pools get a warning
_LABELS_PER_POOL_ROW = 4  # past which a pool is too small to stand for the target
_VERSION_3_SIZES = 1, 5  # it stored single rows, and took five neighbours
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


class Rows(NamedTuple):
    features: np.ndarray
    units: np.ndarray


def blended(
    points: np.ndarray, outputs: np.ndarray, units: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the means of the points and of their outputs, over sets of one prediction.

    No set has two rows of one unit.
    """
    keys = outputs.argmax(1) if outputs.ndim > 1 else outputs
    order = np.random.default_rng(0).permutation(len(keys))
    waiting: list[dict[int, int]] = []
    sets = []
    for row in order[np.argsort(keys[order], kind="stable")].tolist():
        place = next((n for n, one in enumerate(waiting) if units[row] not in one), len(waiting))
        if place == len(waiting):
            waiting.append({})
        waiting[place][units[row]] = row
        if len(waiting[place]) == size:
            sets.append(list(waiting.pop(place).values()))
    rows = np.array(sets, int).reshape(-1, size)
    return points[rows].mean(1), outputs[rows].mean(1)


@dataclass(frozen=True)
class Reference:
    """Centres of a few rows each, as the `scaler` shows them, or in version 3, single rows.

    `strangers` were answered with "none of these". `pool_scores` is the pool's own closeness to
    the known classes. `usual` holds the mean and the deviation of a known example's familiarity,
    and the number of labels that they rest on. `typical` stands for the target, and `outputs` are
    the model's for it. `sizes` are the rows in each of those, the neighbours that count, and how
    many of the first share no unit.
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

    @property
    def independent(self) -> int:
        return int(self.sizes[2]) if len(self.sizes) > 2 else len(self.typical)

    def points(self, features: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """The features of learnt encoders come last, and do not count."""
        return self.scaler(features[:, : len(self.scaler.centre)], dtype)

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
        parts = batches(len(features))
        scores = [self.familiarity(self.points(features[rows], np.float64)) for rows in parts]
        return (self.usual[0] - np.concatenate([np.empty(0), *scores])) / self.usual[1]

    def unfamiliarity(self, features: np.ndarray) -> np.ndarray:
        excess = self.deviations(features) - _LIMIT
        return UNFAMILIAR * (1 + excess / np.sqrt(1 + excess**2))

    def unfamiliar_share(self, features: np.ndarray) -> float | None:
        """Return the share that fits no class, which is 0 unless it is beyond its noise."""
        labels = self.usual[2]
        if not labels or len(features) < _LEAST_FOR_A_SHARE:
            return None
        expected = NormalDist().cdf(-_COUNTED)
        found = float(np.mean(self.deviations(features) > _COUNTED))
        noise = np.sqrt(expected * (1 - expected) * (1 / labels + 1 / len(features)))
        return (
            (found - expected) / (1 - expected) if found > expected + _BEYOND_NOISE * noise else 0.0
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {k: v for k, v in vars(self).items() if k != "scaler"} | self.scaler.arrays()

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        scaler = Scaler.from_arrays(arrays)
        if "sizes" not in arrays:  # version 3
            has_pool = len(arrays["pool"]) > len(arrays["labelled"]) / _LABELS_PER_POOL_ROW
            typical = arrays["pool" if has_pool else "labelled"]
            arrays = arrays | {"typical": typical, "sizes": np.array(_VERSION_3_SIZES)}
        return cls(scaler, **{k: v for k, v in arrays.items() if k not in scaler.arrays()})


def _sets(points: np.ndarray, units: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Return neighbourhoods of these rows. If they are too few, the nearest units join them."""
    if not len(rows):
        return []
    if found := neighbourhoods(points[rows], units[rows]):
        return [rows[some] for some in found]
    nearness = similarities(points, points[rows].mean(0, keepdims=True))[:, 0]
    nearness[rows] = np.inf
    order = np.argsort(-nearness)
    firsts = np.sort(np.unique(units[order], return_index=True)[1])[:LEAST_MEMBERS]
    return [order[firsts]] if len(firsts) == LEAST_MEMBERS else []


def _centres(points: np.ndarray, units: np.ndarray, sets: Sequence[np.ndarray]) -> np.ndarray:
    """With its spread beside it, a centre is as far from a point as its rows are on average."""
    rows = [
        np.r_[unit_mean(points[some], units[some]), np.sqrt(points[some].var(0).sum())]
        for some in sets
    ]
    return np.array(rows, np.float32).reshape(len(sets), points.shape[1] + 1)


def _source_centres(scaler: Scaler, sources: Sequence[Rows]) -> np.ndarray:
    points, units = [np.empty((0, len(scaler.centre)))], [np.empty(0, int)]
    for source in sources:
        if len(source.units):
            points.append(replace(scaler, centre=source.features.mean(0))(source.features))
            units.append(source.units)
    every = np.vstack(points), np.concatenate(units)
    return _centres(*every, neighbourhoods(*every))


def typical_rows(labels: np.ndarray) -> np.ndarray:
    """Labelled rows may have been chosen, so the pool stands for the target where it can."""
    has_pool = np.sum(labels < 0) > np.sum(labels >= 0) / _LABELS_PER_POOL_ROW
    return np.flatnonzero((labels < 0) == has_pool)


def _typical(
    points: np.ndarray, outputs: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return blends of the rows, and how many of the first have no unit in common."""
    order = np.random.default_rng(0).permutation(len(units))
    is_first = np.isin(np.arange(len(units)), order[np.unique(units[order], return_index=True)[1]])
    first, rest = (
        blended(points[rows], outputs[rows], units[rows], LEAST_UNITS)
        for rows in (is_first, ~is_first)
    )
    return np.concatenate([first[0], rest[0]]), np.concatenate([first[1], rest[1]]), len(first[0])


def build_reference(
    scaler: Scaler,
    sample: Rows,
    labels: np.ndarray,
    sources: Sequence[Rows],
    strangers: Rows,
    predict: Callable[[np.ndarray], np.ndarray],
) -> Reference:
    """A shifted domain looks unfamiliar too, so the usual level is the target's own.

    `predict` gives the model's outputs for some places in the sample.
    """
    strange = [spaced(side, _MOST_TARGET_ROWS) for side in strangers]
    points = scaler(np.vstack([sample.features, strange[0]]))
    units = with_copies(points, np.r_[sample.units, strange[1]])
    labelled, pool = (
        spaced(np.flatnonzero(one), _MOST_TARGET_ROWS) for one in (labels >= 0, labels < 0)
    )
    typical = typical_rows(labels)
    predicted = predict(typical)
    means, outputs, independent = _typical(points[typical], predicted, sample.units[typical])
    pool_sets = _sets(points, units, pool) if len(pool) >= 2 * LEAST_MEMBERS else []
    blank, answered = np.empty(0), np.arange(len(labels), len(points))[:, None]
    start = Reference(
        scaler,
        _source_centres(scaler, sources),
        blank,
        _centres(points, units, [one for row in answered for one in _sets(points, units, row)]),
        _centres(points, units, pool_sets),
        *(blank, blank, outputs, means, np.array([LEAST_UNITS, _NEIGHBOURS, independent])),
    )

    def without(hidden: np.ndarray) -> Reference:
        kept = np.flatnonzero(~np.isin(units[: len(labels)], hidden))
        given = np.where(np.isin(kept, labelled), labels[kept], -1)
        some = points[kept], units[kept]
        classes = (np.flatnonzero(given == label) for label in np.unique(given[given >= 0]))
        sets = [one for own in classes for one in _sets(*some, own)]
        found = replace(start, labelled=_centres(*some, sets))
        scores = np.zeros(len(points))
        scores[pool] = found.closeness(points[pool])
        return replace(found, pool_scores=np.array([scores[one].mean() for one in pool_sets]))

    whole = without(labelled[:0])
    some = points[spaced(pool, _SOME_ROWS)]
    if len(labelled) < LEAST_MEMBERS or np.median(np.bincount(labels[labels >= 0])) < 2:
        # No label has a second of its class, so most of the pool is taken to be familiar.
        scores = whole.familiarity(points[pool] if len(pool) else points)
        return replace(whole, usual=np.array([scores.mean(), scores.std() + _LEAST_SPREAD, 0]))
    scores, level = np.zeros(len(points)), whole.familiarity(some).mean() if len(pool) else 0
    labelled = labelled[np.argsort(labels[labelled], kind="stable")]
    for hidden in dealt(units[labelled], _FOLDS):
        # Fewer labels move every example's score, which the pool shows.
        rest, fold = without(hidden), labelled[np.isin(units[labelled], hidden)]
        moved = rest.familiarity(some).mean() - level if len(pool) else 0
        scores[fold] = rest.familiarity(points[fold]) - moved
    return replace(whole, usual=_usual(scores[labelled], labels[labelled], predicted))


def _usual(scores: np.ndarray, labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Some classes are tighter than others, so each counts as much as it does in the pool."""
    weights = np.ones(len(labels))
    if predicted.ndim > 1:
        shares = predicted.mean(0) + 1 / len(predicted)
        weights = shares[labels] / np.bincount(labels)[labels]
    mean = np.average(scores, weights=weights)
    deviation = np.sqrt(np.average((scores - mean) ** 2, weights=weights))
    return np.array([mean, deviation + _LEAST_SPREAD, weights.sum() ** 2 / (weights @ weights)])
