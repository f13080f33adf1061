"""Hide a few labels at a time, and keep what a learner then answers. Any learner will do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.data.classes import UNLABELLED

FOLDS = 3
_PERIODS = 5
_LEAST_LATEST = 10  # labels, for the latest of them to check anything
_MOST_UNLABELLED = 1500
MOST_LABELLED = 1500


def draw_sample(order: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """Return a bounded part of the rows in `order`: labelled ones by class, then the others."""
    labelled, pool = order[labels[order] != UNLABELLED], order[labels[order] == UNLABELLED]
    chosen, most = labelled, MOST_LABELLED
    if len(labelled) > max(most, min(12 * classes, 2 * MOST_LABELLED)):
        parts = np.split(labelled, np.flatnonzero(np.diff(labels[labelled])) + 1)
        chosen = np.concatenate([spaced(p, max(2, most * len(p) // len(labelled))) for p in parts])
    return np.r_[chosen, spaced(pool, _MOST_UNLABELLED)]


@dataclass(frozen=True)
class Layout:
    """How the rows of a sample are related. Labelled rows come first, and -1 is no label.

    `copies` gives each row the first labelled row that it copies, or itself. Rows that are not
    `fresh` were seen elsewhere. Rows of one of the `groups` are hidden together, and `in_order`
    of their `times`, a period is predicted from earlier ones.
    With `has_many` labels, one fold will do. `goes_on` says that new rows will come later.
    """

    labels: np.ndarray
    copies: np.ndarray
    fresh: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    in_order: bool = False
    has_many: bool = False
    goes_on: bool = False

    def units(self) -> np.ndarray:
        """Return, for each row, a number that it shares with all that it must be hidden with."""
        return self.copies if self.groups is None else self.groups[self.copies]

    def folds(self, rows: np.ndarray) -> list[np.ndarray]:
        """`rows` are sorted by class, so dealing them out gives each fold its share of each."""
        units = self.units()[rows]
        if self.in_order and self.times is not None:
            units = units[np.argsort(self.times[rows], kind="stable")]
        units = units[np.sort(np.unique(units, return_index=True)[1])]
        count = min(FOLDS, len(units))
        parts = [units[fold::count] for fold in range(count)]
        if self.in_order and count:
            parts = np.array_split(units, count)[:0:-1]
        return [
            rows[np.isin(self.units()[rows], part)]
            for part in parts[: 1 if self.has_many else None]
        ]

    def latest(self) -> np.ndarray:
        """Return the last third of the labelled rows by time, or none if that checks nothing."""
        rows = np.flatnonzero(self.labels >= 0)
        if self.times is None or not len(rows):
            return rows[:0]
        later = rows[self.times[rows] > np.quantile(self.times[rows], 1 - 1 / FOLDS)]
        return later if len(later) >= _LEAST_LATEST else rows[:0]

    def repeats(self, rows: np.ndarray, losses: np.ndarray) -> float:
        """Return how many of the latest rows are worth one, since neighbours in time fare alike."""
        assert self.times is not None
        periods = np.argsort(np.argsort(self.times[rows], kind="stable")) * _PERIODS // len(rows)
        groups = None if self.groups is None else self.groups[rows]
        # So few periods give only a rough figure, so its excess counts twice.
        return max(2 * design_effect(losses, periods) - 1, design_effect(losses, groups))

    def without(self, rows: np.ndarray) -> np.ndarray:
        """Return the labels, less those of these rows and of all that go with them."""
        hidden = np.isin(self.units(), self.units()[rows])
        if self.in_order and self.times is not None and len(rows):
            hidden |= self.times > self.times[rows].max()
        return np.where(hidden, -1, self.labels)


@dataclass(frozen=True)
class Trial:
    """Answers on a target's sample, of which the `usable` rows were not trained on.

    `held_out` marks the labelled rows among them. Unless it `is_checked`, most classes had no
    label to spare.
    """

    answers: np.ndarray
    labels: np.ndarray
    usable: np.ndarray
    held_out: np.ndarray
    is_checked: bool


def run_trial(
    answers_with: Callable[[np.ndarray], np.ndarray],
    answers: np.ndarray,
    layout: Layout,
    known: np.ndarray,
    shares: np.ndarray,
) -> Trial:
    """`answers_with` refits on other labels, and `answers` is its result for all of them.

    A class's last label is hidden only if the class is `known` to a source.
    """
    labels = layout.labels
    distinct = layout.copies == np.arange(len(labels))
    spare = (np.bincount(labels[distinct & (labels >= 0)], minlength=len(known)) > 1) | known
    rows = np.flatnonzero(distinct & (labels >= 0) & layout.fresh & spare[labels])
    checked = bool(shares[np.unique(labels[rows])].sum() >= 0.5 and spare.mean() >= 0.5)
    found, held_out = answers.copy(), np.zeros(len(labels), bool)
    for fold, scored in enumerate(layout.folds(rows)):
        hidden = scored
        if not checked:
            # Most classes have one label, so the large ones are tried with one label too.
            others = np.roll(np.setdiff1d(rows, scored), fold)
            hidden = np.setdiff1d(rows, others[np.unique(labels[others], True)[1]])
        if known.any() or (layout.without(hidden) >= 0).any():
            found[scored], held_out[scored] = answers_with(layout.without(hidden))[scored], True
    # The forecast is for new groups, so a pool row that shares one with a label is no evidence.
    unrelated = ~np.isin(layout.units(), layout.units()[labels >= 0])
    usable = held_out | (unrelated & layout.fresh)
    return Trial(found, labels, usable, held_out, checked and bool(held_out.any()))


def design_effect(losses: np.ndarray, groups: np.ndarray | None) -> float:
    """Return how many related rows are worth one independent row, from how alike they fare."""
    if groups is None or len(losses) < 2:
        return 1.0
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    most = float(sizes @ sizes / sizes.sum())
    centred = losses - losses.mean()
    if len(sizes) < 2 or not centred.any():
        return most
    ratio = np.sum(np.bincount(places, centred) ** 2) / (centred @ centred)
    return float(np.clip(ratio * len(sizes) / (len(sizes) - 1), 1, most))
