"""Output risk: W1(P_ST, Law(Y_T)) after a few steps of descent on that same distance."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import OutputRiskSettings
from transfer_risk.learning.classes import UNLABELLED, same_classes
from transfer_risk.learning.examples import Examples
from transfer_risk.learning.head import Head, start_head
from transfer_risk.risk.labels import label_transport

Scoring = Literal["pool", "cross_fitted", "no_steps"]


@dataclass(frozen=True)
class OutputRisk:
    """W1 on the pool before each step and after the last, and how it was kept out of sample."""

    curve: list[float]
    scoring: Scoring

    @property
    def value(self) -> float:
        return self.curve[-1]


def descend(head: Head, labelled: Examples, epochs: int, learning_rate: float) -> Iterator[Head]:
    """Yield `head` as given, then after each full-batch step on W1 to the labels' own shares."""
    yield head
    if epochs == 0:
        return
    features, shares = torch.from_numpy(labelled.features), labelled.class_counts()
    optimizer = torch.optim.AdamW(head.parameters(), learning_rate, fused=True)
    for _ in range(epochs):
        probabilities = head(features).double().softmax(1)
        # The gradient of W1 in the cost matrix is the optimal plan.
        plan = label_transport(probabilities.detach().numpy(), shares).plan
        optimizer.zero_grad()
        (torch.from_numpy(plan) * (1 - probabilities)).sum().backward()
        optimizer.step()
        yield head


def assign_folds(pool: Examples, folds: int) -> np.ndarray:
    """Return the fold that holds out each labelled image, and -1 for the other images.

    Identical images share a fold. A class with one distinct image is never held out, since
    every fold needs every class to train on.
    """
    assigned = np.full(len(pool), -1)
    fold_of: dict[str, int] = {}
    for label in range(len(pool.classes)):
        rows = np.flatnonzero(pool.labels == label)
        digests = sorted(set(pool.digests[rows]))
        for digest in digests:
            fold_of.setdefault(digest, len(fold_of) % folds if len(digests) > 1 else -1)
        assigned[rows] = [fold_of[digest] for digest in pool.digests[rows]]
    return assigned


def _fit_and_score_rows(pool: Examples) -> tuple[Scoring, list[tuple[np.ndarray, np.ndarray]]]:
    """Return masks (fit on, score) such that at most half of the pool is scored in sample."""
    labelled, everything = pool.labels != UNLABELLED, np.ones(len(pool), bool)
    if 0 < labelled.sum() <= len(pool) / 2:
        return "pool", [(labelled, everything)]
    folds = assign_folds(pool, 2)
    if labelled.any() and (labelled & (folds < 0)).sum() <= len(pool) / 2:
        return "cross_fitted", [(labelled & (folds != k), folds != 1 - k) for k in (0, 1)]
    return "no_steps", [(labelled, everything)]


def output_risk(
    source: Head,
    pool: Examples,
    shares: np.ndarray,
    settings: OutputRiskSettings,
    new_last_layer: bool = False,
) -> OutputRisk:
    """Descend from the source's head on the pool's labelled images, and score on the whole pool.

    `shares` is Law(Y_T), with one weight for each of `pool.classes`.
    """
    scoring, parts = _fit_and_score_rows(pool)
    if scoring == "no_steps" and (new_last_layer or not same_classes(source.classes, pool.classes)):
        raise InputError(
            "A candidate's classes differ from the target's, so its last layer must be fitted on "
            "labelled images and scored on others, and the target has too few. Label two "
            "different images of each class, or one of each and add as many unlabelled images."
        )
    epochs = 0 if scoring == "no_steps" else settings.epochs
    runs = []
    for fit_on, _ in parts:
        labelled = pool.take(fit_on).labelled()
        head = start_head(source, labelled, new_last_layer)
        runs.append(descend(head, labelled, epochs, settings.learning_rate))
    scored = np.array([score for _, score in parts])
    weights = (scored / scored.sum(0))[:, :, None]
    curve = []
    for heads in zip(*runs, strict=True):
        probabilities = (weights * [head.probabilities(pool.features) for head in heads]).sum(0)
        curve.append(max(0.0, label_transport(probabilities, shares).value))
    return OutputRisk(curve, scoring)
