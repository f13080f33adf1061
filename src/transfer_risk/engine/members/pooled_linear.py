"""A linear model of every labelled row, with a level for each source."""

from transfer_risk.engine.lesson import Fitted, Lesson, Member
from transfer_risk.methods.linear import fit_linear


def _prior(lesson: Lesson) -> float:
    if not lesson.classes:
        return 0.1 * lesson.coverage
    return (0.25 if lesson.is_table else 0.15) * lesson.coverage


def _fit(lesson: Lesson) -> Fitted:
    pool = lesson.pool
    return Fitted(lesson.at_target_shares(fit_linear(pool, pool.worth), pool.worth))


POOLED_LINEAR = Member("pooled linear", _prior, _fit)
