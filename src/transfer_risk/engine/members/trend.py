"""A linear model that carries its trend on past the last date."""

from transfer_risk.engine.lesson import Fitted, Lesson, Member
from transfer_risk.methods.linear import fit_linear


def _prior(lesson: Lesson) -> float:
    has_time = "later" in lesson.materials.relations.question
    return 0.1 * lesson.coverage if has_time and lesson.materials.dates(lesson.plan) else 0.0


def _fit(lesson: Lesson) -> Fitted:
    """The trend is to be the target's own, so the target weighs as much as the sources."""
    weights = lesson.pool.evened(1.0)
    return Fitted(lesson.at_target_shares(fit_linear(lesson.pool, weights), weights))


TREND = Member("trend", _prior, _fit, extrapolates=True)
