"""Output risk: the divergence of P_ST from Law(Y_T), after a few steps of descent on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import OutputRiskSettings
from transfer_risk.data.classes import UNLABELLED, same_classes
from transfer_risk.data.examples import Examples, assign_folds
from transfer_risk.methods.head import Head, start_head
from transfer_risk.methods.optimizer import AdamW
from transfer_risk.outcomes.classes import softmax
from transfer_risk.paper.risk.labels import (
    DENSE_LIMIT,
    Explanation,
    explain,
    label_kl,
    label_transport,
)

Scoring = Literal["pool", "cross_fitted", "no_steps"]


_MOST_DESCENT_IMAGES = 10_000


@dataclass(frozen=True)
class OutputRisk:
    """The divergence on the pool before each step and after the last.

    A very large pool is scored at the first and last epochs only, with None between.
    """

    value: float
    curve: list[float | None]
    scoring: Scoring
    explanation: Explanation


def _gradient(
    probabilities: np.ndarray, shares: np.ndarray, settings: OutputRiskSettings
) -> np.ndarray:
    """Return the gradient of the divergence in the logits."""
    if settings.divergence == "kl":
        slopes = -shares / shares.sum() / (probabilities.sum(0) + 1e-300)
    else:
        # The gradient of a transport cost in the cost matrix is the optimal plan.
        plan = label_transport(probabilities, shares, settings.p).plan
        slopes = -settings.p * plan * (1 - probabilities) ** (settings.p - 1)
    pulls = slopes * probabilities
    return pulls - probabilities * pulls.sum(1, keepdims=True)


def descend(head: Head, labelled: Examples, settings: OutputRiskSettings) -> Iterator[Head]:
    """Yield `head` as given, then after each full-batch step towards the labels' own shares."""
    yield head
    if len(labelled) > _MOST_DESCENT_IMAGES:
        labelled = labelled.take(np.linspace(0, len(labelled) - 1, _MOST_DESCENT_IMAGES, dtype=int))
    shares = labelled.class_counts()
    optimizer = AdamW(head.weights.values(), settings.learning_rate)
    for _ in range(settings.epochs):
        embedding = head.embedding(labelled.features)
        of_logits = _gradient(softmax(head.logits_of(embedding)), shares, settings)
        optimizer.step(head.gradients(labelled.features, embedding, of_logits))
        yield head


def _fit_and_score_rows(pool: Examples) -> tuple[Scoring, list[tuple[np.ndarray, np.ndarray]]]:
    """Return masks (fit on, score) such that at most half of the pool is scored in sample."""
    labelled, everything = pool.labels != UNLABELLED, np.ones(len(pool), bool)
    if 0 < labelled.sum() <= len(pool) / 2:
        return "pool", [(labelled, everything)]
    folds = assign_folds(pool, 2)
    if labelled.any() and (labelled & (folds < 0)).sum() <= len(pool) / 2:
        return "cross_fitted", [(labelled & (folds != k), folds != 1 - k) for k in (0, 1)]
    return "no_steps", [(labelled, everything)]


def require_enough_images(pool: Examples, new_last_layer: bool) -> None:
    if new_last_layer and _fit_and_score_rows(pool)[0] == "no_steps":
        raise InputError(
            "A candidate's classes differ from the target's, so its last layer must be fitted on "
            "labelled images and scored on others, and the target has too few. Label two "
            "different images of each class, or one of each and add as many unlabelled images."
        )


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
    require_enough_images(pool, new_last_layer or not same_classes(source.classes, pool.classes))
    if scoring == "no_steps":
        settings = settings.model_copy(update={"epochs": 0})
    runs = []
    for fit_on, _ in parts:
        labelled = pool.labelled(among=fit_on)
        runs.append(descend(start_head(source, labelled, new_last_layer), labelled, settings))
    scored = np.array([score for _, score in parts])
    weights = (scored / scored.sum(0))[:, :, None]
    curve: list[float | None] = []
    for epoch, heads in enumerate(zip(*runs, strict=True)):
        if 0 < epoch < settings.epochs and len(pool) * len(shares) > DENSE_LIMIT:
            curve.append(None)
            continue
        probabilities = np.zeros((len(pool), len(shares)))
        for weight, head in zip(weights, heads, strict=True):
            probabilities += weight * head.probabilities(pool.features)
        transport = label_transport(probabilities, shares, settings.p)
        value = label_kl(probabilities, shares) if settings.divergence == "kl" else transport.value
        value = max(0.0, value)
        curve.append(value)
    return OutputRisk(value, curve, scoring, explain(probabilities, transport.plan, pool.classes))
