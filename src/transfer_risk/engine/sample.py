"""The rows of a target that a plan is fitted and judged on, in an order of their content."""

from dataclasses import dataclass

import numpy as np

from transfer_risk.data.classes import UNLABELLED

_MOST_UNLABELLED = 1500
MOST_LABELLED = 1500


@dataclass(frozen=True)
class Sample:
    """`rows` has the labelled rows by class, then unlabelled ones. `bulk` has the labelled rows
    beyond those, which only the learners that scale use. `pool` is every unlabelled row."""

    rows: np.ndarray
    bulk: np.ndarray
    pool: np.ndarray

    @property
    def labelled(self) -> np.ndarray:
        return np.r_[self.rows[~np.isin(self.rows, self.pool)], self.bulk]


def spaced(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def draw_sample(
    labels: np.ndarray, digests: np.ndarray, classes: int, left_out: np.ndarray
) -> Sample:
    """Equal examples all count, since two rows of a table are two people."""
    order = np.lexsort((digests, labels))
    order = order[~np.isin(order, left_out)]
    labelled, pool = order[labels[order] != UNLABELLED], order[labels[order] == UNLABELLED]
    chosen, most = labelled, MOST_LABELLED
    if len(labelled) > max(most, min(12 * classes, 2 * MOST_LABELLED)):
        parts = np.split(labelled, np.flatnonzero(np.diff(labels[labelled])) + 1)
        chosen = np.concatenate([spaced(p, max(2, most * len(p) // len(labelled))) for p in parts])
    rows = np.r_[chosen, spaced(pool, _MOST_UNLABELLED)]
    return Sample(rows, np.setdiff1d(labelled, chosen), pool)
