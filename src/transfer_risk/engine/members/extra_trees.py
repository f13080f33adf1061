"""Extremely randomised trees, which stay calm where boosting follows the noise."""

from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.forest import grow_forest

_MOST_ROWS = 5000  # of the sources, past which boosting leads and the file only grows


def suits(lesson: Lesson) -> float:
    return lesson.coverage * lesson.suits_trees


def fit(lesson: Lesson) -> Fitted:
    pool = lesson.pool.for_trees.some(_MOST_ROWS)
    forest = grow_forest(pool.narrowed, pool.domains == 0, pool.truths, pool.worth, pool.classes)
    return Fitted(lesson.at_target_shares(pool.at_target_level(forest), lesson.pool.worth))
