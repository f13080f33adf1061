"""Decide which labels to hide together, and which rows of any domain a fold may then learn from."""

from dataclasses import dataclass, field

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.data.classes import UNLABELLED, are_stray
from transfer_risk.data.units import dealt
from transfer_risk.outcomes.results import Question

FOLDS = 3  # each costs a whole fit
MOST_SAMPLED = 1500  # labelled rows, and as many unlabelled ones, which bounds the work
_LABELS_PER_CLASS = 12  # that a sample may hold, up to twice its usual size


def draw_sample(digests: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """Return a bounded part of the rows, the labelled ones first. No label's value affects it."""
    order = np.argsort(digests, kind="stable")
    is_free = labels[order] == UNLABELLED
    most = int(np.clip(_LABELS_PER_CLASS * classes, MOST_SAMPLED, 2 * MOST_SAMPLED))
    return np.r_[spaced(order[~is_free], most), spaced(order[is_free], MOST_SAMPLED)]


@dataclass(frozen=True, eq=False)
class Fold:
    """The target's rows to be `scored`, after a fit on no `hidden` unit and on earlier times."""

    scored: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    hidden: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    cut: float = np.inf

    def allows(self, units: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Mark the rows of any domain that may be learnt from. NaN is no time."""
        return ~np.isin(units, self.hidden) & ~(times >= self.cut)


WHOLE = Fold()  # it hides nothing


@dataclass(frozen=True)
class Splitter:
    """Makes the folds that answer a `question` about a target.

    `labels`, `units` and `times` have a value for each of its rows. Only the `sample`'s rows are
    answered, and no label among its `seen` ones, which a source's saved model has learnt from.
    """

    question: Question
    labels: np.ndarray
    units: np.ndarray
    times: np.ndarray
    sample: np.ndarray
    seen: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    @property
    def looks_ahead(self) -> bool:
        return "later" in self.question

    def new_rows(self) -> np.ndarray:
        """Return the sample's unlabelled rows that are such as the question asks about."""
        is_labelled, pool = self.labels >= 0, self.sample[self.labels[self.sample] < 0]
        is_new = ~np.isin(self.units[pool], self.units[is_labelled]) & ~np.isin(pool, self.seen)
        if self.looks_ahead and is_labelled.any():
            is_new &= self.times[pool] > self.times[is_labelled].max()
        return pool[is_new]

    def strictest_fold(self) -> Fold:
        """Return a fold that hides every label. Work on what it allows can serve any other."""
        rows = np.flatnonzero(self.labels >= 0)
        cut = self.times[rows].min(initial=np.inf) if self.looks_ahead else np.inf
        return Fold(rows, np.unique(self.units[rows]), cut)

    def _across(self, rows: np.ndarray) -> list[Fold]:
        units = self.units[rows]
        return [Fold(rows[np.isin(units, part)], part) for part in dealt(units, FOLDS)]

    def _forward(self, rows: np.ndarray) -> list[Fold]:
        """Predict each period but the first from the earlier ones. The latest fold comes first."""
        times, units = self.times[rows], self.units[rows]
        ends = np.quantile(times, np.arange(1, FOLDS + 1) / (FOLDS + 1), method="lower")
        cuts = np.unique([times[times > end].min(initial=np.inf) for end in ends])
        if not np.isfinite(cuts[0]):  # most rows are of the last date
            cuts = np.array([times.max()])
        folds = []
        for cut, end in zip(cuts, [*cuts[1:], np.inf], strict=True):
            period = (times >= cut) & (times < end)
            folds.append(Fold(rows[period], np.unique(units[period]), cut))
        kept = sum(fold.allows(units, times).sum() for fold in folds)
        if 2 * kept < sum(np.sum(times < fold.cut) for fold in folds):
            # The units last through the periods, so each fold hides only a part of them.
            pairs = zip(cuts, dealt(units, FOLDS), strict=False)
            folds = [Fold(rows[np.isin(units, p) & (times >= cut)], p, cut) for cut, p in pairs]
        return folds[::-1]

    def _down_to_one(self, fold: Fold, rows: np.ndarray, turn: int) -> Fold:
        """Where most classes have one label, the larger ones are tried with one label too."""
        others = np.roll(rows[~np.isin(self.units[rows], fold.hidden)], turn)
        kept = others[np.unique(self.labels[others], return_index=True)[1]]
        return Fold(fold.scored, np.setdiff1d(self.units[rows], self.units[kept]), fold.cut)

    def split(self, known: np.ndarray, shares: np.ndarray) -> tuple[list[Fold], bool]:
        """Return the folds, and whether they check most of the classes.

        A class's last unit is hidden only if the class is `known` to a source.
        """
        is_labelled = self.labels >= 0
        pairs = np.unique(np.c_[self.labels, self.units][is_labelled], axis=0)
        counts = np.bincount(pairs[:, 0], minlength=len(known))
        spare, is_usual = (counts > 1) | known, ~are_stray(counts)
        rows = self.sample[is_labelled[self.sample] & ~np.isin(self.sample, self.seen)]
        rows = rows[np.argsort(self.labels[rows], kind="stable")]
        rows = rows[spare[self.labels[rows]]]
        if not len(rows):
            return [], False
        folds = self._forward(rows) if self.looks_ahead else self._across(rows)
        share = shares[np.unique(self.labels[rows])].sum() + shares[~is_usual].sum()
        is_checked = 2 * min(share, spare[is_usual].mean()) >= 1
        if not is_checked:
            folds = [self._down_to_one(fold, rows, turn) for turn, fold in enumerate(folds)]
        given = self.units[is_labelled], self.times[is_labelled]
        can_do_without = known.any() and not self.looks_ahead
        folds = [f for f in folds if len(f.scored) and (can_do_without or f.allows(*given).any())]
        has_many = len(pairs) > MOST_SAMPLED  # one fold is then enough
        return folds[:1] if has_many else folds, bool(is_checked and folds)
