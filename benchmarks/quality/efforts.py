"""The paper's head, the default plan and the thorough effort on images, with three labels."""

import time

import pandas as pd

import transfer_risk as tr
from benchmarks.quality import plans
from benchmarks.quality.families import IMAGES, Task, domains, tasks
from benchmarks.quality.plans import fit_and_test, with_errors
from benchmarks.quality.records import Record, measured


def measure_head(task: Task) -> list[Record]:
    """The head on ResNet50, from the best source, is what release 0.1 trained by default."""
    return [fit_and_test(task, task.sources, method="head")]


def measure_thorough(task: Task) -> list[Record]:
    labelled, pool, _ = task.parts()
    plan = tr.rank(labelled, task.sources, unlabelled=pool[0], risks=False).plan
    default, start = fit_and_test(task, task.sources), time.perf_counter()
    found = fit_and_test(task, task.sources, effort="thorough")
    more = {"default": default["accuracy"], "said to pay": bool(plan.thorough_may_pay)}
    return [found | more | {"seconds": time.perf_counter() - start}]


def tables() -> dict[str, pd.DataFrame]:
    chosen = list(tasks(range(1), (3,), (False,), IMAGES))
    heads = with_errors(measured("head", measure_head, chosen, parallel=False))
    defaults = measured("plans", plans.measure, chosen).query("plan == 'all sources'")
    heads["default"] = defaults["accuracy"].to_numpy()
    # Tuning takes minutes, so each family has one target. The rules were chosen on the first.
    last = [task for task in chosen if task.target == max(domains(task.family))]
    tuned = with_errors(measured("thorough", measure_thorough, last, parallel=False))
    tuned = tuned.merge(
        heads[["family", "target", "accuracy"]].rename(columns={"accuracy": "head"})
    )
    columns = ["head", "default", "accuracy", "expected", "said to pay", "seconds"]
    efforts = tuned.set_index(["family", "target"])[columns] * [100, 100, 100, 100, 1, 1]
    columns = ["accuracy", "default", "error", "width", "coverage"]
    by_family = 100 * heads.groupby("family")[columns].mean()
    by_family.loc["mean"] = by_family.mean()
    return {
        "head": by_family.rename(columns={"accuracy": "head"}),
        "thorough": efforts.rename(columns={"accuracy": "thorough"}),
    }
