"""Fit a plan and judge it, whatever is predicted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.data.classes import positions
from transfer_risk.engine.lesson import Lesson
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.rare_classes import rare_classes, stray_classes
from transfer_risk.engine.sources import Source
from transfer_risk.engine.stack import Stack
from transfer_risk.engine.task import Plan, Task
from transfer_risk.forecast.accuracy import ClassJudgement, judge_classes
from transfer_risk.forecast.errors import judge_numbers
from transfer_risk.forecast.evidence import Census
from transfer_risk.forecast.judgement import Doubted, Gain, Judgement, Verdict
from transfer_risk.forecast.reliability import decided
from transfer_risk.methods.corrected_sources import LEAST_LABELS
from transfer_risk.methods.model import Model
from transfer_risk.outcomes.decision import LIKELIEST, Decision
from transfer_risk.outcomes.results import Forecast, MemberScore

_LEAST_WEIGHT = 0.2  # of all sources together, for a gain to be theirs

Builder = Callable[[], Model]  # it holds the learners, which are large


@dataclass(frozen=True)
class Fit:
    """A plan's judgement, its weights by name, and the sources that the labels speak against.

    `known` marks the classes that a source can predict without any label.
    """

    task: Task
    judgement: Judgement
    sources: dict[str, float]
    encoders: dict[str, float]
    members: dict[str, MemberScore]
    harmful: list[Source]
    known: np.ndarray
    notes: list[str]

    @property
    def forecast(self) -> Forecast:
        return self.judgement.forecast

    @property
    def held_out_rows(self) -> np.ndarray:
        return self.judgement.trial.held_out_rows

    @cached_property
    def decision(self) -> Decision:
        if not isinstance(self.judgement, ClassJudgement):
            return LIKELIEST
        classes, plan = self.task.classes, self.task.settings.plan
        named = Decision.of(classes, plan.costs, plan.positive)
        return decided(named, classes, self.judgement.reliability)

    @cached_property
    def promise(self) -> Forecast:
        """The forecast under the `decision`. Plans are compared by the one without it."""
        if not isinstance(self.judgement, ClassJudgement):
            return self.forecast
        return self.judgement.promise(self.decision)

    @property
    def positive(self) -> str | None:
        """The class that was named or is the dearest, or else the rarer of two."""
        classes = self.task.classes
        if self.decision.focus is not None or not isinstance(self.judgement, ClassJudgement):
            return self.decision.focus
        return classes[self.judgement.shares.argmin()] if len(classes) == 2 else None

    def doubts(self, model: Model, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Return the chance that each of these labels is wrong, and the likeliest other."""
        digests = self.task.target.digests
        places = {row: place for place, row in enumerate(self.held_out_rows.tolist())}
        copies = {digests[row]: place for row, place in places.items()}
        held = np.array([places.get(row, copies.get(digests[row], -1)) for row in rows.tolist()])
        features = model.features_of(self.task.target, rows)
        doubted = Doubted(held, self.task.targets[rows], features, model.head.logits(features))
        return self.judgement.doubts(doubted)

    def gain_over(self, other: "Fit") -> Gain | None:
        return self.judgement.gain_over(other.judgement)

    def verdict(self, alone: "Fit | None") -> Verdict | None:
        """Say whether this beats the target alone. With no labels there is nothing to beat."""
        if alone is None:
            return None
        weight = sum(self.sources.values())
        if self.sources and weight < _LEAST_WEIGHT:
            return "no_gain"
        gain = self.gain_over(alone)
        if gain is None or (gain.value <= 0 < gain.interval[1] and 2 * weight > 1):
            return "unsure"  # the fit leans on the sources, and a few labels cannot overrule that
        return gain.verdict


def can_stand_alone(task: Task) -> bool:
    """Whether the target has the labels for a model of its own."""
    if task.target.outcome.names(task.classes):
        return bool(task.counts.all())
    return len(task.labelled) >= LEAST_LABELS


def _notes(lesson: Lesson) -> Iterator[str]:
    """Say which learners saw only a sample of the rows."""
    sources, most = lesson.plan.sources, lesson.most_pooled
    if lesson.plan.method == "stack" and len(lesson.target) > np.sum(lesson.shown_labels >= 0):
        yield (
            f"The forecast and the kernels use a sample of the {len(lesson.target):,} labels, and "
            "the pooled learners all of them, or all but the held-out few."
        )
    if large := [source.name for source in sources if len(source.data or ()) > most]:
        yield f"The pooled learners take {most:,} rows each of {', '.join(large)}."
    if parts := [source for source in sources if source.thinned_from]:
        used = sum(len(source.data or ()) for source in parts)
        whole = sum(len(source.whole.data or ()) for source in parts)
        yield (
            f"The model learns from {used:,} of the {whole:,} images of "
            f"{', '.join(source.name for source in parts)}, since more add little. --effort "
            "thorough uses them all."
        )


def _judge(stack: Stack) -> Judgement:
    lesson, task, guide = stack.lesson, stack.lesson.task, stack.lesson.guide
    if not lesson.classes:
        if not (guide.experts or can_stand_alone(task)):
            raise InputError(f"With no source, it takes {LEAST_LABELS} labels. Label some more.")
        sample = task.features(lesson.plan, task.sample)
        members = stack.candidates()
        # An embedding has too many features for a few residuals to say which bring noise.
        columns = task.features(lesson.plan, members.trial.held_out_rows)
        columns = columns[:, : columns.shape[1] * lesson.is_table]
        return judge_numbers(members, guide.experts, sample, lesson.target.targets, columns)
    census = Census(
        lesson.classes,
        lesson.counts,
        guide.shares,
        has_pool=bool(len(task.pool)),
        is_alone=not guide.known.any(),
        are_random=lesson.labels_are_random,
        are_given=lesson.given_shares is not None,
        has_clusters=not lesson.is_table,
        typicality=guide.typicality,
        rare=rare_classes(task),
        stray=stray_classes(task),
    )
    return judge_classes(stack.candidates(), census)


def _require_every_class(lesson: Lesson) -> None:
    """A source that teaches nothing still shows that its class exists, which then stays rare."""
    theirs = [name for source in lesson.plan.sources for name in source.classes]
    exists = (positions(lesson.task.classes, theirs) >= 0) & lesson.counts.any()
    taught = lesson.guide.taught | exists
    for name, count, is_taught in zip(lesson.classes, lesson.counts, taught, strict=False):
        if not (count or is_taught):
            raise InputError(
                f"{lesson.task.target.name} has no label of the class {name!r}, and no source "
                "knows it. Label an example of it, or add a source that has it."
            )


def fit_plan(materials: Materials, plan: Plan) -> tuple[Fit, Builder]:
    stack = Stack(materials, plan)
    judgement, guide = _judge(stack), stack.lesson.guide
    scores = map(MemberScore, judgement.weights.tolist(), judgement.scores)
    fit = Fit(
        materials.task,
        judgement,
        {source.name: 0.0 for source in plan.sources} | guide.sources,
        guide.encoders,
        {member.name: score for member, score in zip(stack.prior, scores, strict=True)},
        [source for source in plan.sources if source not in guide.trusts],
        guide.known,
        list(_notes(stack.lesson)),
    )

    def build() -> Model:
        _require_every_class(stack.lesson)
        return stack.model(judgement)

    return fit, build
