"""Gradient boosting on every labelled row, with a column that marks the target."""

from typing import Any

import numpy as np

from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.boosting import boost
from transfer_risk.methods.forest import Forest
from transfer_risk.methods.pooled import Pool

_LEAF = 3, 20  # independent rows: the least, and LightGBM's default where rows are many
_MANY_LABELS, _MANY_ROWS = 500, 5000  # for each class, from either of which the trees are larger
# Under that, such trees are quicker than the default ones and follow less of the noise.
_SMALL_TREES = {"num_iterations": 50, "num_leaves": 12, "feature_fraction_bynode": 0.5}
_PENALTY = 3.0  # since a leaf of one class would grow without end
_BINS, _ALL_BINS = (63, 255), 4000  # of one column, and of all, since each split tries them all
_NEGLIGIBLE = 0.003  # of the rows. So few labels move no tree, and one fit can serve every fold.


def suits(lesson: Lesson) -> float:
    return lesson.coverage * lesson.suits_trees


def _boosted(pool: Pool, is_weighted: bool = False) -> Forest:
    """Related rows only make the leaves larger. Under weights, a few people could fill no leaf."""
    rows, is_target = pool.narrowed, pool.domains == 0
    leaf = np.clip(pool.worth.sum() / _LEAF[1], *_LEAF) * pool.repeats
    bins = np.clip(_ALL_BINS / rows.points.shape[1], *_BINS)
    options: dict[str, Any] = {"min_data_in_leaf": int(leaf), "max_bin": int(bins)}
    if count := len(pool.classes):
        options["lambda_l2"] = _PENALTY * pool.repeats
        if is_target.sum() < _MANY_LABELS * count and len(is_target) < _MANY_ROWS * count:
            options |= _SMALL_TREES
    weights = pool.worth * pool.repeats if is_weighted else None
    return boost(rows, is_target, pool.targets, weights, pool.classes, options)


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
