"""A trial transfer of the head alone, and its predictions on images that it did not see."""

import numpy as np

from transfer_risk.data.classes import UNLABELLED, class_keys, same_classes
from transfer_risk.data.examples import Examples
from transfer_risk.methods.fitting import fit_head, new_head
from transfer_risk.methods.head import Head, start_head
from transfer_risk.settings import Settings

FOLDS = 3


def tuned_head(source: Head | None, labelled: Examples, settings: Settings, seed: int = 0) -> Head:
    """Return the source's head, or with no source a new one, trained on the labels."""
    head = (
        start_head(source, labelled) if source else new_head(labelled, settings.source_model, seed)
    )
    if len(labelled):
        fit_head(head, labelled, settings.transfer, seed)
    return head


def unseen_probabilities(
    source: Head | None, pool: Examples, folds: np.ndarray, settings: Settings
) -> np.ndarray:
    """Return class probabilities, out of sample for unlabelled images and those in a fold.

    If the pool has neither kind, they are the untuned source's, which must have its classes.
    """
    unlabelled = pool.labels == UNLABELLED
    if source and not (unlabelled | (folds >= 0)).any():
        assert same_classes(source.classes, pool.classes)
        return source.probabilities(pool.features)
    probabilities = tuned_head(source, pool.labelled(), settings).probabilities(pool.features)
    for fold in np.unique(folds[folds >= 0]):
        head = tuned_head(source, pool.labelled(among=folds != fold), settings)
        probabilities[folds == fold] = head.probabilities(pool.features[folds == fold])
    return probabilities


def known_classes(source: Head | None, pool: Examples) -> np.ndarray:
    """Return which of the pool's classes the source predicts, by name."""
    return np.isin(class_keys(pool.classes), class_keys(source.classes if source else ()))
