"""The usual script: a linear model in which the target weighs as much as all the sources."""

from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.linear import fit_linear

_TABLE_PENALTY = 10.0  # times the usual one, since a few labels then decide each column's slope


def suits(lesson: Lesson) -> float:
    return lesson.coverage


def fit(lesson: Lesson) -> Fitted:
    # Labels from a border would tilt a model that leans on them as on all the sources.
    pool, weights = lesson.pool, lesson.pool.evened(lesson.guide.typicality)
    if lesson.is_table:
        model = fit_linear(pool, weights, _TABLE_PENALTY)
    else:  # among embeddings, a level of the target's own would learn the few labels' shares
        model = fit_linear(pool, weights, with_levels=not lesson.classes)
    return Fitted(lesson.at_target_shares(model, weights))
