"""Find classes that are only a slip of the keyboard."""

import re
from difflib import get_close_matches

import numpy as np

from transfer_risk.data.classes import positions
from transfer_risk.engine.task import Task

_MOST_RARE = 50  # classes, past which they are rare by design


def misspelt_classes(task: Task) -> dict[str, str]:
    """Return each rare class that no source knows, with the common one that it resembles."""
    theirs = [name for source in task.sources for name in source.classes]
    known = positions(task.classes, theirs) >= 0
    rare = np.flatnonzero(~known & (task.counts > 0) & (task.counts <= 2))
    found = {}
    for place in rare if len(rare) <= _MOST_RARE else ():
        name = task.classes[place]
        common = np.flatnonzero(known | (task.counts >= 3 * task.counts[place]))
        # Names that differ in a digit, such as two speed limits, are meant to.
        digits = re.sub(r"\D", "", name)
        others = [task.classes[k] for k in common if re.sub(r"\D", "", task.classes[k]) == digits]
        for near in get_close_matches(name, others, n=1, cutoff=0.75):
            found[name] = near
    return found
