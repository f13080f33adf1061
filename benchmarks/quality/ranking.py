"""The accuracy that is lost by taking each score's first source, where there are several."""

import pandas as pd

import transfer_risk as tr
from benchmarks.quality import plans
from benchmarks.quality.families import FAMILIES, QUICK, Task, domains, tasks
from benchmarks.quality.records import Record, by_family, measured


def measure(task: Task) -> list[Record]:
    labelled, pool, _ = task.parts()
    ranking = tr.rank(labelled, task.sources, unlabelled=pool[0], scores=True, settings=QUICK)
    return [
        {"source": row.name, "expected accuracy": row.expected_accuracy}
        | {"the paper's risk": -(row.output_risk + 0.1 * row.input_risk)}
        | row.scores
        for row in ranking.sources
    ]


def tables() -> dict[str, pd.DataFrame]:
    several = tuple(name for name in FAMILIES if len(domains(name)) > 2)
    chosen, keys = list(tasks(range(1), (1, 3), (False,), several)), ["family", "target", "labels"]
    scores = measured("ranking", measure, chosen).drop(columns=["skewed", "seed"])
    truths = measured("plans", plans.measure, chosen)[[*keys, "source", "accuracy"]]
    names, rows = [name for name in scores if name not in (*keys, "source")], []
    for task, group in scores.merge(truths).groupby(keys):
        accuracy, defined = group["accuracy"], [n for n in names if group[n].notna().all()]
        regrets = {n: accuracy.max() - accuracy[group[n].astype(float).idxmax()] for n in defined}
        regrets["random"] = accuracy.max() - accuracy.mean()  # its mean, not one lucky draw
        rows.append(dict(zip(keys, task, strict=True)) | regrets)
    return {"regret": 100 * by_family(pd.DataFrame(rows), ["labels"], names).T}
