"""What it would cost to give all sources of images one budget, where each now has its own.

The quick encoders stand in for the default ones, since they can afford the whole sources.
"""

import numpy as np
import pandas as pd

from benchmarks.quality.families import IMAGES, Labelled, Task, take, tasks
from benchmarks.quality.records import Record, fit_and_test, measured, with_standard_error
from transfer_risk.engine.thinning import MOST_PER_CLASS

SEEDS = range(3)
BUDGET = 420  # images, which halves the work for 175 of a target and three sources of 350


def cut(data: Labelled, sources: int, seed: int) -> Labelled:
    labels = np.array(data[1])
    order, names = np.random.default_rng(seed).permutation(len(labels)), np.unique(labels)
    most = max(MOST_PER_CLASS, BUDGET // len(names)) // sources
    return take(data, np.concatenate([order[labels[order] == name][:most] for name in names]))


def measure(task: Task) -> list[Record]:
    whole = task.sources
    parts = {name: cut(data, len(whole), task.seed) for name, data in whole.items()}
    kept, every = (sum(len(data[1]) for data in one.values()) for one in (parts, whole))
    cost = fit_and_test(task, whole)["accuracy"] - fit_and_test(task, parts)["accuracy"]
    return [{"cost": cost, "images kept": kept / every}]


def tables() -> dict[str, pd.DataFrame]:
    rows = measured("shortcuts", measure, tasks(SEEDS, (3,), ("even",), (*IMAGES, "solar cells")))
    return {
        "cost": 100 * with_standard_error(rows, ["labels"], "cost", ["images kept"]),
        "cost by family": 100 * rows.groupby("family")[["cost", "images kept"]].mean(),
    }
