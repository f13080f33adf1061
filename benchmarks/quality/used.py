"""Tables as they are used: tested on later rows or on new groups, beside CatBoost."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import transfer_risk as tr
from benchmarks.quality.families import FAMILIES, USED, Task, kind_of, unpacked
from benchmarks.quality.records import Record, by_family, measured
from benchmarks.quality.rivals import brier, date_title, with_date_parts

BUDGETS = (30, 200, 1000)
SEEDS = range(2, 5)  # the learners were chosen on the seeds 0 and 1
# No choice of a learner looked at the later rows of these families.
OTHERS = ("rain_by_city", "booking_channel_by_country", "bike_rentals_by_season")
OTHERS += ("pm25_by_station", "rodent_weight_by_species")
GROUP = "patient_id"
_TEST_SHARE = 0.35
_MOST_SOURCES = 5
_SOURCE_ROWS = 1000


@cache
def frames_of(family: str) -> dict[str, pd.DataFrame]:
    frames = {path.stem: pd.read_csv(path) for path in unpacked(*(FAMILIES | USED)[family][1:])}
    if kind_of(family) == "number":
        return frames
    return {name: frame.astype({"label": str}) for name, frame in frames.items()}


def tasks(seeds: range, families: Iterable[str]) -> list[Task]:
    """Each seed takes two of a family's domains as the target, in turn.

    A task whose rows all have one label is left out, since nothing can be trained on it.
    """
    found = [
        Task(family, target, labels, "used", seed)
        for family in families
        for seed in seeds
        for target in np.roll(list(frames_of(family)), -2 * seed)[:2].tolist()
        for labels in BUDGETS
        if labels <= (1 - _TEST_SHARE) * len(frames_of(family)[target])
    ]
    cases = zip(found, map(case_of, found), strict=True)
    return [task for task, case in cases if case.sources or case.target["label"].nunique() > 1]


@dataclass(frozen=True)
class Case:
    target: pd.DataFrame
    sources: dict[str, pd.DataFrame]
    test: pd.DataFrame


def _is_test(frame: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    if date := date_title(frame):
        days = pd.to_datetime(frame[date])
        return days > days.quantile(1 - _TEST_SHARE)
    names = frame[GROUP] if GROUP in frame else frame.index.to_series()
    distinct = rng.permutation(names.unique())
    return names.isin(distinct[: round(_TEST_SHARE * len(distinct))])


def case_of(task: Task) -> Case:
    """No source has a tested patient. On even seeds, no source has a tested date either."""
    rng, domains = np.random.default_rng([task.seed, task.labels]), dict(frames_of(task.family))
    whole = domains.pop(task.target)
    is_test = _is_test(whole, rng)
    test, date = whole[is_test], date_title(whole)

    def some(frame: pd.DataFrame, count: int) -> pd.DataFrame:
        return frame.sample(min(count, len(frame)), random_state=rng).sort_index()

    def known(frame: pd.DataFrame) -> pd.DataFrame:
        if date and task.seed % 2 == 0:
            return frame[frame[date] < test[date].min()]
        return frame[~frame[GROUP].isin(test[GROUP])] if GROUP in frame else frame

    sources = {name: some(known(frame), _SOURCE_ROWS) for name, frame in domains.items()}
    useful = [(name, frame) for name, frame in sources.items() if frame["label"].nunique() > 1]
    return Case(some(whole[~is_test], task.labels), dict(useful[:_MOST_SOURCES]), test)


def _class_figures(chances: np.ndarray, classes: list[str], truth: pd.Series) -> Record:
    """The Brier score is halved, as is usual for two classes."""
    figures = {"score": brier(chances, classes, truth) / 2}
    if len(classes) == 2:
        rarer = truth.value_counts().index[-1]
        own = chances[:, classes.index(rarer)]
        top = np.argsort(-own)[: len(own) // 10]
        figures |= {"promised": own[top].mean(), "caught": np.mean(truth.iloc[top] == rarer)}
    return figures


def ours(task: Task) -> list[Record]:
    """No column is named, so the defaults must find the dates and the groups."""
    case, is_number = case_of(task), kind_of(task.family) == "number"
    start = time.process_time()
    model = tr.train(case.target, case.sources, outcome="number" if is_number else "classes")
    record = {"seconds": time.process_time() - start}
    found, (low, high) = tr.evaluate(model, case.test), model.forecast.interval
    truth, unit = (found.error, found.baseline) if is_number else (found.accuracy, 1)
    record |= {"holds": float(low <= truth <= high), "width": (high - low) / unit}
    record["bias"] = (model.forecast.value - truth) / unit
    if is_number:
        return [record | {"score": truth / unit, "predictions held": found.coverage}]
    chances = tr.predict(model, case.test).probabilities
    return [record | _class_figures(chances, list(model.classes), case.test["label"])]


def one_frame(task: Task, case: Case) -> pd.DataFrame:
    """Return the rows as a peer gets them, with the test rows last.

    They have the domain as a column, the date's parts and no identifier.
    """
    frames = [frame.assign(domain=name) for name, frame in case.sources.items()]
    frames += [frame.assign(domain=task.target) for frame in (case.target, case.test)]
    return with_date_parts(pd.concat(frames)).drop(columns=GROUP, errors="ignore")


def catboost(task: Task) -> list[Record]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    whole = one_frame(task, case := case_of(task))
    labels, words = whole.pop("label"), list(whole.select_dtypes(exclude="number"))
    whole[words] = whole[words].fillna("").astype(str)
    known, truth = len(whole) - len(case.test), case.test["label"]
    learner = CatBoostRegressor if kind_of(task.family) == "number" else CatBoostClassifier
    model = learner(iterations=300, thread_count=1, verbose=False, allow_writing_files=False)
    start = time.process_time()
    model.fit(whole[:known], labels[:known], cat_features=words)
    record = {"seconds": time.process_time() - start}
    if learner is CatBoostRegressor:
        error = np.mean((model.predict(whole[known:]) - truth) ** 2) ** 0.5
        return [record | {"score": error / truth.std(ddof=0)}]
    chances = model.predict_proba(whole[known:])
    return [record | _class_figures(chances, list(model.classes_), truth)]


def records(some: list[Task]) -> pd.DataFrame:
    theirs = measured("used catboost", catboost, some)
    rows = measured("used", ours, some).rename(columns={"score": "ours"})
    return rows.assign(
        kind=rows["family"].map(kind_of),
        CatBoost=theirs["score"],
        time=rows["seconds"] / theirs["seconds"],
    )


def tables() -> dict[str, pd.DataFrame]:
    rows, scores = records(tasks(SEEDS, [*USED, *OTHERS])), ["ours", "CatBoost"]
    used, keys = rows[rows["family"].isin(USED)], ["kind", "labels"]
    families = rows.groupby(["kind", "family"])[[*scores, "holds"]].mean()
    forecast = ["bias", "holds", "width", "predictions held"]
    found = {
        "Brier score, or error in % of the deviation": by_family(used, keys, scores),
        "the same, on five other families with dates": by_family(
            rows[rows["family"].isin(OTHERS)], keys, scores
        ),
        "each family over its budgets": families.assign(
            behind=families["ours"] / families["CatBoost"] - 1
        ),
        "the forecast": by_family(used, keys, forecast),
        "the forecast, on the other families": by_family(
            rows[rows["family"].isin(OTHERS)], keys, forecast
        ),
        "the top tenth by the rarer class": rows.groupby(["family", "labels"])[
            ["promised", "caught"]
        ]
        .mean()
        .dropna(),
        "processor time, in % of CatBoost's": rows.groupby("family")[["time"]].median(),
    }
    return {title: 100 * table for title, table in found.items()}
