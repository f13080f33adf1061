"""Kernel ridge, which sees the clusters within a class.

Every domain is moved onto its own centre, which is the framework's input transport. That
centre is the mean of its class means, and embeddings get length 1. X holds the rows, and Y their
one-hot labels among K classes, or the class means' soft labels for the pool:

    f(x) = k(x, X) (k(X, X) + Λ)⁻¹ (Y - 1/K),    k(x, z) = exp(-|x - z|² / 2)

The diagonal Λ is 0.1 for a label, 0.5 over the trust in its source for a source row, and the
inverse of its weight for a pool row. A class counts as at most twice the usual size. The scores
are scaled to the spread of the class means' scores.
"""

from dataclasses import replace

import numpy as np

from transfer_risk.core.arrays import one_hot, spaced
from transfer_risk.data.classes import class_weights
from transfer_risk.engine.guides import TRUSTED
from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.engine.parts import Part
from transfer_risk.forecast.splitter import MOST_SAMPLED
from transfer_risk.methods.kernel import Kernel, on_centres, similarities, solve_ridge
from transfer_risk.outcomes.classes import log_shares, unlabelled_scores

_MOST_SOURCE_ROWS = 2000  # of all sources together, since the work grows as their cube
_MOST_VOTERS = 400  # unlabelled rows, for the same reason
_SOURCE_RIDGE = 0.5  # since a source only resembles the target
_LABEL_RIDGE = 0.1  # since the target's own labels are nearly exact
_LEAST_VOTE = 1e-4  # keeps the ridge finite where the pool has no vote


def _balanced_mean(rows: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    """Return the mean of the class means, which does not move with the class shares."""
    weights = memberships @ (1 / memberships.sum(0).clip(1))
    return weights @ rows / weights.sum()


def _worth(part: Part) -> np.ndarray:
    return part.worth * class_weights(np.bincount(part.targets, minlength=1))[part.targets]


def _sources(lesson: Lesson) -> list[tuple[np.ndarray, ...]]:
    """Return the points, memberships, ridges and units of each source that is trusted."""
    trusts = {one: trust for one, trust in lesson.guide.trusts.items() if trust > TRUSTED}
    parts = {source: lesson.part(source) for source in trusts if source.data}
    found: list[tuple[np.ndarray, ...]] = []
    for source, whole in parts.items():
        if part := whole.some(_MOST_SOURCE_ROWS // len(parts)):
            features, marks = lesson.features(part), one_hot(part.targets, len(lesson.classes))
            scaler = replace(lesson.scaler, centre=_balanced_mean(features, marks))
            ridges = _SOURCE_RIDGE / trusts[source] / _worth(part)
            found.append((scaler(features), marks, ridges, part.units))
    return found


def suits(lesson: Lesson) -> float:
    return lesson.coverage


def fit(lesson: Lesson) -> Fitted:
    task, guide, classes = lesson.task, lesson.guide, lesson.classes
    means, is_free = guide.means, lesson.shown_labels < 0
    assert means is not None
    own, pool = lesson.target.some(MOST_SAMPLED), task.features(lesson.plan, lesson.pool_rows)
    marks, soft = one_hot(own.targets, len(classes)), means.memberships[is_free]
    centre = _balanced_mean(np.vstack([lesson.features(own), pool]), np.vstack([marks, soft]))
    scaler = replace(lesson.scaler, centre=centre)
    voters = spaced(np.arange(len(pool)), _MOST_VOTERS)
    units = lesson.materials.relations.links(lesson.plan.encoders)[task.target].units
    # A label at a border is a toss-up.
    label_ridges = _LABEL_RIDGE / guide.typicality**2 / _worth(own)
    voter_ridges = np.full(len(voters), 1 / (means.pool_weight + _LEAST_VOTE))
    sets = [
        *_sources(lesson),
        (scaler(lesson.features(own)), marks, label_ridges, own.units),
        (scaler(pool[voters]), soft[voters], voter_ridges, units[lesson.pool_rows[voters]]),
    ]
    points, memberships, ridges, units = map(np.concatenate, zip(*sets, strict=True))
    ours = slice(len(points) - len(own) - len(voters), None)
    gram = similarities(points, points)
    duals, unseen = solve_ridge(gram, ridges, memberships - 1 / len(classes), ours)
    # The scores are made as sharp as those of the class means.
    offset, prior = _balanced_mean(unseen, memberships[ours]), log_shares(guide.shares)
    theirs = unlabelled_scores(means.logits - prior, lesson.shown_labels)
    labels = np.r_[own.targets, np.full(len(voters), -1)]
    sharpness = theirs.std() / (unlabelled_scores(unseen - offset, labels).std() or 1)
    duals, bias = sharpness * duals, prior - sharpness * offset

    def pool_scores() -> np.ndarray:
        scores = similarities(scaler(pool), points) @ duals
        scores[voters] = sharpness * unseen[len(own) :]
        return scores + bias

    exact = Kernel.on_rows(classes, scaler, points, duals, bias)
    return Fitted(exact, pool_scores, lambda model: replace(model, head=on_centres(exact, units)))
