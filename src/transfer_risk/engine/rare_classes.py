"""The classes with one or two labels, which are more often slips than classes."""

import re
from difflib import SequenceMatcher

import numpy as np

from transfer_risk.data.classes import FEW_LABELS, are_stray, class_key, positions
from transfer_risk.engine.task import Task

_MOST_RARE = 50  # classes, past which they are rare by design
_COMMONER = 3  # times as many labels as its misspelling, that a class must have
_FAR_COMMONER = 10  # and where the names are short, since those are often alike by chance
_ALIKE = 0.75  # the part of their letters that two names share, which one slip in four leaves


def _is_known(task: Task) -> np.ndarray:
    plan = task.settings.plan
    named = [*task.source_classes, *plan.costs, *filter(None, [plan.positive])]
    return positions(task.classes, named) >= 0


def rare_classes(task: Task) -> np.ndarray:
    """Mark the classes that have very few labels, and that neither a source nor the user named."""
    return ~_is_known(task) & (task.counts > 0) & (task.counts <= FEW_LABELS)


def stray_classes(task: Task) -> np.ndarray:
    """Mark the rare classes that stand among common ones."""
    return rare_classes(task) & are_stray(task.counts)


def _is_one_slip(name: str, meant: str) -> bool:
    """Whether the name is cut short, or has two letters swapped or one wrong."""
    if meant.startswith(name) or sorted(name) == sorted(meant):
        return True
    edits = SequenceMatcher(None, name, meant).get_opcodes()
    changed = sum(max(b - a, d - c) for kind, a, b, c, d in edits if kind != "equal")
    return changed == 1 and len(meant) > 1


def _likeness(name: str, meant: str, is_far_commoner: bool) -> float:
    """Names that differ in their digits, such as two speed limits, are meant to."""
    name, meant = class_key(name), class_key(meant)
    digits = [re.sub(r"\D", "", one) for one in (name, meant)]
    if digits[0] != digits[1] and (digits[1] or len(name) != len(meant)):
        return 0.0
    shared = SequenceMatcher(None, name, meant).ratio()
    return shared if shared >= _ALIKE or (is_far_commoner and _is_one_slip(name, meant)) else 0.0


def misspelt_classes(task: Task) -> dict[str, str]:
    """Return each rare class with the common one that it resembles."""
    known, rare, found = _is_known(task), np.flatnonzero(rare_classes(task)), {}
    for place in rare if len(rare) <= _MOST_RARE else ():
        name, times = task.classes[place], task.counts / task.counts[place]
        likeness = {
            task.classes[k]: _likeness(name, task.classes[k], times[k] >= _FAR_COMMONER)
            for k in np.flatnonzero(known | (times >= _COMMONER))
        }
        if any(likeness.values()):
            found[name] = max(likeness, key=likeness.__getitem__)
    return found
