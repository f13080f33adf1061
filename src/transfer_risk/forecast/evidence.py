"""What a trial says about a classifier's accuracy, before any fitted constant is applied.

One factor sharpens or softens the logits, and each factor implies an accuracy. The held-out labels
say how likely each factor is. That holds even for labels that were chosen because they looked
hard, where their plain accuracy would mislead.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from transfer_risk.forecast.class_shares import bias_towards
from transfer_risk.forecast.trial import Trial
from transfer_risk.outcomes.classes import softmax

Situation = Literal["no_labels", "unchecked", "checked"]

FACTORS = np.geomspace(0.02, 20, 40)
_MOST_SCORES = 200_000  # rows × classes, for the grid of factors
_STRAY = 0.01  # of labels, which no model could have predicted


@dataclass(frozen=True)
class Evidence:
    """`accuracies`, `log_likelihoods` and `surprises` have one value for each of FACTORS.

    A surprise is the held-out accuracy less the one that the factor implies for those rows.
    `labels` is the effective number of held-out labels, and `rows` that of all usable rows.
    """

    situation: Situation
    terms: dict[str, float]
    accuracies: np.ndarray
    log_likelihoods: np.ndarray
    surprises: np.ndarray
    labels: float
    rows: int


def logit(chance: float | np.ndarray) -> np.ndarray:
    bounded = np.clip(chance, 0.02, 0.99)
    return np.log(bounded / (1 - bounded))


def keeping_shares(factor: float, logits: np.ndarray) -> np.ndarray:
    """Return the bias under which softer or sharper logits keep their mean probabilities."""
    return bias_towards(factor * logits, softmax(logits).mean(0))


def usable_rows(trial: Trial) -> np.ndarray:
    rows = np.flatnonzero(trial.usable) if trial.usable.any() else np.arange(len(trial.labels))
    return rows[:: -(-len(rows) * trial.answers.shape[-1] // _MOST_SCORES)]


def _recalls(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each class's expected recall. A labelled row counts for its own class."""
    classes, confidence = chances.shape[1], chances.max(1)
    mass = chances[labels < 0].sum(0) + np.bincount(labels[labels >= 0], minlength=classes)
    hits = np.bincount(np.where(labels < 0, chances.argmax(1), labels), confidence, classes)
    return (hits + confidence.mean()) / (mass + 1)


def class_recalls(trial: Trial, accuracy: float, shares: np.ndarray) -> np.ndarray:
    """Return recalls that agree with `accuracy`, from calibrated logits and each class's labels."""
    chances, held = softmax(trial.answers[usable_rows(trial)]), trial.labels[trial.held_out]
    expected = np.bincount(chances.argmax(1), chances.max(1), len(shares)) / (chances.sum(0) + 1e-6)
    hits = np.bincount(held, trial.answers[trial.held_out].argmax(1) == held, len(shares))
    recalls = (8 * expected + hits) / (8 + np.bincount(held, minlength=len(shares)))
    if (implied := float(shares @ recalls)) > accuracy:
        return recalls * accuracy / implied
    # A class that is never predicted cannot make up the difference.
    room = recalls * (1 - recalls)
    return recalls + room * min(1, (accuracy - implied) / (shares @ room + 1e-9))


def gather(
    trial: Trial,
    shares: np.ndarray,
    weights: np.ndarray,
    label_shares: np.ndarray | None,
    reweigh: bool,
    is_alone: bool = False,
) -> Evidence:
    """`weights` say what each row's label is worth.

    Labels that were not drawn at random are judged under their own `label_shares`. With `reweigh`,
    the accuracy is for `shares`, and if not, for the sample's own mix. `is_alone` says that no
    source knows the classes.
    """
    rows = usable_rows(trial)
    logits, labels = trial.answers[rows].astype(np.float32), trial.labels[rows]
    held = np.flatnonzero(trial.held_out[rows])
    weights, own = weights[rows][held], (np.arange(len(held)), labels[held])
    shift = 0 if label_shares is None else np.log((label_shares + 1e-6) / (shares + 1e-6))
    # With no source and no random labels, the shares are as doubtful as the classes.
    knows_shares = label_shares is None or not is_alone
    accuracies, likelihoods, surprises = np.empty((3, len(FACTORS)))
    for step, factor in enumerate(FACTORS.tolist()):
        scaled = factor * logits + knows_shares * keeping_shares(factor, logits).astype(np.float32)
        chances = softmax(scaled)
        accuracies[step] = shares @ _recalls(chances, labels) if reweigh else chances.max(1).mean()
        chances = softmax(scaled[held] + max(1, factor) * shift)
        likelihoods[step] = weights @ np.log((1 - _STRAY) * chances[own] + _STRAY / len(shares))
        right = chances.argmax(1) == labels[held]
        surprises[step] = weights @ (right - chances.max(1)) / (weights.sum() or 1)
    found = {
        "level": 1.0,
        "confidence": float(logit(softmax(logits).max(1).mean())),
        "alone": float(is_alone),
        "knows_shares": float(knows_shares),
        "chance": 1 / len(shares),
        "counted_shares": (label_shares is None) / (1 + len(held)) ** 0.5,
    }
    has_labels = (trial.labels >= 0).any()
    situation: Situation = (
        "checked" if trial.is_checked else "unchecked" if has_labels else "no_labels"
    )
    accuracies = np.maximum.accumulate(accuracies) + 1e-9 * np.arange(len(accuracies))
    return Evidence(
        situation, found, accuracies, likelihoods, surprises, float(weights.sum()), len(rows)
    )
