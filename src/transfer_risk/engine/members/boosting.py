"""scikit-learn's gradient boosting on every labelled row, with a column that marks the target."""

from typing import Any

import numpy as np

from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.forest import boosted_forest

_LEAF = 3, 20  # independent rows: the least, and scikit-learn's default where rows are many
_MANY_LABELS, _MANY_ROWS = 1000, 10_000  # from either of which the trees may be larger
# Under that, such trees are quicker than the default ones and follow less of the noise.
_SMALL_TREES = {"max_iter": 50, "max_leaf_nodes": 12, "max_features": 0.5}
_FOR_CLASSES = {"l2_regularization": 3.0}  # a leaf of one class would grow without end


def suits(lesson: Lesson) -> float:
    return lesson.coverage * lesson.suits_trees


def fit(lesson: Lesson) -> Fitted:
    from sklearn import ensemble  # takes a second to load

    pool = lesson.pool.for_trees
    marked, weights = pool.marked, pool.worth if np.ptp(pool.worth) or pool.repeats > 1 else None
    leaf = np.clip(pool.worth.sum() / _LEAF[1], *_LEAF) * pool.repeats
    options: dict[str, Any] = {"min_samples_leaf": int(leaf), "early_stopping": False}
    learner = ensemble.HistGradientBoostingRegressor
    if pool.classes:
        learner, options = ensemble.HistGradientBoostingClassifier, options | _FOR_CLASSES
        if len(lesson.target) < _MANY_LABELS and len(marked) < _MANY_ROWS:
            options |= _SMALL_TREES
    fitted = learner(random_state=0, **options).fit(marked, pool.targets, weights)
    forest = boosted_forest(fitted, pool.features, pool.classes)
    return Fitted(lesson.at_target_shares(pool.at_target_level(forest), lesson.pool.worth))
