"""A linear model of the outcome's logarithm, for amounts such as prices whose causes multiply."""

from dataclasses import replace

import numpy as np

from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.linear import fit_linear
from transfer_risk.methods.predictors import Exponential


def suits(lesson: Lesson) -> float:
    return lesson.coverage and float(lesson.pool.targets.min() > 0)


def fit(lesson: Lesson) -> Fitted:
    pool = lesson.pool
    logs = np.log(pool.targets)
    model = fit_linear(replace(pool, targets=logs), pool.worth, own_slopes=True)
    rows = pool.domains == pool.domains[0]
    ceiling = np.array([logs.max()])
    # The mean of the logarithms lies below the logarithm of the mean.
    fitted = np.exp(np.minimum(model.logits(pool.features[rows])[:, 0], ceiling))
    model.bias += np.log(pool.worth[rows] @ pool.targets[rows] / (pool.worth[rows] @ fitted))
    return Fitted(Exponential((), (model,), ceiling))
