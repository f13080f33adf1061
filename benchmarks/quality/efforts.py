"""The thorough effort against the default, on images with three labels."""

from dataclasses import replace
from functools import partial

import pandas as pd

from benchmarks.quality.families import IMAGES, Task, domains, tasks
from benchmarks.quality.records import SEEDS, Record, fit_and_test, measured
from benchmarks.quality.standard import MOST


def measure(name: str, options: dict[str, str], task: Task) -> list[Record]:
    found = fit_and_test(task, task.sources, **options)
    default = fit_and_test(task, task.sources, effort="standard")["accuracy"]
    tuned = any("tuned" in encoder for encoder in found["encoders"])
    return [found | {name: found["accuracy"], "default": default, "kept the tuning": tuned}]


def beside_the_default(name: str, chosen: list[Task], **options: str) -> pd.DataFrame:
    # One process at a time, since the seeds of a target share its features and its tuning.
    return measured(name, partial(measure, name, options), chosen, parallel=False)


def with_mean(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    table = 100 * rows.groupby("family")[columns].mean()
    table.loc["mean"] = table.mean()
    return table


def tables() -> dict[str, pd.DataFrame]:
    chosen = [replace(task, most=MOST) for task in tasks(SEEDS, (3,), ("even",), IMAGES)]
    # Tuning takes minutes, so each family has one target. The rules were chosen on the first.
    last = [task for task in chosen if task.target == max(domains(task.family))]
    tuned = beside_the_default("thorough", last, effort="thorough")
    return {
        "thorough": with_mean(tuned, ["thorough", "default", "kept the tuning"]),
    }
