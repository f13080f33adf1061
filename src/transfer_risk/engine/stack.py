"""Fit every member that serves a plan, and again for each fold. Any member will do."""

from dataclasses import replace

import numpy as np

from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.allowance import Allowance
from transfer_risk.engine.guides import CLASS_NAMES
from transfer_risk.engine.lesson import Fitted, Lesson, Member
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.members.table import MEMBERS
from transfer_risk.engine.task import Plan
from transfer_risk.forecast.judgement import Candidates, Judgement
from transfer_risk.forecast.splitter import Fold
from transfer_risk.forecast.trial import run_trial
from transfer_risk.methods.model import Model
from transfer_risk.methods.predictors import Mixture, Sliced
from transfer_risk.methods.stack import LEAST_WEIGHT, mixed
from transfer_risk.outcomes.outcome import Predictor

_NEARLY_ALL = 0.97  # of each class and each source


def _bounded(lesson: Lesson, member: Member, predictor: Predictor) -> Predictor:
    return predictor if member.extrapolates else lesson.within_dates(predictor)


def _scores(
    lesson: Lesson, member: Member, fitted: Fitted, rows: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """`features` are the plan's, for these rows of the target."""
    if fitted.encoder:
        features = lesson.task.target.take(rows).features(fitted.encoder, lesson.plan.transport)
    return _bounded(lesson, member, fitted.predictor).logits(features)


def _side_by_side(heads: list[Predictor], places: list[int], width: int) -> list[Predictor]:
    """Give each head its own part of all features. The plan's, of this `width`, have place 0."""
    widths = [width, *(head.width for head, place in zip(heads, places, strict=True) if place)]
    return [
        Sliced(head.classes, (head,), sum(widths[:place]), sum(widths[place + 1 :]))
        for head, place in zip(heads, places, strict=True)
    ]


class Stack:
    """`lesson` has all of the labels, and `prior` the weight of each member that serves it."""

    def __init__(self, materials: Materials, plan: Plan) -> None:
        self.lesson = Lesson(materials, plan)
        self.splitter = materials.relations.splitter(plan)
        priors = {member: member.weight(self.lesson) for member in MEMBERS[plan.method]}
        least = LEAST_WEIGHT * sum(priors.values()) / len(priors)
        self.prior = {member: prior for member, prior in priors.items() if prior > least}
        self._fitted: dict[Member, Fitted] = {}

    def _whole(self, member: Member) -> Fitted:
        if member not in self._fitted:
            self._fitted[member] = member.learner.fit(self.lesson)
        return self._fitted[member]

    def _is_nearly_whole(self, lesson: Lesson) -> bool:
        """Whether a fold hides so little of a large table that its fit can serve as the last.

        The latest rows are never that little.
        """
        whole = self.lesson
        if not whole.is_table or whole.plan.method == "head" or self.splitter.looks_ahead:
            return False
        ours, theirs = ([*one.counts, *map(len, one.parts)] for one in (lesson, whole))
        is_alike = list(lesson.guide.trusts) == list(whole.guide.trusts)
        return is_alike and all(a >= _NEARLY_ALL * b for a, b in zip(ours, theirs, strict=True))

    def scores_in(self, fold: Fold) -> np.ndarray:
        """Return each member's scores for the fold's rows, shaped (rows, members, K).

        A member that the fold leaves too little to learn from answers as the others do together.
        """
        lesson = Lesson(self.lesson.materials, self.lesson.plan, fold)
        features = lesson.task.features(lesson.plan, fold.scored)
        priors = {member: prior for member in self.prior if (prior := member.weight(lesson))}
        fitted = {member: member.learner.fit(lesson) for member in priors}
        if self._is_nearly_whole(lesson):
            self._fitted = fitted | self._fitted
        found = {
            member: _scores(lesson, member, one, fold.scored, features)
            for member, one in fitted.items()
        }
        others = mixed(list(found.values()), np.array(list(priors.values())) / sum(priors.values()))
        return np.stack([found.get(member, others) for member in self.prior], 1)

    def _scores_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the scores of some rows of the sample, from the fit on all of the labels."""
        lesson, found = self.lesson, []
        features, in_pool = lesson.task.features(lesson.plan, rows), np.isin(rows, lesson.pool_rows)
        for member in self.prior:
            fitted = self._whole(member)
            # Past the last date, only the bounded predictor is right.
            if fitted.pool_scores and in_pool.all() and not self.splitter.looks_ahead:
                found.append(fitted.pool_scores()[np.isin(lesson.pool_rows, rows)])
            else:
                found.append(_scores(lesson, member, fitted, rows, features))
        return np.stack(found, 1)

    def split(self) -> tuple[list[Fold], bool]:
        """A source that has only the target's own units is hidden with them, and knows nothing."""
        lesson, everyone = self.lesson, Fold(hidden=self.splitter.strictest_fold().hidden)
        rest = Allowance(lesson.materials, lesson.plan, everyone)
        remain = [not one.data or len(rest.part(one)) > 1 for one in lesson.guide.trusts]
        known = lesson.guide.known & (any(remain) or CLASS_NAMES in lesson.guide.sources)
        return self.splitter.split(known, lesson.guide.shares)

    def candidates(self) -> Candidates:
        task = self.lesson.task
        trial = run_trial(
            self.splitter, self.split(), task.targets, self.scores_in, self._scores_of
        )
        return Candidates(
            trial,
            task.target.outcome.truths(trial.truths, len(task.classes)),
            np.array(list(self.prior.values())),
            np.array([member.extrapolates for member in self.prior]),
            task.target.weights(trial.held_out_rows),
        )

    def model(self, judgement: Judgement) -> Model:
        """Return the mixture of the members that have any weight."""
        lesson, heads, places = self.lesson, [], []
        learnt: list[Encoder] = []
        model = lesson.task.model(lesson.plan, lesson.guide.predictor)
        for member, weight in zip(self.prior, judgement.weights, strict=True):
            if weight:
                fitted = self._whole(member)
                model = replace(model, head=fitted.predictor)
                model = fitted.stored(model) if fitted.stored else model
                heads.append(_bounded(lesson, member, model.head))
                learnt += [fitted.encoder] if fitted.encoder else []
                places.append(len(learnt) if fitted.encoder else 0)
        if learnt:
            heads = _side_by_side(heads, places, sum(lesson.materials.widths(lesson.plan)))
        weights = judgement.weights[judgement.weights > 0]
        head = Mixture(lesson.classes, tuple(heads), weights, **judgement.settings)
        if not lesson.classes and lesson.pool.targets.min() >= 0:
            head.floor = 0.0
        return replace(model, head=head, encoders=(*model.encoders, *learnt))
