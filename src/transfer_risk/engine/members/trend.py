"""A linear model that carries its trend on past the last date."""

from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.linear import fit_linear


def suits(lesson: Lesson) -> float:
    has_time = "later" in lesson.materials.relations.question
    return lesson.coverage * bool(has_time and lesson.materials.dates(lesson.plan))


def fit(lesson: Lesson) -> Fitted:
    """The trend is to be the target's own, so the target weighs as much as the sources."""
    weights = lesson.pool.evened(1.0)
    return Fitted(lesson.at_target_shares(fit_linear(lesson.pool, weights), weights))
