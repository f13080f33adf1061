"""The default with its tuned network, against the frozen encoders and a tutorial's fine-tuning."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

import transfer_risk as tr
from benchmarks.quality.families import Task, domains, tasks
from benchmarks.quality.fine_tuning import fine_tuned_accuracy
from benchmarks.quality.records import Record, measured
from benchmarks.quality.rivals import script_accuracy
from transfer_risk.engine.lesson import Lesson
from transfer_risk.engine.members import network
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.modalities.images.modality import STANDARD_ENCODERS
from transfer_risk.paper.interface import SourceRisks

SEEDS, LABELS = range(3), (20, 100)
MOST, FEWER = 300, 200  # examples of a domain
HARD = ("solar cells", "circuit boards", "blood cells")  # in which general encoders see little
# One target of each other family, which are the harder ones.
OTHERS = {"digits": "mnist_m", "traffic signs": "germany", "scenes": "scene15", "office": "amazon"}


def drawn() -> list[Task]:
    """Each seed has one target of a hard family, since a task takes minutes on a processor."""
    hard = [replace(task, most=MOST) for task in tasks(SEEDS, LABELS, ("random",), HARD, 1)]
    others = product(OTHERS.items(), LABELS, SEEDS)
    return hard + [Task(*target, n, "random", seed, FEWER) for target, n, seed in others]


def risks_of(task: Task) -> SourceRisks:
    labelled, pool, _ = task.parts()
    return SourceRisks(
        read_task(Workspace(tr.Settings()), labelled, task.sources, pool and pool[0])
    )


def default(task: Task) -> list[Record]:
    planner, test = risks_of(task).planner, task.parts()[2]
    model, frozen = map(planner.train, (planner.best, planner.frozen_best))
    accuracy, (low, high) = tr.evaluate(model, test).accuracy, model.forecast.interval
    before = tr.evaluate(frozen, test).accuracy
    record = {
        "default": accuracy,
        "frozen": before,
        "script": script_accuracy(task, STANDARD_ENCODERS),
        "tunes": planner.best.tunes,
        "forecast is off by": abs(model.forecast.accuracy - accuracy),
        "the frozen one's by": abs(frozen.forecast.accuracy - before),
        "interval holds": low <= accuracy <= high,
    }
    return [record]


def rival(task: Task) -> list[Record]:
    return [{"fine-tuning": fine_tuned_accuracy(task)}]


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


def means(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    table = 100 * rows.groupby(["family", "labels"], sort=False)[columns].mean()
    hard = table[table.index.get_level_values("family").isin(HARD)]
    table.loc[("the hard families", "both"), :] = hard.mean()
    return table


def tables() -> dict[str, pd.DataFrame]:
    every = drawn()
    rows = measured("tuning", default, every).merge(measured("fine-tuning", rival, every))
    few = [task for task in every if task.family in HARD and task.labels == min(LABELS)]
    several = [task for task in few if len(domains(task.family)) > 2]
    return {
        "accuracy": means(rows, ["default", "frozen", "fine-tuning", "script", "tunes"]),
        "forecast": means(rows, ["forecast is off by", "the frozen one's by", "interval holds"]),
        "sources": means(measured("by risk", by_risk, several), ["all sources", "least risk"]),
    }
