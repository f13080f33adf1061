"""scikit-learn's gradient boosting on every labelled row, with a column that marks the target."""

from typing import Any

import numpy as np

from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.forest import Forest, boosted_forest
from transfer_risk.methods.pooled import Pool

_LEAF = 3, 20  # independent rows: the least, and scikit-learn's default where rows are many
_MANY_LABELS, _MANY_ROWS = 1000, 10_000  # from either of which the trees may be larger
# Under that, such trees are quicker than the default ones and follow less of the noise.
_SMALL_TREES = {"max_iter": 50, "max_leaf_nodes": 12, "max_features": 0.5}
_PENALTY = 3.0  # since a leaf of one class would grow without end
_NEGLIGIBLE = 0.003  # of the rows. So few labels move no tree, and one fit can serve every fold.


def suits(lesson: Lesson) -> float:
    return lesson.coverage * lesson.suits_trees


def _boosted(pool: Pool, is_weighted: bool = False) -> Forest:
    """Weights would make it many times slower, so related rows only make the leaves larger."""
    from sklearn import ensemble  # takes a second to load

    leaf = np.clip(pool.worth.sum() / _LEAF[1], *_LEAF) * pool.repeats
    options: dict[str, Any] = {"min_samples_leaf": int(leaf), "early_stopping": False}
    learner = ensemble.HistGradientBoostingRegressor
    if pool.classes:
        learner = ensemble.HistGradientBoostingClassifier
        options["l2_regularization"] = _PENALTY * pool.repeats
        if np.sum(pool.domains == 0) < _MANY_LABELS and len(pool.domains) < _MANY_ROWS:
            options |= _SMALL_TREES
    weights = pool.worth * pool.repeats if is_weighted else None
    fitted = learner(random_state=0, **options).fit(pool.marked, pool.targets, weights)
    return boosted_forest(fitted, pool.features, pool.classes)


def fit(lesson: Lesson) -> Fitted:
    pool = lesson.pool.for_trees
    if any("weight" in part.data.about for part in lesson.parts):
        forest = _boosted(pool, is_weighted=True)
    elif np.mean(pool.domains == 0) < _NEGLIGIBLE:
        theirs = lesson.pool.take(np.flatnonzero(lesson.pool.domains))
        forest = lesson.once_for_sources(_boosted, theirs.for_trees)
    else:
        forest = _boosted(pool)
    return Fitted(lesson.at_target_shares(pool.at_target_level(forest), lesson.pool.worth))
