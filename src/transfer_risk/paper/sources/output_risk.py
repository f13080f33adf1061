"""Output risk: the divergence of P_ST from Law(Y_T), after a few steps of descent on it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import CombinationSettings, OutputRiskSettings
from transfer_risk.data.classes import UNLABELLED, positions, same_classes
from transfer_risk.data.examples import Examples, assign_folds
from transfer_risk.methods.head import AdamW, Head, start_head
from transfer_risk.modalities.images.transports import ImageTransport
from transfer_risk.outcomes.classes import softmax
from transfer_risk.paper.risk.combination import combination
from transfer_risk.paper.risk.input import InputRisk
from transfer_risk.paper.risk.labels import (
    DENSE_LIMIT,
    Explanation,
    explain,
    label_kl,
    label_transport,
)

Scoring = Literal["pool", "cross_fitted", "no_steps"]
_MOST_DESCENT_IMAGES = 10_000
_RENAMING_GAIN = 0.4  # the accuracy that renaming classes must add, before names are doubted


@dataclass(frozen=True)
class OutputRisk:
    """The divergence on the pool before each step and after the last.

    A very large pool is scored at the first and last epochs only, with None between. `before` is
    the risk with no step, which the labels can raise. `renamed_accuracy` is set if the source's
    class names look shuffled.
    """

    value: float
    curve: list[float | None]
    scoring: Scoring
    explanation: Explanation
    before: float = 0.0
    untuned_accuracy: float | None = None
    renamed_accuracy: float | None = None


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
    if scoring == "no_steps":
        if new_last_layer or not same_classes(source.classes, pool.classes):
            raise InputError(
                "A candidate's classes differ from the target's, so its last layer must be fitted "
                "on labelled images and scored on others, and the target has too few. Label two "
                "different images of each class, or one of each and add as many unlabelled images."
            )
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


def _too_wrong(hits: int, count: int, classes: int) -> bool:
    """Whether a merely weak source would rarely do this badly. With two classes, any bad luck
    looks like swapped names, so that takes more proof."""
    chance, limit = (0.5, 0.005) if classes == 2 else (0.6, 0.03)
    if count > 200:
        return hits < chance * count
    ways = (math.comb(count, n) * chance**n * (1 - chance) ** (count - n) for n in range(hits + 1))
    return sum(ways) < limit


def _accuracy_if_renamed(head: Head, labelled: Examples) -> float | None:
    """Return the accuracy under the best renaming, if the present names look shuffled."""
    from scipy.optimize import linear_sum_assignment  # takes a third of a second to load

    shared = labelled.take(positions(labelled.classes, head.classes)[labelled.labels] >= 0)
    if not len(shared):
        return None
    counts = np.zeros((len(head.classes), len(shared.classes)))
    np.add.at(counts, (head.logits(shared.features).argmax(1), shared.labels), 1)
    renamed = float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(shared))
    as_named = head.accuracy(shared)
    wrong = _too_wrong(round(as_named * len(shared)), len(shared), len(head.classes))
    return renamed if wrong and renamed - as_named >= _RENAMING_GAIN else None


def head_risk(
    head: Head, pool: Examples, shares: np.ndarray, settings: OutputRiskSettings, remap: bool
) -> OutputRisk:
    """With `remap`, the head gets a new last layer even if its classes are the pool's."""
    risk, labelled = output_risk(head, pool, shares, settings, remap), pool.labelled()
    value, before, untuned, renamed = risk.value, risk.curve[0] or 0.0, None, None
    places = positions(pool.classes, head.classes)
    if len(labelled) and (places >= 0).any():
        untuned, renamed = head.accuracy(labelled), _accuracy_if_renamed(head, labelled)
        if renamed is not None:  # a transport to class shares cannot see a permutation
            value = max(value, 1 - untuned)
    if len(labelled) and (places >= 0).all():
        probabilities = head.restricted_to(pool.classes).probabilities(labelled.features)
        before = max(before, 1 - probabilities[np.arange(len(labelled)), labelled.labels].mean())
    return replace(
        risk, value=value, before=float(before), untuned_accuracy=untuned, renamed_accuracy=renamed
    )


@dataclass(frozen=True)
class SourceRisk:
    """A source's risks under one input transport. `order` is the C by which transports compare."""

    transport: ImageTransport
    input: InputRisk | None
    output: OutputRisk | None
    order: float


Option = tuple[ImageTransport, InputRisk | None, OutputRisk | None]


def best_transport(
    options: Sequence[Option], settings: CombinationSettings, after_descent: bool
) -> SourceRisk:
    """Return the option with the lowest C, and the first of them in a tie.

    The paper compares after the descent. A few steps let a head adapt to a wrong orientation, and
    so hide it, which is why the default estimator compares before.
    """

    def cost(pixels: InputRisk | None, output: OutputRisk | None) -> float:
        second = 0.0 if output is None else output.value if after_descent else output.before
        return float(combination(settings)(pixels.value if pixels else 0.0, second))

    risks = [SourceRisk(*option, cost(*option[1:])) for option in options]
    return min(risks, key=lambda risk: risk.order)
