"""The labelled rows of the target and the sources in one pool, as the plain learners take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.methods.categories import Narrowed, WideCategories
from transfer_risk.methods.forest import Forest
from transfer_risk.methods.kernel import Scaler
from transfer_risk.outcomes.classes import CLASSES
from transfer_risk.outcomes.numbers import NUMBERS

_MOST_DIRECTIONS = 256  # of a wide embedding, in which a linear fit is quick
_SOME_ROWS = 2000  # that are enough to find those, or a level
_SPARSE = 0.2  # the share of plain features under which a sparse product is the quicker
_MOST_REPEATS = 4  # related rows that a tree gets for each independent one


@dataclass(frozen=True)
class Pool:
    """Labelled rows of every domain. `domains` numbers them, and the target is 0 and comes first.

    `targets` are class numbers, or with no `classes`, the numbers to predict. `worth` is each
    row's part of an independent one.
    """

    features: np.ndarray
    targets: np.ndarray
    units: np.ndarray
    domains: np.ndarray
    worth: np.ndarray
    classes: tuple[str, ...]
    scaler: Scaler
    is_table: bool
    wide: WideCategories

    def take(self, rows: np.ndarray) -> Self:
        fields = ("features", "targets", "units", "domains", "worth")
        return replace(self, **{name: getattr(self, name)[rows] for name in fields})

    def some(self, most: int) -> Self:
        """Return at most so many rows of the target, and as many of the sources."""
        sides = np.flatnonzero(self.domains == 0), np.flatnonzero(self.domains)
        if max(map(len, sides)) <= most:
            return self
        return self.take(np.concatenate([spaced(side, most) for side in sides]))

    @cached_property
    def basis(self) -> np.ndarray | None:
        """The leading directions of a wide embedding, or None for all of the features."""
        if self.is_table or self.features.shape[1] <= 2 * _MOST_DIRECTIONS:
            return None
        some = self.scaler(spaced(self.features, _SOME_ROWS))
        count = min(len(some), _MOST_DIRECTIONS)  # so few rows span no more than that
        start = np.random.default_rng(0).normal(size=(some.shape[1], count))
        return np.linalg.qr(some.T @ (some @ start.astype(np.float32)))[0]

    @cached_property
    def points(self) -> Any:
        """The features as a linear model sees them, which are sparse if most are marks."""
        plain, scaler = self.wide.plain, self.scaler
        if self.is_table and len(plain) < _SPARSE * self.wide.width:
            scaled = Scaler(scaler.centre[plain], scaler.gain[plain], False)
            marks = self.wide.places(self.features)
            return self.wide.sparse(scaled(self.features[:, plain]), marks, scaler.gain)
        points = self.scaler(self.features)
        return points if self.basis is None else points @ self.basis

    def evened(self, evening: float) -> np.ndarray:
        """Return the rows' weights. At an `evening` of 1, the target weighs as all sources do."""
        ours = self.domains == 0
        factor = max(1, self.worth[~ours].sum() / max(self.worth[ours].sum(), 1)) ** evening
        return self.worth * np.where(ours, factor, 1)

    @property
    def repeats(self) -> float:
        """How many rows are worth one."""
        return len(self.worth) / float(self.worth.sum())

    @cached_property
    def for_trees(self) -> Self:
        """The pool with few rows of each unit, since the size of a leaf is a number of rows."""
        if len(np.unique(self.units)) == len(self.units):
            return self
        keys = self.units * (self.domains.max() + 1) + self.domains
        _, places, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        totals = np.bincount(places, self.worth)
        counts = np.minimum(sizes, np.ceil(_MOST_REPEATS * totals))
        order = np.random.default_rng(0).permutation(len(keys))
        order = order[np.argsort(places[order], kind="stable")]
        turns = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        rows = np.sort(order[turns < counts[places[order]]])
        return replace(self, worth=self.worth * (sizes / counts)[places]).take(rows)

    @property
    def truths(self) -> np.ndarray:
        return (CLASSES if self.classes else NUMBERS).truths(self.targets, len(self.classes))

    @cached_property
    def narrowed(self) -> Narrowed:
        """The rows as trees see them. A domain's own level is no effect of a category."""
        gaps = self.truths[:, len(self.classes) == 2 :].astype(float)  # two classes share one
        for domain in np.unique(self.domains):
            rows = self.domains == domain
            gaps[rows] -= np.average(gaps[rows], 0, self.worth[rows])
        return Narrowed.of(self.wide, self.features, gaps, self.units, self.worth)

    def at_target_level(self, forest: Forest) -> Forest:
        """A few labels are too few for a leaf, but they do show the target's level."""
        if self.classes:
            return forest
        rows = spaced(np.flatnonzero(self.domains == self.domains[0]), _SOME_ROWS)
        residuals = self.targets[rows] - forest.logits(self.features[rows])[:, 0]
        return replace(forest, bias=forest.bias + np.average(residuals, weights=self.worth[rows]))


def pool_of(
    parts: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]],
    worth: np.ndarray,
    classes: tuple[str, ...],
    scaler: Scaler,
    is_table: bool,
    wide: WideCategories,
) -> Pool:
    """`parts` are (features, targets, units), with the target's first."""
    sides = zip(*parts, strict=True)
    features, targets, units = map(np.concatenate, sides) if parts[1:] else parts[0]
    domains = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    return Pool(features, targets, units, domains, worth, classes, scaler, is_table, wide)
