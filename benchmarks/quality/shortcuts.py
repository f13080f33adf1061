"""What it costs to learn from fewer images of each class of a source.

The quick encoders stand in for the default ones, since they can afford the whole sources.
"""

import numpy as np
import pandas as pd

from benchmarks.quality.families import IMAGES, Labelled, Task, tasks
from benchmarks.quality.records import SEEDS, Record, fit_and_test, measured, with_standard_error
from transfer_risk.engine.thinning import MOST_PER_CLASS


def cut(data: Labelled, most: int, seed: int) -> Labelled:
    labels = np.array(data[1])
    order = np.random.default_rng(seed).permutation(len(labels))
    rows = np.concatenate([order[labels[order] == name][:most] for name in np.unique(labels)])
    return [data[0][row] for row in rows], labels[rows].tolist()


def measure(task: Task) -> list[Record]:
    whole = fit_and_test(task, task.sources)["accuracy"]
    records = []
    for most in (MOST_PER_CLASS // 2, MOST_PER_CLASS):
        sources = {name: cut(data, most, task.seed) for name, data in task.sources.items()}
        cost = whole - fit_and_test(task, sources)["accuracy"]
        records.append({"images a class": most, "cost": cost})
    return records


def tables() -> dict[str, pd.DataFrame]:
    rows = measured("shortcuts", measure, tasks(SEEDS, (1,), ("even",), IMAGES))
    return {
        "cost": 100 * with_standard_error(rows, ["images a class"], "cost", []),
        "cost by family": 100 * rows.pivot_table("cost", "family", "images a class"),
    }
