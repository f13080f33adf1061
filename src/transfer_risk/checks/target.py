"""What is wrong with a target: its labels, its copies, and the examples that fit no class."""

from dataclasses import dataclass

import numpy as np

from transfer_risk.checks.columns import column_findings
from transfer_risk.core.cache import memoised
from transfer_risk.core.wording import counted, some_of
from transfer_risk.data.classes import NONE_OF_THESE, positions
from transfer_risk.data.units import LEAST_UNITS, joined_by
from transfer_risk.engine.choosing import choose_examples
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.rare_classes import misspelt_classes, stray_classes
from transfer_risk.engine.task import Task
from transfer_risk.forecast.label_noise import SUSPECT
from transfer_risk.methods.model import Model
from transfer_risk.methods.reference import UNFAMILIAR
from transfer_risk.modalities.links import copy_numbers

_MOST_CLUSTERS = 4
_LEAST_POOL = 30
_STRAY_DOUBT = 0.75  # at least, in the label of a class that hardly any other example has


def doubt_labels(planner: Planner) -> tuple[np.ndarray, dict[int, str]]:
    """Return each row's chance of a wrong label, which is 0 for none, and the likeliest other."""
    rows = np.flatnonzero(planner.task.labels >= 0)
    doubt = np.zeros(len(planner.task.labels))
    if not len(rows):
        return doubt, {}
    task, misspelt = planner.task, misspelt_classes(planner.task)
    doubt[rows], suggestions = planner.fit(planner.best).doubts(planner.train(planner.best), rows)
    strays = rows[stray_classes(task)[task.labels[rows]]]
    doubt[strays] = doubt[strays].clip(_STRAY_DOUBT)
    for place, row in enumerate(rows) if misspelt else ():
        if meant := misspelt.get(task.classes[task.labels[row]]):
            doubt[row], suggestions[place] = 1.0, meant
    return doubt, dict(zip(rows.tolist(), suggestions, strict=True))


def copies_among(task: Task) -> list[list[int]]:
    """Return the groups of labelled rows that are copies or near copies of each other."""
    near = task.overlaps.leaders(task.plan(task.sources).encoders)
    copies = joined_by(len(near), [near, copy_numbers(task.target)])
    groups: dict[object, list[int]] = {}
    for row in np.flatnonzero(task.labels >= 0).tolist():
        groups.setdefault(copies[row], []).append(row)
    return [rows for rows in groups.values() if len(rows) > 1]


def unfamiliar_part(task: Task, model: Model) -> tuple[float | None, list[list[int]]]:
    """Return the share of the pool that fits no class, and such rows in clusters, largest first."""
    rows = task.sample[task.sample_labels < 0]
    # In a table, a row can be unusual in many ways that have nothing to do with its class.
    if model.reference is None or not model.classes or task.target.modality.has_columns:
        return None, []
    features = model.features_of(task.target, rows)
    share = model.reference.unfamiliar_share(features)
    if share is not None:
        answered = len(task.target.rows_labelled(NONE_OF_THESE))
        share = (share * len(task.pool) + answered) / (len(task.pool) + answered)
    strange = model.reference.unfamiliarity(features) > UNFAMILIAR
    if not (share and strange.any()):
        return share, []
    rows, points = rows[strange], model.reference.points(features[strange])
    count = min(_MOST_CLUSTERS, 1 + len(rows) // 10)
    centres = points[choose_examples(points, points[:0], np.ones(len(rows)), count, task.seed)]
    gaps = np.linalg.norm(points[:, None] - centres, axis=2)
    order = np.argsort(gaps.min(1))
    clusters = [rows[order][gaps.argmin(1)[order] == number] for number in range(count)]
    return share, [cluster.tolist() for cluster in clusters if len(cluster)]


@dataclass(frozen=True)
class Diagnosis:
    """The warnings that a plan earns, the part of the pool that fits no class, and its suspects."""

    warnings: list[str]
    unfamiliar_share: float | None
    suspects: int


def _collapse(planner: Planner) -> list[str]:
    """One class may truly be that common, so this is left unsaid if a source is as uneven."""
    task, trial = planner.task, planner.fit(planner.best).judgement.trial
    guesses = trial.scores[trial.labels < 0]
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


def _too_few_units(task: Task) -> list[str]:
    """A model is centred on its target, which cannot be hidden among others."""
    groups = len(np.unique(task.target.about["unit"]))
    message = (
        f"{task.target.name} has only {counted(groups, 'group')}, so the model's file holds their "
        "mean values. Share it only where you may share those."
    )
    return [message] * ("group" in task.target.about and groups < LEAST_UNITS)


@memoised
def diagnose(planner: Planner) -> Diagnosis:
    """Check the data under the best plan, and return what is wrong."""
    task, domain, fit = planner.task, planner.task.target, planner.fit(planner.best)
    has_first_stage = planner.best.tunes and any(source.data for source in planner.best.sources)
    fate = "only the first stage of tuning uses it" if has_first_stage else "it is left out"
    warnings = [f"The labels speak against {one.name}, so {fate}." for one in planner.harmful]
    warnings += [
        *task.overlaps.warnings,
        *column_findings(task),
        *_collapse(planner),
        *_too_few_units(task),
    ]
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
