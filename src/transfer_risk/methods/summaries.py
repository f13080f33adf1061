"""All that the class means need of a labelled set: class means, counts and scatter."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from transfer_risk.core.arrays import batches, spaced
from transfer_risk.core.jobs import map_jobs

MOST_WHITENED = 4096  # wider features get no covariance
_LEAST_F_RATIO = 1.5  # random labels give 1, and over many features hardly more
_ROWS_PER_JOB = 8192  # which bounds the memory
_SOME_ROWS = 256  # whose mean is near enough to the true one
_ROUNDING = 1e-4  # of a sum of squares in float32


@dataclass(frozen=True, eq=False)
class Summary:
    """One encoder's view of one set. Row k of `means` and `counts` is the target's class k.

    `scatter` sums the outer products of the residuals within all of the set's own classes, and
    `freedom` is its degrees of freedom. A model has no examples: with `is_slope`, `means` holds
    the gradient of its logits, and `counts` marks the classes that it knows.
    """

    means: np.ndarray
    counts: np.ndarray
    scatter: np.ndarray | None = None
    freedom: int = 0
    is_slope: bool = False

    residuals: np.ndarray | None = None  # in place of the scatter, where they take less memory

    @cached_property
    def spread(self) -> float:
        """The trace of the scatter, or 0 if there is none."""
        if self.residuals is not None:
            return float(np.sum(self.residuals**2, dtype=np.float64))
        return 0.0 if self.scatter is None else float(np.trace(self.scatter))

    @property
    def is_noise(self) -> bool:
        """Whether the class means differ hardly more than they would under random labels."""
        if not self.spread or np.count_nonzero(self.counts) < 2:
            return False
        gaps = self.means - self.counts @ self.means / self.counts.sum()
        between = self.counts @ (gaps**2).sum(1) / (np.count_nonzero(self.counts) - 1)
        return bool(between < _LEAST_F_RATIO * self.spread / self.freedom)


def class_sums(rows: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    sums, order = np.zeros((classes, rows.shape[1]), rows.dtype), np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    for label, members in zip(present, np.split(order, starts[1:]), strict=False):
        sums[label] = rows[members].sum(0)
    return sums


def _moments(
    origin: np.ndarray, classes: int, with_products: bool, part: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, float, np.ndarray | int]:
    rows = part[0] - origin  # about a nearby origin, float32 keeps the digits that matter
    squares = float(np.einsum("ij,ij->i", rows, rows).sum(dtype=np.float64))
    return class_sums(rows, part[1], classes), squares, rows.T @ rows if with_products else 0


def summarise(
    features: np.ndarray, rows: np.ndarray, labels: np.ndarray, places: np.ndarray, classes: int
) -> Summary:
    """Stream the chosen rows. `places` gives each own class's place among the target's, or -1."""
    origin = features[spaced(rows, _SOME_ROWS)].mean(0)
    width = len(origin)
    with_products = width <= min(len(rows), MOST_WHITENED)
    jobs = (
        (features[rows[part]], labels[rows[part]]) for part in batches(len(rows), _ROWS_PER_JOB)
    )
    sums = np.zeros((len(places), width))
    squares = 0.0
    products = np.zeros((width, width) if with_products else ())
    work = partial(_moments, origin, len(places), with_products)
    for more_sums, more_squares, more_products in map_jobs(work, jobs, workers=1):
        sums += more_sums
        squares += more_squares
        products += more_products
    counts = np.bincount(labels[rows], minlength=len(places))
    own = sums / np.maximum(counts, 1)[:, None]
    freedom = len(rows) - int(np.count_nonzero(counts))
    means, shared = np.zeros((classes, width)), np.zeros(classes)
    np.add.at(means, places[places >= 0], (sums + counts[:, None] * origin)[places >= 0])
    np.add.at(shared, places[places >= 0], counts[places >= 0])
    means /= np.maximum(shared, 1)[:, None]
    # With no spread inside the classes, what is left is rounding.
    has_spread = freedom > 0 and squares - np.sum(own * sums) > _ROUNDING * squares
    if not has_spread or width > MOST_WHITENED:
        return Summary(means, shared, None, freedom)
    if with_products:
        return Summary(means, shared, (products - own.T @ sums).astype(np.float32), freedom)
    residuals = (features[rows] - origin - own[labels[rows]]).astype(np.float32)
    return Summary(means, shared, None, freedom, residuals=residuals)
