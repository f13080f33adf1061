"""The planner of a task, and what is wrong with the data under its best plan."""

from dataclasses import dataclass

import numpy as np

from transfer_risk.checks.columns import column_findings
from transfer_risk.checks.labels import doubt_labels, unfamiliar_part
from transfer_risk.core.wording import counted, some_of
from transfer_risk.data.classes import positions
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Task
from transfer_risk.forecast.label_noise import SUSPECT
from transfer_risk.paper.interface import SourceRisks

_LEAST_POOL = 30


@dataclass(frozen=True)
class Diagnosis:
    """The warnings that a plan earns, the part of the pool that fits no class, and its suspects."""

    warnings: list[str]
    unfamiliar_share: float | None
    suspects: int


def planner_of(task: Task) -> Planner:
    return SourceRisks(task).planner


def _collapse(planner: Planner) -> list[str]:
    """One class may truly be that common, so this is left unsaid if a source is as uneven."""
    task, trial = planner.task, planner.fit(planner.best).trial
    guesses = trial.answers[trial.labels < 0]
    if task.share_origin != "estimated" or len(guesses) < _LEAST_POOL or len(task.classes) < 2:
        return []
    shares = np.bincount(guesses.argmax(1)) / len(guesses)
    name, usual = task.classes[shares.argmax()], [1 / len(task.classes)]
    for data in task.datasets:
        if len(labels := data.labels[data.labels >= 0]):
            usual.append(float(np.mean(labels == positions([name], data.classes)[0])))
    message = (
        f"The model puts {shares.max():.0%} of the pool in the class {name!r}. If that is too "
        "much, its predictions have collapsed: label more examples, or give --shares."
    )
    return [message] * bool(shares.max() > max(usual) + 0.35)


def diagnose(planner: Planner) -> Diagnosis:
    """Check the data under the best plan, and return what is wrong."""
    task, domain, fit = planner.task, planner.task.target, planner.fit(planner.best)
    warnings = [
        f"The labels speak against {source.name}, so it is left out." for source in planner.harmful
    ]
    warnings += [*task.overlaps.warnings, *column_findings(task), *_collapse(planner)]
    doubt = doubt_labels(planner)[0]
    suspects = [domain.place_of(row) for row in np.argsort(-doubt)[: np.sum(doubt > SUSPECT)]]
    if suspects:
        warnings.append(
            f"{counted(len(suspects), 'label')} of {task.target.name} may be wrong: "
            f"{some_of(suspects, 3, '; ')}. `transfer-risk check` suggests others."
        )
    share, clusters = unfamiliar_part(task, planner.train(planner.best))
    if share:
        shown = some_of([domain.place_of(rows[0]) for rows in clusters], joint="; ")
        warnings.append(
            f"About {share:.0%} of the pool fits no class{f', such as {shown}' * bool(shown)}. The "
            "forecast is for the named classes. Over the whole pool, expect "
            f"{fit.forecast.value * (1 - share):.0%}."
        )
    return Diagnosis(warnings, share, len(suspects))
