"""The learners that join the closed form. docs/classifier.md has their equations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from transfer_risk.methods.closed_form import Fit
from transfer_risk.methods.forest import grow_forest
from transfer_risk.methods.kernel import KernelRidge, Lens, on_centres
from transfer_risk.methods.recipe import RECIPE
from transfer_risk.outcomes.classes import Classifier

_MOST_VOTERS = 400  # unlabelled rows that the kernel learns from


@dataclass(frozen=True)
class Lesson:
    """Some of a source's rows under the target's classes, and the chance that it is of use."""

    features: np.ndarray
    labels: np.ndarray
    trust: float


class Member(Protocol):
    def logits(self, labels: np.ndarray, guide: Fit) -> np.ndarray:
        """Return the sample's logits, given its labels and the closed form's fit to them."""

    def classifier(self, labels: np.ndarray, guide: Fit) -> Classifier: ...


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    return (labels[:, None] == np.arange(classes)).astype(np.float32)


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
        lessons: Sequence[Lesson],
        guide: Fit,
        lens: Lens,
        classes: tuple[str, ...],
    ) -> None:
        self._classes = classes
        self._lens = replace(lens, centre=balanced_mean(sample, guide.memberships))
        points, targets, ridges = [sample[:0]], [guide.memberships[:0]], [np.empty(0)]
        for lesson in lessons:
            mark = one_hot(lesson.labels, len(classes))
            centre = balanced_mean(lesson.features, mark)
            points.append(replace(lens, centre=centre)(lesson.features))
            targets.append(mark - 1 / len(classes))
            ridges.append(RECIPE.source_ridge / lesson.trust * _crowding(mark))
        self._targets = np.vstack(targets)
        self._ridge = KernelRidge(
            np.vstack(points),
            self._targets,
            np.concatenate(ridges),
            self._lens(sample),
            RECIPE.kinship,
        )
        pool = np.flatnonzero(labels < 0)
        voters = pool[:: 1 + len(pool) // _MOST_VOTERS]
        self._solver = self._ridge.solver(np.r_[np.flatnonzero(labels >= 0), voters])

    def rehearsed_accuracy(self) -> float:
        """Return the share of the sample that is as clear as the source rows that come out right.

        This is the average thresholded confidence of Garg et al., 2022, on the margin.
        """
        scores = self._ridge.source_scores(self._targets)
        error = np.mean(scores.argmax(1) != self._targets.argmax(1))
        theirs, ours = (np.diff(np.sort(one, 1)[:, -2:]) for one in (scores, self._ridge.prior))
        return float(np.mean(ours > np.quantile(theirs, error)))

    def _solve(self, labels: np.ndarray, guide: Fit) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the sample's logits, the duals and the bias, at the closed form's sharpness."""
        rows = self._solver.rows
        memberships = guide.memberships[rows]
        given = labels[rows] >= 0
        ridges = np.full(len(rows), 1 / (guide.pool_weight + 1e-4))
        ridges[given] = RECIPE.label_ridge * _crowding(memberships[given])
        scores, duals = self._solver.solve(memberships - 1 / len(self._classes), ridges)
        offset = balanced_mean(scores, guide.memberships)
        free = labels < 0 if np.sum(labels < 0) >= 8 else slice(None)
        prior = np.log(guide.shares + 1e-6)
        self._sharpness = (guide.logits - prior)[free].std() / (
            (scores - offset)[free].std() + 1e-9
        )
        bias = prior - self._sharpness * offset
        return self._sharpness * scores + bias, duals, bias

    def logits(self, labels: np.ndarray, guide: Fit) -> np.ndarray:
        return self._solve(labels, guide)[0]

    def classifier(self, labels: np.ndarray, guide: Fit) -> Classifier:
        _, duals, bias = self._solve(labels, guide)
        landmarks, coefficients = self._ridge.expansion(self._solver.rows, duals)
        return on_centres(
            self._lens, landmarks, self._sharpness * coefficients, bias, self._classes
        )


class ForestMember:
    """One forest serves every fold, since a labelled row is scored by trees that never saw it."""

    def __init__(
        self,
        sample: np.ndarray,
        labels: np.ndarray,
        lessons: Sequence[Lesson],
        shares: np.ndarray | None,
        classes: tuple[str, ...],
    ) -> None:
        given = labels >= 0
        parts = [Lesson(sample[given], labels[given], 1.0), *lessons]
        targets = one_hot(np.concatenate([part.labels for part in parts]), len(classes))
        weights = np.concatenate([np.full(len(part.labels), part.trust) for part in parts])
        features = np.vstack([part.features for part in parts])
        is_target = np.arange(len(targets)) < given.sum()
        forest, unseen = grow_forest(features, targets, weights, is_target, classes)
        self._logits = forest.logits(sample)
        self._logits[given] = unseen[is_target]
        if shares is not None:
            forest.bias = np.log((shares + 1e-6) / (weights @ targets + 1))
            self._logits += forest.bias
        self._forest = forest

    def logits(self, labels: np.ndarray, guide: Fit) -> np.ndarray:
        return self._logits

    def classifier(self, labels: np.ndarray, guide: Fit) -> Classifier:
        return self._forest
