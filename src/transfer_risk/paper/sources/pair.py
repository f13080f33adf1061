"""What a transferability score is given, and the one way in which any score is taken."""

import math
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError, failure_text
from transfer_risk.methods.head import Head


@dataclass(frozen=True)
class Validation:
    """Calibrated probabilities of held-out source examples, their labels and the temperature."""

    probabilities: np.ndarray
    labels: np.ndarray
    temperature: float


@dataclass(frozen=True)
class Pair:
    """One source and one target, as a score sees them. It holds no test example.

    A score is a function of a pair that returns a number, which is higher for a better source,
    or None where it is undefined. The arrays are read-only, and have a row for each example.

    Args:
        classes: The names that both sides' labels index. The source model's come first, in the
            order of its outputs, and then any that only the target has.
        source_model: The paper's head, trained on the source. It has `classes`, and `embedding`,
            `logits` and `probabilities`, which each take features.
        source_features: Up to 5,000 of the source's examples, or None if the source is a model.
        source_labels: Their labels, or None.
        source_size: The number of all its examples.
        source_validation: A function that trains a twin of the model without a fifth of the
            source. It returns that fifth's calibrated `probabilities`, their `labels` and the
            `temperature`, or None if nothing can be held out.
        target_features: The target's labelled examples, of which there may be none.
        target_labels: Their labels.
        pool_features: All of the target's examples, labelled or not.
    """

    classes: tuple[str, ...]
    source_model: Head
    source_features: np.ndarray | None
    source_labels: np.ndarray | None
    source_size: int
    source_validation: Callable[[], Validation | None]
    target_features: np.ndarray
    target_labels: np.ndarray
    pool_features: np.ndarray


Score = Callable[[Pair], float | None]


@dataclass(frozen=True)
class Scored:
    """Each score's value on one pair, and the time that it took."""

    scores: dict[str, float | None]
    seconds: dict[str, float]


def _value(name: str, score: Score, pair: Pair) -> float | None:
    try:
        value: Any = score(pair)
    except Exception as error:
        reason = failure_text(error)
        raise InputError(f"The score {name!r} raised {reason} Correct it.") from error
    try:
        return None if value is None or not math.isfinite(value) else float(value)
    except (TypeError, ValueError):
        raise InputError(
            f"The score {name!r} returned a value of type {type(value).__name__}. Return one "
            "number, or None where it is undefined."
        ) from None


def take_scores(scores: Mapping[str, Score], pair: Pair) -> Scored:
    """Each score has its own copy of the model, so one that trains it affects no other."""
    found = Scored({}, {})
    for name, score in scores.items():
        own = replace(pair, source_model=deepcopy(pair.source_model))
        start = time.perf_counter()
        found.scores[name] = _value(name, score, own)
        found.seconds[name] = time.perf_counter() - start
    return found
