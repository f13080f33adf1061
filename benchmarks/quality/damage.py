"""What a damaged source costs, alone and beside good ones, and what is said about it."""

import numpy as np
import pandas as pd

import transfer_risk as tr
from benchmarks.quality.families import QUICK, Labelled, Task, tasks
from benchmarks.quality.plans import CLEAR_GAIN, fit_and_test, with_errors
from benchmarks.quality.records import Record, by_family, measured


def _shuffled_names(data: Labelled, rng: np.random.Generator) -> Labelled:
    names = rng.permutation(sorted(set(data[1]))).tolist()
    renamed = dict(zip(names, [*names[1:], names[0]], strict=True))
    return data[0], [renamed[label] for label in data[1]]


def _half_of_the_classes(data: Labelled, rng: np.random.Generator) -> Labelled:
    names = rng.permutation(sorted(set(data[1]))).tolist()
    lost = names[: len(names) // 2]
    return data[0], [f"other {label}" if label in lost else label for label in data[1]]


DAMAGES = {
    "random labels": lambda data, rng: (data[0], rng.permutation(data[1]).tolist()),
    "shuffled names": _shuffled_names,
    "half of the classes": _half_of_the_classes,
}


def measure(task: Task) -> list[Record]:
    (name, data), *others = task.sources.items()
    labelled, pool, _ = task.parts()
    before = {"alone": fit_and_test(task, {}), "beside": fit_and_test(task, dict(others))}
    records = []
    for damage, apply in DAMAGES.items():
        bad = {name: apply(data, np.random.default_rng(task.seed))}
        found, beside = fit_and_test(task, bad), fit_and_test(task, bad | dict(others))
        verdict = tr.rank(
            labelled, bad, unlabelled=pool[0], risks=False, settings=QUICK
        ).plan.verdict
        costs = {
            "cost as the only source": before["alone"]["accuracy"] - found["accuracy"],
            "cost beside good ones": before["beside"]["accuracy"] - beside["accuracy"],
        }
        if not others:
            del costs["cost beside good ones"]
        records.append(found | costs | {"damage": damage, "said transfer": verdict == "transfer"})
    return records


def tables() -> dict[str, pd.DataFrame]:
    rows = with_errors(measured("damage", measure, tasks(range(1), (1, 3), (False,))))
    columns = [*rows.filter(like="cost"), "said transfer", "error", "width", "coverage"]
    losses = rows[rows["cost as the only source"] >= CLEAR_GAIN]["said transfer"]
    said = pd.DataFrame({"said transfer": 100 * losses.mean(), "cases": len(losses)}, ["loss"])
    return {
        "damaged sources": 100 * by_family(rows, ["damage", "labels"], columns),
        "verdicts": said,
    }
