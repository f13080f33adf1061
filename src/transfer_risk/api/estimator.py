"""The best plan as scikit-learn estimators."""

import logging
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from transfer_risk.api.arguments import Sources, named
from transfer_risk.api.predicting import embed
from transfer_risk.api.training import train
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Settings, SettingsLike
from transfer_risk.data.classes import positions
from transfer_risk.data.labels import clean_labels
from transfer_risk.data.records import is_frame
from transfer_risk.engine.task import Shares
from transfer_risk.modalities.reading import Features, read_inputs, with_labels
from transfer_risk.outcomes.results import Forecast

log = logging.getLogger(__name__)


class _Transfer(BaseEstimator):
    sources: Sources
    unlabelled: Any
    settings: SettingsLike
    random_state: int | None
    _is_table: bool

    def _like_x(self, name: str, data: Any) -> Any:
        """Return a frame's columns in the order of X's, and anything else as it is."""
        if isinstance(data, tuple) and len(data) == 2:
            return self._like_x(name, data[0]), data[1]
        titles = list(getattr(self, "feature_names_in_", ()))
        if self._is_table or not (is_frame(data) and titles):
            return data
        if missing := [title for title in titles if title not in data.columns]:
            raise InputError(f"{name} lacks the column {missing[0]!r} of X. Name them alike.")
        others = [title for title in data.columns if title not in titles]
        label = Settings.of(self.settings).columns.label or "label"
        values = np.asarray(data[titles], np.float32)
        return (values, data[label]) if label in others and name != "unlabelled" else values

    @property
    def _forecast(self) -> Forecast:
        assert self.model_.forecast is not None
        return self.model_.forecast

    def _checked(self, X: Any, y: Any, **options: Any) -> tuple[Any, np.ndarray]:
        """A frame is a table, unless its columns are numbered as those of an embedding are."""
        if is_frame(X) and hasattr(X, "select_dtypes"):
            data = read_inputs("X", X, Settings.of(self.settings).columns)
            self._is_table = data.modality.has_columns or bool(data.beside)
            if self._is_table:
                check_consistent_length(X, y)
                validate_data(self, X, skip_check_array=True)
                return data, column_or_1d(y)
        self._is_table = False
        return validate_data(self, X, y, dtype=[np.float32, np.float64], **options)

    def _train(self, X: Any, labels: np.ndarray, domains: Any, outcome: str, **more: Any) -> None:
        def part(rows: np.ndarray) -> Any:
            if self._is_table:
                return with_labels(X.take(np.flatnonzero(rows)), labels[rows], outcome)
            return Features(X[rows], labels[rows])

        sources = {name: self._like_x(name, data) for name, data in named(self.sources).items()}
        for number in np.unique(domains[domains >= 0]):
            sources[f"domain {number}"] = part(domains == number)
        self.model_ = train(
            part(domains < 0),
            sources=sources,
            unlabelled=self._like_x("unlabelled", self.unlabelled),
            seed=self.random_state or 0,
            outcome=outcome,
            settings=self.settings,
            **more,
        )
        self.interval_ = self._forecast.interval
        self.source_weights_ = self.model_.provenance["sources"]

    def _features(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self._is_table:
            return embed(X, self.model_)
        return validate_data(self, X, reset=False, dtype=np.float32)


def _domains(sample_domain: Any, count: int) -> np.ndarray:
    if sample_domain is None:
        return np.full(count, -1)
    domains = check_array(sample_domain, ensure_2d=False, dtype=int)
    if domains.shape != (count,) or not (domains < 0).any():
        raise InputError("sample_domain needs a number for each row, negative in the target.")
    return domains


class TransferClassifier(ClassifierMixin, _Transfer):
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
        method: str = "stack",
        settings: SettingsLike = None,
        random_state: int | None = 0,
    ) -> None:
        self.sources = sources
        self.unlabelled = unlabelled
        self.shares = shares
        self.method = method
        self.settings = settings
        self.random_state = random_state

    def _marks_unlabelled(self, y: np.ndarray) -> bool:
        """As in scikit-learn, -1 is no label. It is a class only as in -1 and 1, or -2 to 2."""
        values = set(y.tolist())
        if any(isinstance(value, int | float) and value < -1 for value in values):
            return False
        return values != {-1, 1} and (len(values) > 2 or bool(named(self.sources)))

    def fit(self, X: Any, y: Any, sample_domain: Any = None) -> Self:
        """Fit on features shaped (n, d). Among the classes 0, 1 and so on, -1 is no label."""
        X, y = self._checked(X, y)
        check_classification_targets(y)
        domains, names = _domains(sample_domain, len(y)), np.full(len(y), None)
        given = np.ones(len(y), bool)
        if sample_domain is not None or self._marks_unlabelled(y):
            given = (domains >= 0) | (y != -1)
        if sample_domain is None and not given.all():
            log.warning(
                "y: -1 is taken to mean no label. If it is a class, give the labels as text."
            )
        names[given] = clean_labels(y[given], "y")
        self._train(X, names, domains, "classes", shares=self.shares, method=self.method)
        spelt = dict(zip(names[given], y[given], strict=True))
        own = [name for name in spelt if name is not None]
        if (places := positions(self.model_.classes, own)).min() >= 0:
            found = np.array([spelt[own[place]] for place in places], y.dtype)
        else:  # the sources named the classes
            found = np.array(self.model_.classes).astype(y.dtype if y.dtype.kind in "if" else str)
        self._order = np.argsort(found)
        self.classes_ = found[self._order]
        self.expected_accuracy_ = self._forecast.accuracy
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities, in the order of `classes_`."""
        features = self._features(X)
        return self.model_.head.probabilities(features)[:, self._order]

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row."""
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])


class TransferRegressor(RegressorMixin, _Transfer):
    """Predicts a number. The arguments and `sample_domain` are those of TransferClassifier.

    After `fit`, `model_` is the Model, and `expected_error_`, `interval_` and `source_weights_`
    describe it.
    """

    def __init__(
        self,
        sources: Sources = None,
        *,
        unlabelled: Any = None,
        settings: SettingsLike = None,
        random_state: int | None = 0,
    ) -> None:
        self.sources = sources
        self.unlabelled = unlabelled
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_domain: Any = None) -> Self:
        """Fit on features shaped (n, d). With `sample_domain`, NaN is no label."""
        gaps = np.zeros((), bool) if sample_domain is None else np.isnan(np.asarray(y, float))
        filled = np.where(gaps, 0, y) if gaps.any() else y
        X, y = self._checked(X, filled, y_numeric=True, ensure_min_samples=2)
        self._train(X, np.where(gaps, np.nan, y), _domains(sample_domain, len(y)), "number")
        self.expected_error_ = self._forecast.error
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the expected number for each row."""
        features = self._features(X)
        return self.model_.head.values(features)

    def predict_interval(self, X: Any) -> np.ndarray:
        """Return a 90% (low, high) for each row."""
        return self.model_.head.intervals(self.predict(X))
