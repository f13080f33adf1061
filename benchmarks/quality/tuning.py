"""The default with its tuned network, against the frozen encoders and a tutorial's fine-tuning."""

from dataclasses import replace

import pandas as pd

import transfer_risk as tr
from benchmarks.quality.families import Task, tasks
from benchmarks.quality.fine_tuning import fine_tuned_accuracy
from benchmarks.quality.records import Record, measured
from benchmarks.quality.rivals import script_accuracy
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.modalities.images.modality import STANDARD_ENCODERS
from transfer_risk.paper.interface import SourceRisks

SEEDS, LABELS = range(3), (20, 100)
MOST = 300  # examples of a domain
HARD = ("solar cells", "circuit boards", "blood cells")  # in which general encoders see little
OTHERS = ("digits", "traffic signs", "scenes", "office")


def drawn(families: tuple[str, ...] = HARD) -> list[Task]:
    """Each seed has one target of a family, since a task takes minutes on a processor."""
    return [replace(task, most=MOST) for task in tasks(SEEDS, LABELS, ("random",), families, 1)]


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


def means(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    table = 100 * rows.groupby(["family", "labels"], sort=False)[columns].mean()
    table.loc[("all", "both"), :] = table.mean()
    return table


def tables() -> dict[str, pd.DataFrame]:
    found = {}
    for title, families in (("hard families", HARD), ("other families", OTHERS)):
        every = drawn(families)
        rows = measured("tuning", default, every).merge(measured("fine-tuning", rival, every))
        accuracy = ["default", "frozen", "fine-tuning", "script", "tunes"]
        forecast = ["forecast is off by", "the frozen one's by", "interval holds"]
        found[f"accuracy on the {title}"] = means(rows, accuracy)
        found[f"forecast on the {title}"] = means(rows, forecast)
    return found
