"""The planner for each outcome, and the warnings that any plan can earn."""

import logging

import numpy as np

from transfer_risk.checks.columns import report_columns
from transfer_risk.checks.labels import doubt_labels, unfamiliar_part
from transfer_risk.data.classes import positions, some_of
from transfer_risk.engine.numbers import NumberPlanner
from transfer_risk.engine.task import Task
from transfer_risk.forecast.label_noise import SUSPECT
from transfer_risk.methods.model import Model
from transfer_risk.outcomes.numbers import NUMBERS
from transfer_risk.paper.interface import RiskPlanner

log = logging.getLogger(__name__)

TaskPlanner = RiskPlanner | NumberPlanner
_LEAST_POOL = 30


def planner_of(task: Task, paper: bool = False) -> TaskPlanner:
    return NumberPlanner(task) if task.target.outcome is NUMBERS else RiskPlanner(task, paper)


def _report_collapse(planner: RiskPlanner) -> None:
    """One class may truly be that common, so this is left unsaid if a source is as uneven."""
    task, shares = planner.task, planner.shares
    if task.share_origin != "estimated" or len(task.sample.pool) < _LEAST_POOL:
        return
    name, usual = task.classes[shares.argmax()], [1 / len(shares)]
    for data in task.datasets:
        labels = data.labels[data.labels >= 0]
        if len(labels):
            usual.append(float(np.mean(labels == positions([name], data.classes)[0])))
    if shares.max() > max(usual) + 0.35:
        log.warning(
            f"The model puts {shares.max():.0%} of the pool in the class {name!r}. If that is too "
            "much, its predictions have collapsed: label more examples, or give --shares."
        )


def report_findings(planner: TaskPlanner, model: Model) -> tuple[float | None, int]:
    """Warn of what is wrong. Return the pool's unfamiliar share, and the number of suspects."""
    task, domain = planner.task, planner.task.target.domain
    report_columns(task)
    if isinstance(planner, RiskPlanner):
        _report_collapse(planner)
    doubt = doubt_labels(planner)[0]
    suspects = [domain.place_of(row) for row in np.argsort(-doubt)[: np.sum(doubt > SUSPECT)]]
    if suspects:
        log.warning(
            f"{len(suspects)} label(s) of {task.target.name} may be wrong: those of "
            f"{some_of(suspects, 3, '; ')}. `transfer-risk check` suggests others."
        )
    share, clusters = unfamiliar_part(task, model)
    if share:
        shown = some_of([domain.place_of(rows[0]) for rows in clusters], joint="; ")
        whole = model.provenance["expected_accuracy"] * (1 - share)
        log.warning(
            f"About {share:.0%} of the pool fits no class{f', such as {shown}' * bool(shown)}. The "
            f"forecast is for the named classes. Over the whole pool, expect {whole:.0%}."
        )
    return share, len(suspects)
