"""What a trial says about a classifier's accuracy, before any fitted constant is applied.

One temperature turns logits into chances, and each temperature implies an accuracy. The held-out
labels say how likely each temperature is. That holds even for labels that were chosen because
they looked hard, where their plain accuracy would mislead.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from transfer_risk.forecast.trial import Trial
from transfer_risk.outcomes.classes import softmax

Situation = Literal["no_labels", "unchecked", "alone", "with_sources"]

SHARPNESSES = np.geomspace(0.03, 60, 48)
_SHARP = 29  # the place among them of a sharpness near 3
_LEAST_POOL = 20
_MOST_SCORES = 200_000  # rows × classes, for the grid of temperatures
_STRAY = 0.01  # of labels, which no model could have predicted


@dataclass(frozen=True)
class Evidence:
    """`accuracies`, `log_likelihoods` and `surprises` have one value for each of SHARPNESSES.

    A surprise is the held-out accuracy less the one that the temperature implies for those rows.
    `labels` is the effective number of held-out labels, and `rows` that of all usable rows.
    """

    situation: Situation
    terms: dict[str, float]
    accuracies: np.ndarray
    log_likelihoods: np.ndarray
    surprises: np.ndarray
    labels: float
    rows: int
    spread: float


def logit(chance: float | np.ndarray) -> np.ndarray:
    bounded = np.clip(chance, 0.02, 0.99)
    return np.log(bounded / (1 - bounded))


def _usable(trial: Trial) -> np.ndarray:
    rows = np.flatnonzero(trial.usable) if trial.usable.any() else np.arange(len(trial.labels))
    return rows[:: -(-len(rows) * trial.logits.shape[1] // _MOST_SCORES)]


def _recalls(chances: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's expected recall and mass. A labelled row counts for its own class."""
    classes, confidence = chances.shape[1], chances.max(1)
    mass = chances[labels < 0].sum(0) + np.bincount(labels[labels >= 0], minlength=classes)
    hits = np.bincount(np.where(labels < 0, chances.argmax(1), labels), confidence, classes)
    return (hits + confidence.mean()) / (mass + 1), mass


def class_recalls(trial: Trial, factor: float, accuracy: float, shares: np.ndarray) -> np.ndarray:
    """Return recalls that agree with `accuracy`, from the chances and each class's own labels."""
    rows, held = _usable(trial), trial.labels[trial.held_out]
    expected = _recalls(softmax(factor * trial.logits[rows]), trial.labels[rows])[0]
    hits = np.bincount(held, trial.logits[trial.held_out].argmax(1) == held, len(shares))
    recalls = (8 * expected + hits) / (8 + np.bincount(held, minlength=len(shares)))
    if (implied := float(shares @ recalls)) > accuracy:
        return recalls * accuracy / implied
    return 1 - (1 - recalls) * (1 - accuracy) / max(1 - implied, 1e-9)


def _label_weights(trial: Trial, shares: np.ndarray) -> np.ndarray:
    """A class with many labels must not speak for the classes that have few."""
    counts = np.bincount(trial.labels[trial.labels >= 0], minlength=len(shares)).clip(1)
    even = (shares + 1 / len(shares)) / 2
    effective = 1 / (even**2 / counts).sum()
    return np.minimum(1, 2 * effective * even / counts)[trial.labels]


def gather(
    trial: Trial,
    neighbours: np.ndarray,
    known: np.ndarray,
    shares: np.ndarray,
    reweigh: bool,
    rehearsal: float | None = None,
) -> Evidence:
    """With `reweigh`, the accuracy is for `shares`. If not, it is for the sample's own mix."""
    rows, predicted = _usable(trial), trial.logits.argmax(1)
    logits = trial.logits[rows] - trial.logits[rows].mean(1, keepdims=True)
    labels, spread = trial.labels[rows], float(logits.std()) or 1.0
    held = np.flatnonzero(trial.held_out[rows])
    weights = _label_weights(trial, shares)[rows][held]
    # Labels are often taken evenly by class, so they are judged under their own shares.
    counts = np.bincount(labels[held], weights, len(shares)) + 1
    theirs = logits[held] + np.log(counts / (shares + 1e-6))
    right = theirs.argmax(1) == labels[held]
    accuracies, likelihoods, surprises = np.empty((3, len(SHARPNESSES)))
    for step, sharpness in enumerate(SHARPNESSES):
        chances = softmax((sharpness / spread * logits).astype(np.float32))
        accuracy = shares @ _recalls(chances, labels)[0] if reweigh else chances.max(1).mean()
        accuracies[step] = accuracy
        chances = softmax(sharpness / spread * theirs)
        own = (1 - _STRAY) * chances[np.arange(len(held)), labels[held]] + _STRAY / len(shares)
        likelihoods[step] = weights @ np.log(own)
        surprises[step] = weights @ (right - chances.max(1)) / (weights.sum() or 1)
    has_pool = np.sum(trial.usable & ~trial.held_out) > _LEAST_POOL
    best = np.where(trial.labels < 0, predicted, trial.labels)
    agreement = np.mean(best[neighbours[rows]] == predicted[rows, None])
    mix = (np.bincount(predicted, minlength=len(shares)) + 3) / (len(predicted) + 3 * len(shares))
    scarcity = 1 / (1 + np.sum(trial.labels >= 0) / len(shares))
    terms = {
        "level": 1.0,
        "confidence": float(logit(softmax(logits).max(1).mean())) * bool(trial.usable.any()),
        "sharp_confidence": float(logit(accuracies[_SHARP])),
        "chance": 1 / len(shares),
        "pool": float(has_pool),
        "agreement": has_pool * float(logit(agreement)),
        "stability": float(logit(trial.stability or 0.5)),
        "rehearsal": float(logit(accuracies[_SHARP] if rehearsal is None else rehearsal)),
        "evenness": float(logit(np.exp(-mix @ np.log(mix)) / len(mix))),
        "scarcity": float(scarcity),
        "unknown_classes": float(scarcity * (1 - known.mean())),
    }
    situation: Situation = "with_sources" if known.any() else "alone"
    if trial.stability is None:
        situation = "no_labels" if known.all() else "unchecked"
    accuracies = np.maximum.accumulate(accuracies) + 1e-9 * np.arange(len(accuracies))
    return Evidence(
        situation,
        terms,
        accuracies,
        likelihoods,
        surprises,
        float(weights.sum()),
        len(rows),
        spread,
    )
