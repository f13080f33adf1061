"""A linear model of every labelled row, with a level for each source."""

from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.linear import fit_linear


def suits(lesson: Lesson) -> float:
    return lesson.coverage


def fit(lesson: Lesson) -> Fitted:
    pool = lesson.pool
    return Fitted(lesson.at_target_shares(fit_linear(pool, pool.worth), pool.worth))
