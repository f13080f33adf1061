"""The best plan as scikit-learn estimators."""

import logging
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from transfer_risk.api.arguments import Sources, named
from transfer_risk.api.fit_arguments import (
    checked_domains,
    checked_weights,
    one_for_each_row,
    original_names,
    shares_and_rest,
)
from transfer_risk.api.predicting import embed
from transfer_risk.api.training import train
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings, Settings, SettingsLike
from transfer_risk.data.classes import positions
from transfer_risk.data.headers import Titles
from transfer_risk.data.labels import clean_labels
from transfer_risk.data.records import is_frame
from transfer_risk.engine.task import Shares
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.reading import Features, read_dataset, read_inputs, with_labels
from transfer_risk.outcomes.results import Forecast

log = logging.getLogger(__name__)

_GROUPS = "groups given to fit"
_GAPS = {"ensure_all_finite": "allow-nan"}


class _Transfer(BaseEstimator):
    sources: Sources
    unlabelled: Any
    settings: SettingsLike
    random_state: int | None
    _is_table: bool
    _means: np.ndarray

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _columns(self) -> ColumnSettings:
        return Settings.of(self.settings).columns

    def _filled(self, values: Any) -> Any:
        """A gap among features counts as its column's mean, as in a table."""
        is_like_x = isinstance(values, np.ndarray) and values.shape[1:] == self._means.shape
        if not (is_like_x and values.dtype.kind == "f" and np.isnan(values).any()):
            return values
        return np.where(np.isnan(values), self._means, values).astype(values.dtype)

    def _like_x(self, name: str, data: Any) -> Any:
        """Return a frame's columns in the order of X's, and anything else as it is."""
        if isinstance(data, tuple) and len(data) == 2:
            return self._like_x(name, data[0]), data[1]
        if self._is_table:
            return data
        titles = list(getattr(self, "feature_names_in_", ()))
        if not (is_frame(data) and titles):
            return self._filled(data)
        if missing := [title for title in titles if title not in data.columns]:
            raise InputError(f"{name} lacks the column {missing[0]!r} of X. Name them alike.")
        return self._filled(np.asarray(data[titles], np.float32))

    def _with_labels(self, source: Any) -> Any:
        """A frame's labels are under the usual title, or else in the one column that X lacks."""
        if not (is_frame(source) and hasattr(self, "feature_names_in_")):
            return source
        others = [title for title in source.columns if title not in self.feature_names_in_]
        place = Titles(self._columns).find("label", list(map(str, others)), "A source", False)
        if place is None and len(others) != 1:
            return source
        title = others[place or 0]
        return source[[one for one in source.columns if one != title]], source[title]

    def _sources(self) -> dict[str, Any]:
        given = named(self.sources).items()
        return {name: self._like_x(name, self._with_labels(data)) for name, data in given}

    @property
    def _forecast(self) -> Forecast:
        assert self.model_.forecast is not None
        return self.model_.forecast

    def _checked(self, X: Any, y: Any, **options: Any) -> tuple[Dataset, np.ndarray]:
        """A frame is a table, unless its columns are numbered as those of an embedding are."""
        if is_frame(X):
            data = read_inputs("X", X, self._columns)
            self._is_table = data.modality.has_columns or bool(data.beside)
            if self._is_table:
                check_consistent_length(X, y)
                validate_data(self, X, skip_check_array=True)
                return data, column_or_1d(y)
        self._is_table = False
        X, y = validate_data(self, X, y, dtype=[np.float32, np.float64], **_GAPS, **options)
        self._means = np.nansum(X, 0, float) / np.isfinite(X).sum(0).clip(1)
        return read_dataset("X", Features(self._filled(X))), y

    def _train(
        self,
        data: Dataset,
        labels: np.ndarray,
        domains: np.ndarray,
        groups: Any,
        weights: np.ndarray,
        **options: Any,
    ) -> None:
        if groups is not None:
            cells = one_for_each_row("groups", np.asarray(groups), len(data), None).astype(object)
            data = replace(data, beside={**data.beside, _GROUPS: cells})
            options["group_column"] = _GROUPS
        if np.ptp(weights[weights > 0]):
            data = replace(data, about={**data.about, "weight": weights})

        def part(marks: np.ndarray) -> Dataset:
            rows = np.flatnonzero(marks & (weights > 0))
            return with_labels(data.take(rows), labels[rows], options["outcome"])

        sources = self._sources()
        for number in np.unique(domains[(domains >= 0) & (weights > 0)]):
            sources[f"domain {number}"] = part(domains == number)
        self.model_ = train(
            part(domains < 0),
            sources=sources,
            unlabelled=self._like_x("unlabelled", self.unlabelled),
            seed=self.random_state or 0,
            settings=self.settings,
            **options,
        )
        self.interval_ = self._forecast.interval
        self.source_weights_ = self.model_.provenance["sources"]

    def _features(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self._is_table:
            return embed(X, self.model_)
        return self._filled(validate_data(self, X, reset=False, dtype=np.float32, **_GAPS))


class TransferClassifier(ClassifierMixin, _Transfer):
    """Fits the best plan on a target's features, with `sources` and an `unlabelled` pool.

    The arguments are those of `train`. A Pipeline transforms only X, so there, stack every domain
    in X and pass `sample_domain` to `fit`. As in skada, its positive numbers name sources and its
    negative ones mark the target, in which the label -1 means unlabelled.

    It takes pandas and Polars frames, also as sources, and `fit` takes `groups` and
    `sample_weight`. A weight is not the same as repeating a row, since copies count as one unit.
    A gap in an array counts as its column's mean. `VotingClassifier` and `cross_val_predict`
    number the classes from 0. Those numbers are matched to the sources' classes in sorted order
    if there are as many, and otherwise you get a warning.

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

    def fit(
        self,
        X: Any,
        y: Any,
        sample_domain: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit on a frame, or on features shaped (n, d). Among 0, 1 and so on, -1 is no label.

        Rows with equal `groups` belong together, so the forecast is for new groups. A
        `sample_weight` says how much a row counts beside the others of its domain.
        """
        X, y = self._checked(X, y)
        check_classification_targets(y)
        domains, names = checked_domains(sample_domain, len(y)), np.full(len(y), None)
        weights = checked_weights(sample_weight, len(y)).copy()
        given = np.ones(len(y), bool)
        if sample_domain is not None or self._marks_unlabelled(y):
            given = (domains >= 0) | (y != -1)
        if sample_domain is None and not given.all():
            log.warning(
                "y: -1 is taken to mean no label. If it is a class, give the labels as text."
            )
        names[given] = clean_labels(y[given], "y")
        if originals := original_names(set(names[given]), self._sources(), self._columns):
            names[given] = [originals[name] for name in names[given]]
        ours, shares = (domains < 0) & (weights > 0), self.shares
        if shares is None and ours.any() and np.ptp(weights[ours]):
            shares, weights[ours] = shares_and_rest(names[ours], weights[ours])
        options = {"outcome": "classes", "shares": shares, "method": self.method}
        self._train(X, names, domains, groups, weights, **options)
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
        """Return each row's likeliest class, unless the settings name costs or a positive one."""
        chances, classes = self.predict_proba(X), np.array(self.model_.classes)[self._order]
        best = self.model_.decision.choose(chances, classes.tolist())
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

    def fit(
        self,
        X: Any,
        y: Any,
        sample_domain: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit as TransferClassifier does. With `sample_domain`, NaN is no label."""
        gaps = np.zeros((), bool) if sample_domain is None else np.isnan(np.asarray(y, float))
        filled = np.where(gaps, 0, y) if gaps.any() else y
        X, y = self._checked(X, filled, y_numeric=True, ensure_min_samples=2)
        domains, weights = (
            checked_domains(sample_domain, len(y)),
            checked_weights(sample_weight, len(y)),
        )
        self._train(X, np.where(gaps, np.nan, y), domains, groups, weights, outcome="number")
        self.expected_error_ = self._forecast.error
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the expected number for each row."""
        features = self._features(X)
        return self.model_.head.values(features)

    def predict_interval(self, X: Any) -> np.ndarray:
        """Return a 90% (low, high) for each row."""
        features, head = self._features(X), self.model_.head
        return head.intervals(features, head.values(features))
