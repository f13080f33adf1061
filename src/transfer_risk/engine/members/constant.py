"""The class shares or the mean, which is the best answer where the columns say nothing."""

import numpy as np

from transfer_risk.engine.lesson import Fitted, Lesson, Member
from transfer_risk.methods.predictors import Linear
from transfer_risk.outcomes.classes import log_shares


def _prior(lesson: Lesson) -> float:
    return 0.05 * lesson.coverage if lesson.is_table and len(lesson.target) else 0.0


def _fit(lesson: Lesson) -> Fitted:
    """All domains together count as one more row of each class, or as one more number."""
    pool, own, width = lesson.pool, lesson.target, len(lesson.scaler.centre)
    count = max(len(lesson.classes), 1)
    truths = lesson.task.target.outcome.truths(pool.targets, count)
    overall = np.average(truths, 0, pool.worth)
    extra = count if lesson.classes else 0
    mean = (own.worth @ truths[: len(own)] + extra * overall) / (own.worth.sum() + extra)
    if lesson.classes:
        mean = log_shares(mean if lesson.given_shares is None else lesson.given_shares)
    return Fitted(Linear(lesson.classes, np.zeros(width), np.zeros((count, width)), mean))


CONSTANT = Member("constant", _prior, _fit)
