"""Measure tasks on every core, and keep each result so that a killed run resumes."""

import logging
import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, astuple
from functools import partial
from multiprocessing import get_context
from typing import Any

import pandas as pd
from tqdm import tqdm

import transfer_risk as tr
from benchmarks.quality.families import WORK, Task

SEEDS = range(5)
Record = dict[str, Any]


def _measure(name: str, measure: Callable[[Task], list[Record]], task: Task) -> pd.DataFrame:
    path = WORK / "records" / name / ("-".join(map(str, astuple(task))) + ".json")
    if not path.exists():
        logging.disable(logging.WARNING)
        warnings.simplefilter("ignore")  # the rivals warn of rare classes and of slow convergence
        path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(measure(task)).to_json(path.with_suffix(".part"), orient="records")
        path.with_suffix(".part").rename(path)
    return pd.read_json(path, dtype=False).assign(**asdict(task))


def measured(
    name: str, measure: Callable[[Task], list[Record]], tasks: Iterable[Task], parallel: bool = True
) -> pd.DataFrame:
    """Return a row for each record, with its task's fields. Delete `records` to measure anew."""
    tasks, work = list(tasks), partial(_measure, name, measure)
    if not parallel:
        return pd.concat(map(work, tasks), ignore_index=True)
    before = os.environ.copy()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    try:
        with ProcessPoolExecutor(min(os.cpu_count() or 1, 8), get_context("spawn")) as pool:
            frames = tqdm(pool.map(work, tasks, chunksize=4), name, len(tasks), mininterval=20)
            return pd.concat(frames, ignore_index=True)
    finally:
        os.environ.clear()
        os.environ.update(before)


def by_family(rows: pd.DataFrame, keys: list[str], values: list[str]) -> pd.DataFrame:
    """Return means in which every family counts the same, however many targets it has."""
    return rows.groupby([*keys, "family"], sort=False)[values].mean().groupby(keys).mean()


def with_standard_error(
    rows: pd.DataFrame, keys: list[str], value: str, others: list[str]
) -> pd.DataFrame:
    """Return `by_family`, and the standard error of `value` over the tasks."""
    variances = rows.groupby([*keys, "family"])[value].sem().pow(2).groupby(keys)
    error = variances.sum().pow(0.5) / variances.size()
    return by_family(rows, keys, [*others, value]).assign(**{"standard error": error})


def fit_and_test(
    task: Task, sources: dict, labelled_and_pool: tuple | None = None, **options
) -> Record:
    """Train on the task's labels and pool, or on those given, and measure on its test set."""
    labelled, pool, test = task.parts()
    labelled, pool = labelled_and_pool or (labelled, pool)
    model = tr.train(
        labelled, sources, unlabelled=pool and pool[0], **{"effort": "quick"} | options
    )
    accuracy, (low, high) = tr.evaluate(model, test).accuracy, model.forecast.interval
    return {
        "accuracy": accuracy,
        "expected": model.forecast.accuracy,
        "error": abs(model.forecast.accuracy - accuracy),
        "width": high - low,
        "coverage": float(low <= accuracy <= high),
        "encoders": list(model.provenance["encoders"]),
    }
