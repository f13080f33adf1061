"""What a learner answers for rows whose labels it never saw. Any learner will do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from transfer_risk.data.classes import UNLABELLED
from transfer_risk.data.units import LEAST_UNITS, dealt, likeness, row_worth
from transfer_risk.forecast.splitter import FOLDS, Fold, Splitter
from transfer_risk.outcomes.results import Question

_PERIODS = 5  # of the held-out rows, since fewer would hardly show how much they differ


@dataclass(frozen=True)
class Trial:
    """The `scores` of some `rows` of the target. Its held-out rows come first, and then new ones.

    `truths`, `units` and `times` are those of the held-out rows. `scores` are shaped (rows, K), or
    for all members (rows, members, K). Unless it `is_checked`, most classes had no label to spare.
    """

    rows: np.ndarray
    scores: np.ndarray
    truths: np.ndarray
    units: np.ndarray
    times: np.ndarray
    question: Question
    is_checked: bool

    @property
    def held_out(self) -> np.ndarray:
        """The scores of the rows that have `truths`."""
        return self.scores[: len(self.truths)]

    @property
    def held_out_rows(self) -> np.ndarray:
        return self.rows[: len(self.truths)]

    @property
    def labels(self) -> np.ndarray:
        """The class of each row, or -1."""
        return np.r_[self.truths, np.full(len(self.rows) - len(self.truths), UNLABELLED)]

    def with_scores(self, scores: np.ndarray) -> Self:
        return replace(self, scores=scores)

    def worth(self, *figures: np.ndarray) -> np.ndarray:
        """Return each held-out row's part of an independent one, by how alike a unit's rows are."""
        if len(np.unique(self.units)) < LEAST_UNITS:
            return row_worth(self.units, 1.0)
        return row_worth(self.units, max(likeness(one, self.units) for one in figures))

    def periods(self) -> list[np.ndarray]:
        """Return the held-out rows of each period, or none if the question is not about time."""
        if "later" not in self.question or len(self.truths) < 2:
            return []
        return np.array_split(
            np.argsort(self.times, kind="stable"), min(_PERIODS, len(self.truths))
        )

    def parts(self) -> list[np.ndarray]:
        """Return the held-out rows in sets that share no period, or else no unit."""
        sets = (np.flatnonzero(np.isin(self.units, one)) for one in dealt(self.units, FOLDS))
        return self.periods() or [rows for rows in sets if len(rows)]


def run_trial(
    splitter: Splitter,
    split: tuple[Sequence[Fold], bool],
    truths: np.ndarray,
    scores_in: Callable[[Fold], np.ndarray],
    scores_of: Callable[[np.ndarray], np.ndarray],
) -> Trial:
    """`scores_in` fits anew for a fold. `scores_of` answers some rows after a fit on all labels.

    `truths` are the class or the number of each of the target's rows.
    """
    (folds, is_checked), sample = split, splitter.sample
    held = np.concatenate([sample[:0], *(fold.scored for fold in folds)])
    new = splitter.new_rows()
    if not len(held) + len(new):  # nothing else can show how sure the learner is
        new = sample
    scores = list(map(scores_in, folds))
    if len(new):
        scores.append(scores_of(new))
    return Trial(
        np.r_[held, new],
        np.concatenate(scores),
        truths[held],
        splitter.units[held],
        splitter.times[held],
        splitter.question,
        is_checked,
    )


def drift_variance(figures: Sequence[float], noise: float) -> float:
    """Return the variance of the next period's figure about these, beyond their `noise`."""
    beyond = max(0.0, float(np.var(figures, ddof=1) - noise))
    return beyond * (1 + 1 / len(figures))
