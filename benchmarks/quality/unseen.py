"""The plan against the script, on families that no learner or forecast was fitted on."""

import pandas as pd

from benchmarks.quality.families import UNSEEN, Task, tasks
from benchmarks.quality.plans import SEEDS, fit_and_test, with_errors
from benchmarks.quality.records import Record, by_family, measured, with_standard_error
from benchmarks.quality.rivals import quick_encoders, script_accuracy


def measure(task: Task) -> list[Record]:
    encoders = quick_encoders(task.family)
    found = fit_and_test(task, task.sources, encoders=encoders)
    script = script_accuracy(task, encoders)
    return [found | {"script": script, "lead": found["accuracy"] - script}]


def tables() -> dict[str, pd.DataFrame]:
    rows = with_errors(measured("unseen", measure, tasks(SEEDS, families=tuple(UNSEEN))))
    keys = ["skewed", "labels"]
    return {
        "accuracy": 100 * with_standard_error(rows, keys, "lead", ["accuracy", "script"]),
        "lead over the script": 100 * rows.pivot_table("lead", "family", "labels"),
        "forecast": 100 * by_family(rows, ["labels"], ["error", "width", "coverage"]),
    }
