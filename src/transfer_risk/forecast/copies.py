"""Find copies and near copies in feature space, so that they do not pass for evidence."""

from collections.abc import Sequence

import numpy as np

from transfer_risk.core.arrays import TINY, batches, column_units, spaced
from transfer_risk.data.examples import in_content_order

_NEAR = 0.3  # of the usual distance between two examples of one class
_SURELY_NEAR = 0.05  # of the spread of all examples
_SOME_ROWS = 500  # that are enough to show a usual distance or a mean
_STEPS = 1, 2, 3  # rows apart in a class, since direct neighbours may be copies
_APART = 1.5  # about the distance of two unrelated points, at their spread of 1
_MOST_CLASSES = 50  # whose means are enough to compare
_WIDE = 16  # in fewer dimensions, unrelated points also come close


def _scale(part: np.ndarray) -> np.ndarray:
    units = column_units(part)
    if units is not None:
        return units * np.sqrt(len(units))
    return np.sqrt(part.var(0, dtype=np.float64).sum() or 1.0).astype(np.float32)


class Nearness:
    """Measures distances over several encoders, each at the scale that it has in the target."""

    def __init__(self, sample: Sequence[np.ndarray]) -> None:
        self._centres = [part.mean(0) for part in sample]
        self._scales = [_scale(part) * np.sqrt(len(sample)) for part in sample]
        self.points = self._place(sample)

    def _place(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        placed = zip(parts, self._centres, self._scales, strict=True)
        return np.hstack([(part - centre) / scale for part, centre, scale in placed])

    def _squared_radius(self, points: np.ndarray, labels: np.ndarray) -> float:
        order = np.argsort(labels, kind="stable")
        gaps = [
            np.linalg.norm(points[order[step:]] - points[order[:-step]], axis=1)[
                labels[order[step:]] == labels[order[:-step]]
            ]
            for step in _STEPS
        ]
        usual = float(np.median(pairs)) if len(pairs := np.concatenate(gaps)) else 0.0
        power = max(1, _WIDE / points.shape[1])
        return max(_NEAR**power * min(usual, _APART), _SURELY_NEAR**power) ** 2

    @staticmethod
    def _close(a: np.ndarray, b: np.ndarray, squared_radius: float) -> np.ndarray:
        if a.shape[1] < _WIDE:  # the radius is below what float32 can resolve
            a, b = a.astype(np.float64), b.astype(np.float64)
        squares = np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * a @ b.T
        return squares <= squared_radius + TINY

    def groups(self, labels: np.ndarray) -> np.ndarray:
        """Return, for each row, the first labelled row that it copies, or else its own number."""
        groups, labelled = np.arange(len(labels)), np.flatnonzero(labels >= 0)
        if len(labelled):
            radius = self._squared_radius(self.points[labelled], labels[labelled])
            close = self._close(self.points, self.points[labelled], radius)
            groups = np.where(close.any(1), labelled[close.argmax(1)], groups)
            while (groups[groups] != groups).any():
                groups = groups[groups]
        return groups

    def shares_noise(
        self, labels: np.ndarray, source: Sequence[np.ndarray], theirs: np.ndarray
    ) -> bool:
        """Whether a source's class means are nearer to the labels' than chance lets them be.

        That happens where it was made from them, however much its rows were then disturbed.
        """
        shared = np.intersect1d(labels[labels >= 0], theirs)[:_MOST_CLASSES]
        if self.points.shape[1] < _WIDE or len(shared) < 2:
            return False
        gaps = []
        for label in shared:
            rows = np.flatnonzero(theirs == label)[:_SOME_ROWS]
            own = self.points[labels == label]
            mean = self._place([part[rows] for part in source]).mean(0)
            gaps.append(len(own) * np.sum((own.mean(0) - mean) ** 2))
        some = spaced(self.points, _SOME_ROWS)
        lengths = (some**2).sum(1)
        squares = lengths[:, None] + lengths - 2 * some @ some.T
        np.fill_diagonal(squares, np.inf)
        # Nearest neighbours lie at most twice a class's variance apart.
        return bool(np.mean(gaps) < _NEAR * np.median(squares.min(1)) / 2)

    def copies(
        self, rows: np.ndarray, source: Sequence[np.ndarray], labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs (one of `rows`, a row of another set with `labels`) that are copies."""
        some = spaced(in_content_order(labels, source[0][:, 0]), _SOME_ROWS)
        radius = self._squared_radius(self._place([part[some] for part in source]), labels[some])
        ours, theirs = [np.empty(0, int)], [np.empty(0, int)]
        for block in batches(len(labels) * bool(len(rows))):
            points = self._place([part[block] for part in source])
            i, j = np.nonzero(self._close(self.points[rows], points, radius))
            ours.append(rows[i])
            theirs.append(j + block.start)
        return np.concatenate(ours), np.concatenate(theirs)
