"""The closed form as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from transfer_risk.api.arguments import Sources, named
from transfer_risk.api.training import train
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import SettingsLike
from transfer_risk.data.classes import positions
from transfer_risk.data.labels import clean_labels
from transfer_risk.engine.shares import Shares
from transfer_risk.modalities.reading import Features


class TransferClassifier(ClassifierMixin, BaseEstimator):
    """Fits the best plan on a target's features, with `sources` and an `unlabelled` pool.

    The arguments are those of `train`. A Pipeline transforms only X, so there, stack every domain
    in X and pass `sample_domain` to `fit`. As in skada, its positive numbers name sources and its
    negative ones mark the target, in which the label -1 means unlabelled.

    After `fit`, `model_` is the Model, and `expected_accuracy_`, `interval_` and
    `source_weights_` describe it.
    """

    def __init__(
        self,
        sources: Sources = None,
        *,
        unlabelled: Any = None,
        shares: Shares = None,
        method: str = "auto",
        settings: SettingsLike = None,
        random_state: int | None = 0,
    ) -> None:
        self.sources, self.unlabelled, self.shares = sources, unlabelled, shares
        self.method, self.settings, self.random_state = method, settings, random_state

    def fit(self, X: Any, y: Any, sample_domain: Any = None) -> Self:
        """Fit on features shaped (n, d). Among the classes 0, 1, 2 and so on, -1 is no label."""
        X, y = validate_data(self, X, y, dtype=[np.float32, np.float64])
        check_classification_targets(y)
        names = np.array(clean_labels(y, "y"), object)
        sources, ours = named(self.sources), np.ones(len(y), bool)
        if sample_domain is not None:
            domains = check_array(sample_domain, ensure_2d=False, dtype=int)
            if domains.shape != y.shape or not (ours := domains < 0).any():
                raise InputError(
                    "sample_domain needs a number for each row, negative in the target."
                )
            names[ours & (y == -1)] = None
            for number in np.unique(domains[~ours]):
                sources[f"domain {number}"] = Features(
                    X[domains == number], names[domains == number]
                )
        self.model_ = train(
            Features(X[ours], names[ours]),
            sources=sources,
            unlabelled=self.unlabelled,
            shares=self.shares,
            method=self.method,
            seed=self.random_state or 0,
            settings=self.settings,
        )
        values, first = np.unique(y, return_index=True)
        spelt: Mapping[Any, Any] = dict(zip(names[first], values, strict=True))
        own = [name for name in spelt if name is not None]
        if (places := positions(self.model_.classes, own)).min() >= 0:
            found = np.array([spelt[own[place]] for place in places], y.dtype)
        else:  # the sources named the classes
            found = np.array(self.model_.classes).astype(y.dtype if y.dtype.kind in "if" else str)
        self._order = np.argsort(found)
        self.classes_, provenance = found[self._order], self.model_.provenance
        self.expected_accuracy_ = provenance["expected_accuracy"]
        self.interval_, self.source_weights_ = tuple(provenance["interval"]), provenance["sources"]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=np.float32)
        return self.model_.head.probabilities(features)[:, self._order]

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row."""
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])
