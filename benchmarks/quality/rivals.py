"""What a user could do without this product. For images and text, it gets our features."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize

import transfer_risk as tr
from benchmarks.quality.families import Task, domains, is_table, kind_of
from transfer_risk.encoders.encoder import ENGLISH
from transfer_risk.modalities.images.modality import QUICK_ENCODERS
from transfer_risk.modalities.text import MULTILINGUAL

Side = tuple[np.ndarray, np.ndarray]


@cache
def features(
    family: str, domain: str, encoders: tuple[str, ...], most: int | None = None
) -> np.ndarray:
    """Each encoder's rows get length 1 before they are joined, so that none drowns the others."""
    data = domains(family)[domain][0][:most]
    return normalize(np.hstack([normalize(tr.embed(data, encoders=[one])) for one in encoders]))


def quick_encoders(family: str) -> tuple[str, ...]:
    if is_table(family):
        return ()
    if isinstance(next(iter(domains(family).values()))[0][0], Path):
        return QUICK_ENCODERS
    return (MULTILINGUAL,) if family == "topics" else (ENGLISH,)


def brier(chances: np.ndarray, classes, truth) -> float:
    own = np.equal.outer(np.array(truth, object), np.array(classes, object))
    return float(np.mean(np.sum((chances - own) ** 2, 1) + ~own.any(1)))


def date_title(frame: pd.DataFrame) -> str | None:
    first = frame.iloc[0].astype(str)
    return next(iter(first.index[first.str.fullmatch(r"\d{4}-\d\d-\d\d.*", na=False)]), None)


def with_date_parts(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace the date by its day number, its weekday and its hour, as a script would."""
    if (title := date_title(frame)) is None:
        return frame
    dates = pd.to_datetime(frame[title]).dt
    days = (dates.normalize() - pd.Timestamp(0)).dt.days
    parts = {title: days, f"{title} weekday": dates.weekday, f"{title} hour": dates.hour}
    return frame.assign(**{name: part.to_numpy() for name, part in parts.items()})


def _pooled(model, sources: Side, target: Side, evened: bool):
    (xs, ys), (xt, yt) = sources, target
    weights = np.r_[np.ones(len(ys)), np.full(len(yt), len(ys) / max(len(yt), 1))]
    return model.fit(np.r_[xs, xt], np.r_[ys, yt], sample_weight=weights if evened else None)


def script(sources: Side, target: Side) -> LogisticRegression:
    """Pool everything, with the target weighing as much as all the sources together."""
    return _pooled(LogisticRegression(C=10, max_iter=1000), sources, target, True)


class Rivals:
    """A task's rows as a script would prepare them. A table gets a column that marks the target."""

    def __init__(self, task: Task, encoders: tuple[str, ...]) -> None:
        self.task, own = task, task.domains[task.target]
        known, pool, test = task.split()
        x, theirs = self._table() if is_table(task.family) else self._embedded(encoders)
        y = np.array(own[1])
        self.target = (x[known], y[known])
        self.pool = x[pool]
        self.test = x[test]
        self.truth = y[test]
        self.sources = theirs, np.concatenate([labels for _, labels in task.sources.values()])

    def _table(self) -> Side:
        ours = self.task.domains[self.task.target][0].assign(ours=1)
        theirs = pd.concat([frame.assign(ours=0) for frame, _ in self.task.sources.values()])
        numbers = make_pipeline(SimpleImputer(), StandardScaler())
        encoder = make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(
                handle_unknown="ignore", sparse_output=False, max_categories=40
            ),
        )
        x = encoder.fit_transform(with_date_parts(pd.concat([ours, theirs])))
        return x[: len(ours)], x[len(ours) :]

    def _embedded(self, encoders: tuple[str, ...]) -> Side:
        family, found = self.task.family, {}
        for name, (items, _) in self.task.domains.items():
            rows = {item: row for row, item in enumerate(domains(family)[name][0])}
            found[name] = features(family, name, encoders, self.task.most)[
                [rows[item] for item in items]
            ]
        return found.pop(self.task.target), np.concatenate(list(found.values()))

    def learners(self) -> dict[str, Callable[[Side, Side], object]]:
        """Each takes the sources and the target, and returns a fitted model."""
        kind = kind_of(self.task.family)

        def linear():
            if kind == "number":
                return RidgeCV(np.geomspace(0.1, 1000, 9))
            return LogisticRegression(C=1 if kind == "table" else 10, max_iter=1000)

        found = {
            "script": lambda *sides: _pooled(linear(), *sides, True),
            "pooled linear": lambda *sides: _pooled(linear(), *sides, False),
        }
        if len(set(self.target[1])) > 1:
            found["linear, alone"] = lambda _, target: linear().fit(*target)
        if is_table(self.task.family):
            trees = (
                HistGradientBoostingRegressor
                if kind == "number"
                else HistGradientBoostingClassifier
            )
            found["pooled boosting"] = lambda *sides: _pooled(trees(), *sides, False)
        return found

    def forecasts(self) -> dict[str, float]:
        """Return the usual estimates of the script's accuracy, none of which sees the test set."""
        (xs, ys), (xt, yt), learn = self.sources, self.target, self.learners()["script"]
        spare = np.arange(len(ys)) % 5 == 0
        rest = learn((xs[~spare], ys[~spare]), self.target)
        sure, error = rest.predict_proba(xs[spare]).max(1), 1 - rest.score(xs[spare], ys[spare])
        pool = self.pool if len(self.pool) else xt
        found = {"ATC": np.mean(rest.predict_proba(pool).max(1) >= np.quantile(sure, error))}
        folds, right = np.arange(len(yt)) % 3, 0
        for fold in np.unique(folds):
            model = learn(self.sources, (xt[folds != fold], yt[folds != fold]))
            right += np.sum(model.predict(xt[folds == fold]) == yt[folds == fold])
        return found | ({"cross-validation": right / len(yt)} if len(yt) else {})


def script_accuracy(task: Task, encoders: tuple[str, ...]) -> float:
    rivals = Rivals(task, encoders)
    return script(rivals.sources, rivals.target).score(rivals.test, rivals.truth)
