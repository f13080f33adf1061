"""The kernel member of the stack. docs/classifier.md has its equations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from transfer_risk.core.arrays import one_hot
from transfer_risk.methods.class_means import MeansFit
from transfer_risk.methods.kernel import KernelRidge, Scaler, on_centres
from transfer_risk.outcomes.classes import Classifier, unlabelled_scores

_MOST_VOTERS = 400  # unlabelled rows that the kernel learns from
_SOURCE_RIDGE = 0.5  # since a source only resembles the target
_LABEL_RIDGE = 0.1  # since the target's own labels are nearly exact
_KINSHIP = 1.5  # how much more alike two rows are for both being the target's


@dataclass(frozen=True)
class SourceRows:
    """Some of a source's rows under the target's classes, and the chance that it is of use."""

    features: np.ndarray
    labels: np.ndarray
    trust: float


def balanced_mean(rows: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    """Return the mean of the class means, which does not move with the class shares."""
    weights = memberships @ (1 / (memberships.sum(0) + 0.5))
    return weights @ rows / weights.sum()


def _crowding(memberships: np.ndarray) -> np.ndarray:
    """Return the size of each row's class over the usual size."""
    sizes = memberships.sum(0)
    return memberships @ sizes / (sizes[sizes > 0].mean() if sizes.any() else 1)


class KernelMember:
    """Every domain is moved onto its own centre, which is the framework's input transport."""

    def __init__(
        self,
        sample: np.ndarray,
        labels: np.ndarray,
        parts: Sequence[SourceRows],
        guide: MeansFit,
        scaler: Scaler,
        classes: tuple[str, ...],
        typicality: float,
    ) -> None:
        self._label_ridge = _LABEL_RIDGE / typicality**2  # a label at a border is a toss-up
        self._classes = classes
        self._scaler = replace(scaler, centre=balanced_mean(sample, guide.memberships))
        points, targets, ridges = [sample[:0]], [guide.memberships[:0]], [np.empty(0)]
        for part in parts:
            mark = one_hot(part.labels, len(classes))
            centre = balanced_mean(part.features, mark)
            points.append(replace(scaler, centre=centre)(part.features))
            targets.append(mark - 1 / len(classes))
            ridges.append(_SOURCE_RIDGE / part.trust * _crowding(mark))
        self._targets = np.vstack(targets)
        self._ridge = KernelRidge(
            np.vstack(points),
            self._targets,
            np.concatenate(ridges),
            self._scaler(sample),
            _KINSHIP,
        )
        pool = np.flatnonzero(labels < 0)
        voters = pool[:: 1 + len(pool) // _MOST_VOTERS]
        self._solver = self._ridge.solver(np.r_[np.flatnonzero(labels >= 0), voters])

    def _solve(
        self, labels: np.ndarray, guide: MeansFit
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the sample's logits, the duals and the bias, as sharp as the class means'."""
        rows = self._solver.rows
        memberships = guide.memberships[rows]
        given = labels[rows] >= 0
        ridges = np.full(len(rows), 1 / (guide.pool_weight + 1e-4))
        ridges[given] = self._label_ridge * _crowding(memberships[given])
        scores, duals = self._solver.solve(memberships - 1 / len(self._classes), ridges)
        offset = balanced_mean(scores, guide.memberships)
        prior = np.log(guide.shares + 1e-6)
        theirs, ours = (
            unlabelled_scores(one, labels) for one in (guide.logits - prior, scores - offset)
        )
        self._sharpness = theirs.std() / (ours.std() + 1e-9)
        bias = prior - self._sharpness * offset
        return self._sharpness * scores + bias, duals, bias

    def logits(self, labels: np.ndarray, guide: MeansFit) -> np.ndarray:
        return self._solve(labels, guide)[0]

    def classifier(self, labels: np.ndarray, guide: MeansFit) -> Classifier:
        _, duals, bias = self._solve(labels, guide)
        landmarks, coefficients = self._ridge.expansion(self._solver.rows, duals)
        return on_centres(
            self._scaler, landmarks, self._sharpness * coefficients, bias, self._classes
        )
