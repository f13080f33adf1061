"""Hide a few labels at a time, and keep what a method then predicts. Any method will do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

FOLDS = 5
_ENOUGH_LABELS = 600  # held out, past which another fold would add more time than knowledge


@dataclass(frozen=True)
class Trial:
    """Logits of a target's sample, of which the `usable` rows were not trained on.

    `held_out` marks the labelled rows among them. `stability` is how often a prediction survives
    the hiding of a fold, or None where most classes had no label to spare.
    """

    logits: np.ndarray
    labels: np.ndarray
    usable: np.ndarray
    held_out: np.ndarray
    stability: float | None


def run_trial(
    logits_with: Callable[[np.ndarray], np.ndarray],
    logits: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    fresh: np.ndarray,
    known: np.ndarray,
    shares: np.ndarray,
) -> Trial:
    """`logits_with` refits on other labels, and `logits` is its result for all of them.

    Copies share a value in `groups`, which is the row of the first of them, and are hidden
    together. Rows that are not `fresh` were seen elsewhere. A class's last label is hidden only
    if the class is `known` to a source.
    """
    distinct = (labels >= 0) & (groups == np.arange(len(labels)))
    spare = (np.bincount(labels[distinct], minlength=len(known)) > 1) | known
    rows = np.flatnonzero(distinct & fresh & spare[labels])
    checked = shares[np.unique(labels[rows])].sum() >= 0.5 and spare.mean() >= 0.5
    found, held_out, predictions = logits.copy(), np.zeros(len(labels), bool), []
    count = min(FOLDS, len(rows))
    for fold in range(count):
        if held_out.sum() >= _ENOUGH_LABELS:
            break
        hidden = scored = rows[fold::count]  # sorted by class, so each fold has its share of each
        if not checked:
            # Most classes have one label, so the large ones are tried with one label too.
            others = np.setdiff1d(rows, scored)
            kept = np.roll(others, fold)[np.unique(labels[np.roll(others, fold)], True)[1]]
            hidden = np.setdiff1d(rows, kept)
        refitted = logits_with(np.where(np.isin(groups, hidden), -1, labels))
        found[scored], held_out[scored] = refitted[scored], True
        predictions.append(refitted.argmax(1))
    usable = held_out | ((labels < 0) & fresh)
    stability = None
    if checked:
        stability = float((np.array(predictions) == logits.argmax(1))[:, usable].mean())
    return Trial(found, labels, usable, held_out, stability)
