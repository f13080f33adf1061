"""Extremely randomised trees, which stay calm where boosting follows the noise."""

from transfer_risk.engine.lesson import Fitted, Lesson, Member
from transfer_risk.methods.forest import grow_forest

_MOST_CLASSES = 30  # since each leaf stores a share of each
_MOST_ROWS = 5000  # of the sources, past which boosting leads and the file only grows


def _prior(lesson: Lesson) -> float:
    if not lesson.is_table or len(lesson.classes) > _MOST_CLASSES:
        return 0.0
    return 0.3 * lesson.coverage


def _fit(lesson: Lesson) -> Fitted:
    pool = lesson.pool.for_trees.some(_MOST_ROWS)
    truths = lesson.task.target.outcome.truths(pool.levelled, len(pool.classes))
    forest = grow_forest(pool.marked, truths, pool.worth, pool.classes)
    return Fitted(lesson.at_target_shares(pool.at_target_level(forest), lesson.pool.worth))


EXTRA_TREES = Member("extra trees", _prior, _fit)
