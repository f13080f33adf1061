"""Fit and forecast a plan whose outcome is a class."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from transfer_risk.data.classes import place_of_class
from transfer_risk.engine.fit import LATEST_NOTE, Builder, Fit
from transfer_risk.engine.heads import HeadLearner
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.members import TRUSTED, Stack, class_means
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, Task
from transfer_risk.forecast.evidence import class_recalls
from transfer_risk.forecast.judging import Gain, Judgement, ShareOrigin, judge
from transfer_risk.forecast.label_noise import SUSPECT, LabelNoise, fit_label_noise
from transfer_risk.methods.model import Model
from transfer_risk.outcomes.classes import softmax
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import MemberScore

_HARMFUL = 0.02  # the chance of being of use, below which a source of a table is left out
_LEARNERS: dict[str, type[Stack | HeadLearner]] = {"stack": Stack, "head": HeadLearner}


@dataclass(frozen=True)
class ClassFit(Fit):
    """`known` marks the classes that a source can predict without any label."""

    judgement: Judgement
    noise: LabelNoise
    known: np.ndarray
    shares: np.ndarray

    @property
    def knows_few_classes(self) -> bool:
        return not self.known.any()

    @property
    def recalls(self) -> np.ndarray:
        return class_recalls(self.trial, self.forecast.value, self.judgement.shares)

    @property
    def positive(self) -> str | None:
        """The class that was named, or else the rarer of two."""
        classes, named = self.task.classes, self.task.settings.plan.positive
        if named is not None:
            return classes[place_of_class(named, classes)]
        return classes[self.shares.argmin()] if len(classes) == 2 else None

    def marks(self) -> Marks:
        held, names = self.trial.held_out, np.array(self.task.classes, object)
        chances, labels = softmax(self.trial.answers[held]), names[self.trial.labels[held]]
        predicted = names[chances.argmax(1)]
        return Marks(labels, predicted, chances.max(1), 1.0 * (labels != predicted))

    def doubts(self, model: Model, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
        features = model.features_of(self.task.target, rows)
        seen, labels = model.head.logits(features) / self.noise.factor, self.task.labels[rows]
        logits = self.answers_for(rows, seen, self.judgement.blend)
        doubt = self.noise.doubt(logits, labels)
        logits[np.arange(len(rows)), labels] = -np.inf
        return doubt, [self.task.classes[label] for label in logits.argmax(1)]

    def gain_over(self, alone: Any) -> Gain | None:
        return self.judgement.gain_over(alone.judgement)


def can_stand_alone(task: Task) -> bool:
    return bool(task.counts.all())


def class_shares(materials: Materials) -> np.ndarray:
    """Return the target's shares: as given, or else from the pool, or else from the labels."""
    task = materials.task
    if task.shares is not None or task.share_origin == "counted":
        return task.counts / task.counts.sum() if task.shares is None else task.shares
    logits = class_means(materials, replace(task.plan(task.sources), method="stack")).fit.logits
    pool = logits[task.sample_labels < 0]
    counts = np.bincount(pool.argmax(1), minlength=len(task.classes)) + 1
    return counts / counts.sum()


def harmful_sources(materials: Materials, plan: Plan) -> list[Source]:
    """Return the sources that the labels speak against, unless a class depends on them.

    In a table, a source may teach what no class mean shows, so it takes more proof there.
    """
    task, means, is_table = materials.task, class_means(materials, plan), materials.is_table(plan)
    found = [
        source
        for source, trust in means.trusts.items()
        if source.data
        and (trust < _HARMFUL and means.present[source] if is_table else trust < TRUSTED)
    ]
    return (
        found if task.counts.all() or (task.counts.any() and len(found) < len(plan.sources)) else []
    )


def _shares(task: Task, found: Judgement, is_random: bool) -> np.ndarray:
    if task.share_origin == "counted":
        return task.counts / task.counts.sum()
    if task.share_origin == "given" or is_random:
        return found.shares
    # Probabilities lean towards the labels' even shares, so predictions are counted.
    pool = found.trial.answers[found.trial.labels < 0].argmax(1)
    counts = np.bincount(pool, minlength=len(task.classes)) + 1
    return counts / counts.sum()


def fit(materials: Materials, plan: Plan) -> tuple[Fit, Builder]:
    task = materials.task
    learner = _LEARNERS[plan.method](materials, plan)
    layout = materials.relations.layout(plan)
    is_random = materials.labels_are_random(plan)
    origin = ShareOrigin(is_random, task.shares is not None, not materials.is_table(plan))
    found = judge(learner, layout, origin)
    trial, shares = found.trial, _shares(task, found, is_random)
    forecast = replace(found.forecast, baseline=float(shares.max()))
    held = found.blend[trial.held_out], trial.labels[trial.held_out]
    noise = fit_label_noise(*held, materials.is_table(plan))
    if np.any(noise.doubt(*held) > SUSPECT):  # wrong labels make right predictions look wrong
        low, high = forecast.interval
        forecast = replace(forecast, interval=(low, min(1.0, high / (1 - noise.wrong_share))))
    members = dict(
        zip(learner.prior, map(MemberScore, found.weights.tolist(), found.scores), strict=True)
    )
    notes = learner.notes + [LATEST_NOTE] * found.on_latest_rows
    own = found, noise, learner.known, shares
    result = ClassFit(
        task, forecast, trial, learner.sources, learner.encoders, members, notes, *own
    )

    def build() -> Model:
        model = learner.model(found.weights)
        return replace(model, head=model.head.scaled(found.factor, found.bias))

    return result, build
