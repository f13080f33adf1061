"""Which answers a page may take, and whether it is known yet that they are classes."""

import math
from collections.abc import Collection
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.data.cells import spelt_labels
from transfer_risk.data.classes import NO_CLASS
from transfer_risk.data.labels import clean_labels
from transfer_risk.engine.task import Task
from transfer_risk.outcomes.classes import CLASSES

_LONGEST_LABEL = 200


def _count_unreadable(labels: set[str]) -> int:
    return sum(value is None or math.isnan(value) for value in spelt_labels(labels).values())


def may_be_amounts(task: Task, labels: Collection[str]) -> bool:
    """Whether the labels are taken as classes only for want of evidence."""
    plan = task.settings.plan
    if task.settings.columns.outcome != "auto" or task.target.outcome is not CLASSES:
        return False
    if task.source_classes or task.stated_shares or plan.describe or plan.positive or plan.costs:
        return False
    given = [label for label in labels if label not in NO_CLASS]
    seldom_repeat = not given or 2 * len(set(given)) > len(given)
    return seldom_repeat and not _count_unreadable(set(given))


def _reads_beside(label: str, others: set[str]) -> bool:
    """A number must be spelt as the others are, or none of them could be read."""
    return _count_unreadable(others | {label}) <= _count_unreadable(others - {label})


def checked_label(task: Task, label: Any, others: set[str]) -> str | None:
    """Refuse a label that could not be read back beside the `others`."""
    if label is None or str(label).strip().lower() in NO_CLASS:
        return label and label.strip().lower()
    if not (isinstance(label, str) and label.strip() and label.isprintable()):
        raise InputError("A label must be one line of text.")
    if len(label) > _LONGEST_LABEL:
        raise InputError(f"A label can have at most {_LONGEST_LABEL} letters.")
    label, others = label.strip(), others - set(NO_CLASS)
    if task.target.outcome is CLASSES:
        clean_labels([*others, label], "With that answer, the file", literal=True)
    elif not _reads_beside(label, others):
        like = f" such as {min(others, key=str.isdecimal)}" if others else ""
        raise InputError(f"{label} is no number{like}. Type it again, or skip the example.")
    return label
