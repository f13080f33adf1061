"""A linear model of the counts of words and word pairs, which a long text's embedding blurs."""

import numpy as np

from transfer_risk.core.cache import memoised
from transfer_risk.data.units import LEAST_UNITS
from transfer_risk.encoders.encoder import SENTENCES
from transfer_risk.encoders.words import Terms, terms_of, word_encoder
from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.linear import with_intercept
from transfer_risk.methods.predictors import Linear

_MOST_WEIGHTS = 500_000  # of all classes together, which bounds the time and the model's file
_PENALTY = 0.1


def _terms(lesson: Lesson) -> Terms | None:
    backbone = lesson.plan.encoders[0].backbone
    return terms_of(backbone) if backbone.architecture == SENTENCES else None


def _texts(lesson: Lesson) -> list[str]:
    return [text for part in lesson.parts for text in part.data.inputs[part.rows]]


@memoised
def _vocabulary(lesson: Lesson) -> tuple[np.ndarray, np.ndarray]:
    """Return the commonest terms, and their rarity. One that few units use could identify them."""
    from scipy.sparse import csr_array

    terms = _terms(lesson)
    assert terms is not None
    rows, codes, _ = terms.listed(_texts(lesson))
    codes, columns = np.unique(codes, return_inverse=True)
    names, units = np.unique(lesson.pool.units, return_inverse=True)
    uses = csr_array((np.ones(len(rows)), (units[rows], columns)), (len(names), len(codes)))
    users = np.bincount(uses.indices, minlength=len(codes))
    commonest = np.argsort(-users, kind="stable")[: _MOST_WEIGHTS // len(lesson.classes)]
    kept = np.sort(commonest[users[commonest] >= LEAST_UNITS])
    return codes[kept], 1 + np.log(len(names) / users[kept])


def suits(lesson: Lesson) -> float:
    if not (_terms(lesson) and lesson.coverage):
        return 0.0
    return lesson.coverage * bool(len(_vocabulary(lesson)[0]))


def fit(lesson: Lesson) -> Fitted:
    terms, pool, count = _terms(lesson), lesson.pool, len(lesson.classes)
    assert terms is not None
    vocabulary, rarity = _vocabulary(lesson)
    points = terms.weighted(_texts(lesson), vocabulary, rarity)
    row_weights = pool.evened(lesson.guide.typicality)
    weights, bias = with_intercept(points, pool.targets, count, row_weights, _PENALTY)
    head = Linear(lesson.classes, np.zeros(count), np.eye(count), bias)
    encoder = word_encoder(lesson.plan.encoders[0].backbone, vocabulary, rarity, weights)
    return Fitted(lesson.at_target_shares(head, row_weights), encoder=encoder)
