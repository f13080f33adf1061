"""The paper's output risk of one head on one pool, as `rank` and the stages both take it."""

import math

import numpy as np

from transfer_risk.core.settings import OutputRiskSettings
from transfer_risk.data.classes import positions
from transfer_risk.data.examples import Examples
from transfer_risk.methods.head import Head
from transfer_risk.paper.sources.descent import output_risk
from transfer_risk.paper.sources.risk_types import HeadRisk

_RENAMING_GAIN = 0.4  # the accuracy that renaming classes must add, before names are doubted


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
) -> HeadRisk:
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
    return HeadRisk(
        value, risk.curve, risk.scoring, risk.explanation, float(before), untuned, renamed
    )
