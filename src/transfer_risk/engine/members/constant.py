"""The class shares or the mean, which is the best answer where the columns say nothing."""

import numpy as np

from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.predictors import Linear
from transfer_risk.outcomes.classes import log_shares


def suits(lesson: Lesson) -> float:
    return lesson.coverage * (lesson.is_table and len(lesson.target) > 0)


def fit(lesson: Lesson) -> Fitted:
    own, width = lesson.target, len(lesson.scaler.centre)
    if not lesson.classes:
        score = np.average(own.targets[:, None], 0, own.worth)
    elif lesson.given_shares is None:  # by Laplace's rule, a class with no label is still possible
        score = log_shares(np.bincount(own.targets, own.worth, len(lesson.classes)) + 1)
    else:
        score = log_shares(lesson.given_shares)
    return Fitted(Linear(lesson.classes, np.zeros(width), np.zeros((len(score), width)), score))
