"""How many more labels a wanted accuracy takes."""

import math
from collections.abc import Sequence

from transfer_risk.outcomes.results import Goal

# The error falls as a power of the labels per class. Useful sources count as a few labels.
_EXPONENT = 0.3
_SOURCE_LABELS = 4
MOST_LABELS_PER_CLASS = 200  # past which that law is not to be trusted


def labels_for_goal(
    accuracy: float, goal: float, labels: int, classes: int, source_weight: float
) -> int | None:
    """Return about how many more labels reach `goal`, or None if that is out of reach."""
    if accuracy >= goal:
        return 0
    worth = max(labels / classes + _SOURCE_LABELS * source_weight, 1)
    more = worth * (((1 - accuracy) / (1 - goal)) ** (1 / _EXPONENT) - 1)
    if labels / classes + more > max(MOST_LABELS_PER_CLASS, 2 * labels / classes):
        return None
    step = 10 ** max(0, math.floor(math.log10(more * classes + 1)) - 1)  # two digits are plenty
    return int(math.ceil(more * classes / step) * step)


def plan_for_goal(
    goal: float, accuracies: Sequence[float], labels: int, classes: int, source_weight: float
) -> Goal:
    """`accuracies` are the forecast, and the low and high ends of its interval."""
    likely, most, least = (
        labels_for_goal(accuracy, goal, labels, classes, source_weight) for accuracy in accuracies
    )
    return Goal(goal, likely, (least, most))
