"""Tables of classes and of numbers, against a linear model and boosting, alone and pooled."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import transfer_risk as tr
from benchmarks.quality.families import Task, unpacked
from benchmarks.quality.plans import with_errors
from benchmarks.quality.records import Record, measured, with_standard_error

CLASSES = ("rain_by_city", "job_length_by_protocol", "booking_channel_by_country", "degree_by_year")
NUMBERS = (
    "salary_by_country",
    "rodent_weight_by_species",
    "house_price_by_district",
    "pm25_by_station",
)
RIVALS = ["linear, alone", "boosting, alone", "linear, pooled", "boosting, pooled"]
SEEDS = range(5)
_MOST_ROWS, _MOST_TARGETS = 600, 3


@cache
def frames(family: str) -> dict[str, pd.DataFrame]:
    files = unpacked("tables", f"{family}/*.csv")
    return {one.stem: pd.read_csv(one).sample(frac=1, random_state=0)[:_MOST_ROWS] for one in files}


def rival_predictions(
    labelled: pd.DataFrame, sources: list, test: pd.DataFrame, numbers: bool
) -> dict:
    """The pooled rivals get a column that marks the target's rows."""
    pooled = pd.concat([labelled.assign(ours=1), *(one.assign(ours=0) for one in sources)])
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=40),
    )
    x = encoder.fit_transform(pooled.drop(columns="label"))
    unseen, y = encoder.transform(test.assign(ours=1)), pooled["label"].to_numpy()
    linear = RidgeCV(np.geomspace(0.1, 1000, 9)) if numbers else LogisticRegression(max_iter=500)
    boosting = HistGradientBoostingRegressor if numbers else HistGradientBoostingClassifier
    models = linear, boosting(min_samples_leaf=5), linear, boosting()
    ends = len(labelled), len(labelled), None, None
    fits = zip(RIVALS, models, ends, strict=True)
    return {name: model.fit(x[:end], y[:end]).predict(unseen) for name, model, end in fits}


def measure(task: Task) -> list[Record]:
    numbers = task.family in NUMBERS
    sources = dict(frames(task.family))
    target = sources.pop(task.target).sample(frac=1, random_state=task.seed)
    test, pool = target[: len(target) // 2], target[len(target) // 2 :]
    labelled = pool[: task.labels] if numbers else pool.groupby("label").head(task.labels)
    options = {
        "unlabelled": pool.drop(labelled.index),
        "outcome": "number" if numbers else "classes",
    }
    model = tr.train(labelled, sources=sources, **options)
    found, alone = tr.evaluate(model, test), tr.evaluate(tr.train(labelled, **options), test)
    low, high = model.provenance["interval"]
    truth = test["label"].to_numpy()
    rivals = rival_predictions(labelled, list(sources.values()), test, numbers)
    if not numbers:
        own = {"accuracy": found.accuracy, "alone": alone.accuracy, "low": low, "high": high}
        own |= {"expected": model.provenance["expected_accuracy"], "test size": len(test)}
        return [own | {name: np.mean(one == truth) for name, one in rivals.items()}]
    errors = {name: np.mean((one - truth) ** 2) ** 0.5 for name, one in rivals.items()}
    errors |= {"ours": found.error, "alone": alone.error}
    held = {"predictions held": found.coverage, "forecast held": float(low <= found.error <= high)}
    return [{name: error / truth.std() for name, error in errors.items()} | held]


def _rows(name: str, families: tuple[str, ...], budgets: tuple[int, ...]) -> pd.DataFrame:
    chosen = [
        Task(family, target, labels, False, seed)
        for family in families
        for target in list(frames(family))[:_MOST_TARGETS]
        for labels in budgets
        for seed in SEEDS
    ]
    return measured(name, measure, chosen)


def tables() -> dict[str, pd.DataFrame]:
    classes = with_errors(_rows("table classes", CLASSES, (3, 10, 30)))
    classes = classes.rename(columns={"accuracy": "ours"})
    numbers = _rows("table numbers", NUMBERS, (10, 30, 100))
    classes["lead"] = classes["ours"] - classes[classes[RIVALS].mean().idxmax()]
    numbers["lead"] = numbers[numbers[RIVALS].mean().idxmin()] - numbers["ours"]
    columns = ["ours", "alone", *RIVALS]
    held = ["predictions held", "forecast held"]
    return {
        "classes": 100
        * with_standard_error(classes, ["labels"], "lead", [*columns, "coverage", "error"]),
        "numbers": 100 * with_standard_error(numbers, ["labels"], "lead", [*columns, *held]),
        "by family": 100
        * pd.concat([classes, numbers]).groupby(["family", "labels"])[columns].mean(),
    }
