"""Read a user's data into a task, and say what does not match in it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Settings
from transfer_risk.data.classes import class_differences, unused_renames
from transfer_risk.data.examples import overlap_beyond_chance, shared_examples
from transfer_risk.data.names import default_name
from transfer_risk.engine.rare_classes import misspelt_classes
from transfer_risk.engine.sources import Source, SourceData, open_source
from transfer_risk.engine.task import Shares, Task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.modalities.dataset import Dataset, join, split_by_domain
from transfer_risk.modalities.reading import Data
from transfer_risk.modalities.text import TEXT
from transfer_risk.outcomes.classes import CLASSES
from transfer_risk.outcomes.decision import Decision


def _read_target(
    workspace: Workspace, target: Data | None, unlabelled: Data | None
) -> tuple[Dataset, dict[str, Dataset], int]:
    """Return the target, the other domains of its table, and the number of rows in `target`.

    Each example gets its `pool_index`, which starts at the pool, and its `given_row` in `target`.
    """
    name = default_name(unlabelled if target is None else target, "the target")
    parts = [] if target is None else [workspace.read(name, target)]
    if unlabelled is not None:
        parts.append(workspace.read(name, unlabelled, False, like=next(iter(parts), None)))
    if not parts:
        raise InputError("There is no target. Give labelled examples, unlabelled ones or both.")
    domain, pool = join(name, parts), parts[-1]
    numbers = np.arange(len(pool))
    if len(pool.tables) == 1 and pool.names and all(map(str.isdecimal, pool.names)):
        numbers = np.array(pool.names, int)  # a file's empty rows keep their numbers
    indices = np.r_[numbers.max() + 1 + np.arange(len(domain) - len(pool)), numbers]
    given = 0 if target is None else len(parts[0])
    rows = np.r_[np.arange(given), np.full(len(domain) - given, -1)]
    domain = replace(domain, about={**domain.about, "pool_index": indices, "given_row": rows})
    is_ours, others = split_by_domain(domain, workspace.settings.columns)
    for title in [title for title, other in others.items() if len(set(other.label_texts)) < 2]:
        workspace.warn(f"All labels of {title} are the same, so it is left out.")
        del others[title]
    if not is_ours.all():
        name = str(workspace.settings.columns.target_domain)
        domain = replace(domain.take(np.flatnonzero(is_ours)), name=name)
    return domain, others, given


def _descriptions(settings: Settings, target: Dataset) -> dict[str, Dataset]:
    """Words for the classes of text are examples of them, so they make a source."""
    described = settings.plan.describe
    if target.modality is not TEXT or not described:
        return {}
    if len(described) < 2:
        raise InputError("For text, --describe (plan.describe) needs two classes or more. Add one.")
    source = Dataset("descriptions", TEXT, list(described.values()), list(described))
    return {source.name: source}


def _require_applicable(task: Task) -> None:
    """A setting that would be ignored is refused."""
    settings, plan, has_pixels = task.settings, task.settings.plan, task.target.modality.has_pixels
    for_classes = {
        "--method head": plan.method == "head",
        "--shares": task.stated_shares is not None,
        "--positive": plan.positive is not None,
        "--cost": bool(plan.costs),
        "--describe": bool(plan.describe),
    }
    for_images = {
        "--effort thorough": plan.effort == "thorough",
        "--transports": settings.input_transports != ["identity"],
    }
    if task.target.outcome is not CLASSES:
        for flag in (flag for flag, given in (for_classes | for_images).items() if given):
            raise InputError(f"{flag} is for classes, and the labels are numbers. Leave it out.")
    for flag in (flag for flag, given in for_images.items() if given and not has_pixels):
        raise InputError(
            f"{flag} is for images, and this is {task.target.modality.name}. Leave it out."
        )
    if plan.method == "head" and plan.effort == "thorough":
        raise InputError("--effort thorough is for the stack. Leave it out, or --method head.")
    if task.classes:
        Decision.of(task.classes, plan.costs, plan.positive)


def _mismatches(task: Task) -> Iterator[str]:
    target = task.target
    for name, meant in misspelt_classes(task).items():
        place = target.place_of(int(np.argmax(task.labels == task.classes.index(name))))
        yield f"{place}: the label {name!r} may be a misspelling of {meant!r}."
    for source in task.sources:
        if source.classes and len(task.classes) > 1:
            yield from class_differences(source.name, source.classes, target.name, task.classes)
        data = source.data
        if data and (data.is_distinctive or overlap_beyond_chance(data.digests, target.digests)):
            yield from shared_examples(source.name, data.digests, target.name, target.digests)


def read_task(
    workspace: Workspace,
    target: Data | None,
    sources: Mapping[str, SourceData],
    unlabelled: Data | None = None,
    shares: Shares = None,
    seed: int = 0,
) -> Task:
    """List every set, and then decode every set, so that a mistake shows before any long work."""
    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
        raise InputError(f"The seed is {seed}. Give a whole number from 0 to 4294967295.")
    settings = workspace.settings
    domain, others, given_rows = _read_target(workspace, target, unlabelled)
    sources = {**others, **sources, **_descriptions(settings, domain)}
    opened = [open_source(workspace, name, data, domain) for name, data in sources.items()]
    domains = [domain, *(one for one in opened if isinstance(one, Dataset))]
    names = {label for one in domains for label in set(one.label_texts) if label}
    models = [one.model for one in opened if isinstance(one, Source) and one.model]
    names.update(*(model.classes for model in models))
    workspace.warn(*unused_renames(settings.class_map, names))
    ours, *theirs = workspace.load(domains)
    if models and {ours.outcome, *(model.outcome for model in models)} != {CLASSES}:
        raise InputError("A saved model can be a source only for classes. Give its data instead.")
    loaded = {data.name: Source(data.name, data.classes, data) for data in theirs}
    found = tuple(one if isinstance(one, Source) else loaded[one.name] for one in opened)
    paths = [path for one in domains for path in one.paths]
    task = Task(workspace, ours, found, shares, int(seed), paths, given_rows)
    _require_applicable(task)
    _ = task.shares  # shares that cannot be used are refused now
    workspace.warn(*_mismatches(task))
    return task
