"""Measure tasks on every core, and keep each result so that a killed run resumes."""

import logging
import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, astuple
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from benchmarks.quality.families import FAMILIES, WORK, Task

Record = dict[str, Any]


def held_out_calibration(family: str) -> Path:
    """Return the calibration that was fitted on the other six families."""
    return WORK / "calibration" / f"without {family}.json"


def _measure(name: str, measure: Callable[[Task], list[Record]], task: Task) -> pd.DataFrame:
    path = WORK / "records" / name / ("-".join(map(str, astuple(task))) + ".json")
    if not path.exists():
        logging.disable(logging.WARNING)
        warnings.filterwarnings("ignore", "The number of unique classes")
        if name != "evidence":
            os.environ["TRANSFER_RISK_CALIBRATION"] = str(held_out_calibration(task.family))
            if task.family not in FAMILIES:  # the shipped calibration never saw it
                del os.environ["TRANSFER_RISK_CALIBRATION"]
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
