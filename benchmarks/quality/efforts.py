"""The paper's head and the thorough effort against the default, on images with three labels."""

from dataclasses import replace

import pandas as pd

from benchmarks.quality import standard
from benchmarks.quality.families import IMAGES, Task, domains, tasks
from benchmarks.quality.plans import SEEDS, fit_and_test, with_errors
from benchmarks.quality.records import Record, measured


def measure_head(task: Task) -> list[Record]:
    return [fit_and_test(task, task.sources, method="head")]


def measure_thorough(task: Task) -> list[Record]:
    found = fit_and_test(task, task.sources, effort="thorough")
    return [found | {"kept the tuning": any("tuned" in name for name in found["encoders"])}]


def beside_the_default(name: str, measure, chosen: list[Task]) -> pd.DataFrame:
    rows = with_errors(measured(name, measure, chosen, parallel=False))
    rows["default"] = measured("standard", standard.measure, chosen)["accuracy"]
    return rows.rename(columns={"accuracy": name})


def with_mean(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    table = 100 * rows.groupby("family")[columns].mean()
    table.loc["mean"] = table.mean()
    return table


def tables() -> dict[str, pd.DataFrame]:
    chosen = [replace(task, most=standard.MOST) for task in tasks(SEEDS, (3,), (False,), IMAGES)]
    heads = beside_the_default("head", measure_head, chosen)
    # Tuning takes minutes, so each family has one target. The rules were chosen on the first.
    last = [task for task in chosen if task.target == max(domains(task.family))]
    tuned = beside_the_default("thorough", measure_thorough, last)
    return {
        "head": with_mean(heads, ["head", "default", "error", "width", "coverage"]),
        "thorough": with_mean(tuned, ["thorough", "default", "kept the tuning"]),
    }
