"""Tune the network on the source of the least output risk, against tuning it on all of them."""

import numpy as np
import pandas as pd

from benchmarks.quality.families import Task, domains
from benchmarks.quality.records import Record, measured
from benchmarks.quality.tuning import drawn, means, risks_of
from transfer_risk.engine.lesson import Lesson
from transfer_risk.engine.members import network


def by_risk(task: Task) -> list[Record]:
    """Return the network's own accuracy, from all sources and from the one of the least risk."""
    risks, test = risks_of(task), task.parts()[2]
    planner, inner = risks.planner, risks.task
    held = inner.workspace.read("test", test).decoded(inner.target.decoding)

    def accuracy(sources: list) -> float:
        fitted = network.fit(Lesson(planner.materials, planner.frozen(sources)))
        guesses = fitted.predictor.logits(held.features(fitted.encoder)).argmax(1)
        return float(np.mean(np.array(inner.classes)[guesses] == test[1]))

    least = min(inner.sources, key=lambda source: risks.of(source).output.value)
    return [{"all sources": accuracy(inner.sources), "least risk": accuracy([least])}]


def tables() -> dict[str, pd.DataFrame]:
    several = [task for task in drawn() if len(domains(task.family)) > 2]
    return {"sources": means(measured("by risk", by_risk, several), ["all sources", "least risk"])}
