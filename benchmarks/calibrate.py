"""Fit the forecast's constants: the shipped ones, and a set for each family that leaves it out.

This is the only part of the quality benchmark that looks inside the engine.
"""

from dataclasses import asdict, fields, replace

import numpy as np
import pandas as pd

from benchmarks.quality.damage import DAMAGES
from benchmarks.quality.families import FAMILIES, QUICK, Task, tasks
from benchmarks.quality.records import Record, held_out_calibration, measured
from transfer_risk import Settings
from transfer_risk.core.storage import write_json
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.forecast.calibration import CALIBRATION, SHIPPED, TERMS, fit
from transfer_risk.forecast.evidence import Evidence

SEEDS = range(100, 102)  # apart from those that the benchmark judges on


def measure(task: Task) -> list[Record]:
    """Try the whole plan, the target alone, one source and one damaged source."""
    labelled, pool, test = task.parts()
    rng = np.random.default_rng([task.seed, task.labels, task.skewed, *task.target.encode()])
    sources = task.sources
    one = list(sources)[rng.integers(len(sources))]
    damage = DAMAGES[rng.choice(["random labels", "shuffled names", "half of the classes"])]
    if labelled and rng.random() < 0.2:
        pool = None
    bad = {"damaged": damage(sources[one], rng)} if labelled else {}
    inner = read_task(Settings.of(QUICK), labelled, sources | bad, pool and pool[0])
    planner, workspace, records = Planner(inner), Workspace(Settings()), []
    [held] = workspace.load([workspace.read("test", test)])
    named = {source.name: source for source in inner.sources}
    choices = {"plan": list(sources), "source": [one]}
    for name, chosen in (choices | ({"alone": [], "damaged": list(bad)} if bad else {})).items():
        plan = planner.quick([named[key] for key in chosen])
        forecast, model = planner.forecast(plan), planner.train(plan)
        predicted = np.array(model.classes)[model.head.logits(held.seen_by(model)).argmax(1)]
        trial = forecast.trial
        right = (trial.logits.argmax(1) == trial.labels)[trial.held_out]
        records.append(
            {
                "evidence": asdict(forecast.evidence),
                "plan": name,
                "accuracy": np.mean(predicted == np.array(test[1])),
                "held_out_accuracy": right.mean() if len(right) else None,
                "source_weight": sum(forecast.fitted.source_weights.values()),
            }
        )
    return records


def as_evidence(values: Record) -> Evidence:
    evidence = Evidence(**values)
    arrays = [field.name for field in fields(Evidence) if field.type is np.ndarray]
    return replace(evidence, **{name: np.array(values[name]) for name in arrays})


def gather_cases() -> pd.DataFrame:
    """Each family has the same weight, and a damaged source a third of a real one's."""
    cases = measured("evidence", measure, tasks(SEEDS))
    cases["evidence"] = cases["evidence"].map(as_evidence)
    cases["situation"] = [evidence.situation for evidence in cases["evidence"]]
    share = 1 / cases.groupby("family")["family"].transform("size")
    return cases.assign(weight=share * np.where(cases["plan"] == "damaged", 1 / 3, 1))


def fit_all(cases: pd.DataFrame) -> dict:
    columns = ["evidence", "accuracy", "weight"]
    return {
        situation: fit(list(cases[cases["situation"] == situation][columns].itertuples(False)))
        for situation in TERMS
    }


def main() -> None:
    cases = gather_cases()
    chosen = {held_out_calibration(name): cases[cases["family"] != name] for name in FAMILIES}
    for path, some in (chosen | {SHIPPED: cases}).items():
        write_json(path, CALIBRATION.stamp({k: asdict(v) for k, v in fit_all(some).items()}))


if __name__ == "__main__":
    main()
