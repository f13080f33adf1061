"""What a trial says about a classifier's accuracy, before any fitted constant is applied.

One factor sharpens or softens the logits, and each factor implies an accuracy. The held-out labels
say how likely each factor is. That holds even for labels that were chosen because they looked
hard, where their plain accuracy would mislead.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from transfer_risk.core.arrays import TINY, spaced
from transfer_risk.forecast.class_shares import bias_towards
from transfer_risk.forecast.trial import Trial, drift_variance
from transfer_risk.methods.stack import STRAY
from transfer_risk.outcomes.classes import log_shares, softmax

Situation = Literal["no_labels", "unchecked", "checked"]

FACTORS = np.geomspace(0.02, 20, 40)  # from answers at chance to sure ones
_MOST_SCORES = 200_000  # rows × classes, for the grid of factors
_FACTOR_SPREAD = 0.3  # of the factor's logarithm, before the labels are seen
_FACTOR_ALONE = 0.8  # its prior with no source, where self-training is surer than it should be
_RECALL_LABELS = 8  # of a class, that its calibrated probabilities are worth


@dataclass(frozen=True)
class Census:
    """What is known of a target's classes: the labels' `counts`, and a first view of the `shares`.

    The shares show in labels that `are_random`, in what the user has given, or in a pool that
    `has_clusters`. `is_alone` says that no source knows the classes. `typicality` is under 1 for
    labels from a border, which favour whichever member is least sure. A `rare` class has one or two
    labels, and a `stray` one is rare among common ones.
    """

    classes: tuple[str, ...]
    counts: np.ndarray
    shares: np.ndarray
    has_pool: bool
    is_alone: bool
    are_random: bool = False
    are_given: bool = False
    has_clusters: bool = True
    typicality: float = 1.0
    rare: np.ndarray | bool = False
    stray: np.ndarray | bool = False

    @property
    def are_counted(self) -> bool:
        return self.are_random and not self.are_given

    @property
    def knows_shares(self) -> bool:
        """With no source and no random labels, the shares are as doubtful as the classes."""
        return self.are_counted or not self.is_alone

    def shows_in(self, trial: Trial) -> bool:
        """Whether the trial's rows have the target's mix of classes."""
        return not self.are_given and (self.are_random or len(trial.rows) >= 2 * len(trial.truths))

    def shares_in(self, trial: Trial) -> np.ndarray:
        if not self.shows_in(trial):
            return self.shares
        return (softmax(trial.scores).sum(0) + 1 / len(self.shares)) / (len(trial.rows) + 1)


@dataclass(frozen=True)
class Evidence:
    """`accuracies`, `log_likelihoods` and `surprises` have one value for each of FACTORS.

    A surprise is the held-out accuracy less the one that the factor implies for those rows.
    `labels` is the effective number of held-out labels, and `rows` that of all the trial's rows.
    `drift` is the variance of the accuracy's angle between periods, if the question is about time.
    """

    situation: Situation
    terms: dict[str, float]
    accuracies: np.ndarray
    log_likelihoods: np.ndarray
    surprises: np.ndarray
    labels: float
    rows: float
    drift: float | None = None

    @property
    def likeliest_factor(self) -> float:
        """The posterior mean of the factor, on the scale of its logarithm."""
        logs = np.log(FACTORS)
        gaps = (logs - self.terms["alone"] * np.log(_FACTOR_ALONE)) / _FACTOR_SPREAD
        chances = softmax(self.log_likelihoods - gaps**2 / 2)
        return float(np.exp(chances @ logs))


def angle(accuracy: float | np.ndarray) -> np.ndarray:
    """On this scale, an accuracy from n examples has the variance 1 / (4n) at every level."""
    return np.arcsin(np.sqrt(np.clip(accuracy, 0, 1)))


def angle_variance(examples: Any) -> Any:
    return 1 / (4 * examples)


def logit(chance: float | np.ndarray) -> np.ndarray:
    bounded = np.clip(chance, 2 * STRAY, 1 - STRAY)
    return np.log(bounded / (1 - bounded))


def keeping_shares(factor: float, logits: np.ndarray) -> np.ndarray:
    """Return the bias under which softer or sharper logits keep their mean probabilities."""
    some = spaced(logits, _MOST_SCORES // logits.shape[1])
    return bias_towards(factor * some, softmax(some).mean(0))


def _recalls(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each class's expected recall. A labelled row counts for its own class."""
    classes, confidence = chances.shape[1], chances.max(1)
    mass = chances[labels < 0].sum(0) + np.bincount(labels[labels >= 0], minlength=classes)
    hits = np.bincount(np.where(labels < 0, chances.argmax(1), labels), confidence, classes)
    return (hits + confidence.mean()) / (mass + 1)


def class_recalls(trial: Trial, accuracy: float, shares: np.ndarray) -> np.ndarray:
    """Return recalls that agree with `accuracy`, from calibrated logits and each class's labels."""
    chances, held = softmax(trial.scores), trial.truths
    expected = np.bincount(chances.argmax(1), chances.max(1), len(shares)) / (chances.sum(0) + TINY)
    hits = np.bincount(held, trial.held_out.argmax(1) == held, len(shares))
    labels = np.bincount(held, minlength=len(shares))
    recalls = (_RECALL_LABELS * expected + hits) / (_RECALL_LABELS + labels)
    if (implied := float(shares @ recalls)) > accuracy:
        return recalls * accuracy / implied
    # A class that is never predicted cannot make up the difference.
    room = recalls * (1 - recalls)
    return recalls + room * min(1, (accuracy - implied) / (shares @ room + TINY))


def _drift(trial: Trial, labels: float) -> float | None:
    if not (periods := trial.periods()):
        return None
    right = trial.held_out.argmax(1) == trial.truths
    figures = [float(angle(right[rows].mean())) for rows in periods]
    return drift_variance(figures, angle_variance(labels / len(periods)))


def gather(trial: Trial, worth: np.ndarray, census: Census) -> Evidence:
    """`worth` says what each held-out label counts for.

    Labels that were not drawn at random are judged under their own class shares.
    """
    rows = spaced(np.arange(len(trial.rows)), _MOST_SCORES // len(census.shares))
    logits, labels = trial.scores[rows].astype(np.float32), trial.labels[rows]
    held, shares = np.flatnonzero(labels >= 0), census.shares_in(trial)
    weights, own = worth[rows[held]], (np.arange(len(held)), labels[held])
    drawn = np.bincount(trial.truths, worth, len(shares)) + 1
    shift = 0 if census.are_counted else log_shares(drawn) - log_shares(shares)
    accuracies, likelihoods, surprises = np.empty((3, len(FACTORS)))
    for step, factor in enumerate(FACTORS.tolist()):
        scaled = factor * logits
        if census.knows_shares:
            scaled += keeping_shares(factor, logits)
        chances = softmax(scaled)
        accuracies[step] = chances.max(1).mean()
        if not census.shows_in(trial):
            accuracies[step] = shares @ _recalls(chances, labels)
        chances = softmax(scaled[held] + max(1, factor) * shift)
        likelihoods[step] = weights @ np.log((1 - STRAY) * chances[own] + STRAY / len(shares))
        right = chances.argmax(1) == labels[held]
        surprises[step] = weights @ (right - chances.max(1)) / (weights.sum() or 1)
    terms = {
        "level": 1.0,
        "confidence": float(logit(softmax(logits).max(1).mean())),
        "alone": float(census.is_alone),
        "chance": 1 / len(shares),
        "counted_shares": census.are_counted / np.sqrt(1 + weights.sum()),
        "unseen_shares": float(not (census.are_random or census.are_given or census.has_clusters)),
    }
    unchecked: Situation = "unchecked" if census.counts.any() else "no_labels"
    count = float(weights.sum())
    return Evidence(
        "checked" if trial.is_checked else unchecked,
        terms,
        np.maximum.accumulate(accuracies),
        likelihoods,
        surprises,
        count,
        count + len(rows) - len(held),
        _drift(trial, count),
    )
