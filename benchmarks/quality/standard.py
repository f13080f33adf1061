"""The default effort against the quick one, and against each encoder alone.

The text-image encoder is slow, so each domain is cut to 250 images.
"""

from dataclasses import replace

import pandas as pd

import transfer_risk as tr
from benchmarks.quality.families import IMAGES, Labelled, Task, tasks
from benchmarks.quality.records import (
    SEEDS,
    Record,
    by_family,
    fit_and_test,
    measured,
    with_standard_error,
)
from benchmarks.quality.rivals import script_accuracy
from transfer_risk.modalities.images.modality import QUICK_ENCODERS, STANDARD_ENCODERS

MOST = 250
SINGLE = {"SigLIP": STANDARD_ENCODERS[0], "DINOv2": QUICK_ENCODERS[0]}
SINGLE |= {"ResNet18": QUICK_ENCODERS[1], "gradients": QUICK_ENCODERS[2]}


def with_meaningless_names(task: Task) -> float:
    labelled, pool, test = task.parts()
    names = sorted({label for _, labels in task.domains.values() for label in labels})

    def renamed(data: Labelled | None) -> Labelled | None:
        return data and (data[0], [f"q{names.index(label)}z" for label in data[1]])

    sources = {name: renamed(data) for name, data in task.sources.items()}
    model = tr.train(renamed(labelled), sources=sources, unlabelled=pool and pool[0])
    return tr.evaluate(model, renamed(test)).accuracy


def measure(task: Task) -> list[Record]:
    def accuracy(encoders: tuple[str, ...]) -> float:
        return fit_and_test(task, task.sources, encoders=encoders)["accuracy"]

    found = fit_and_test(task, task.sources, effort="standard")
    found |= {"quick": accuracy(QUICK_ENCODERS)}
    found |= {"meaningless names": with_meaningless_names(task)}
    found |= {"script": script_accuracy(task, STANDARD_ENCODERS)}
    return [found | {name: accuracy((encoder,)) for name, encoder in SINGLE.items()}]


def tables() -> dict[str, pd.DataFrame]:
    chosen = [replace(task, most=MOST) for task in tasks(SEEDS, (0, 1, 3), ("even",), IMAGES)]
    rows = (measured("standard", measure, chosen)).rename(columns={"accuracy": "standard"})
    rows["lead over quick"] = rows["standard"] - rows["quick"]
    columns = ["standard", "quick", "script", "meaningless names"]
    means = rows.groupby(["family", "labels"])[["standard", "quick", *SINGLE]].mean()
    return {
        "efforts": 100 * with_standard_error(rows, ["labels"], "lead over quick", columns),
        "by family": 100 * means,
        "forecast": 100 * by_family(rows, ["labels"], ["error", "width", "coverage"]),
    }
