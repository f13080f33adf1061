"""The portfolio of plain learners, bound to a task and a plan."""

from dataclasses import replace
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.data.classes import positions
from transfer_risk.engine.learner import Fitted
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.task import Plan
from transfer_risk.methods.closed_form import ClosedForm, Fit
from transfer_risk.methods.kernel import Lens
from transfer_risk.methods.members import ForestMember, KernelMember, Lesson, Member, one_hot
from transfer_risk.methods.model import Model
from transfer_risk.methods.portfolio import Portfolio, average
from transfer_risk.methods.recipe import RECIPE
from transfer_risk.outcomes.classes import Classifier

CLASS_NAMES = "class names"
_LEAST_TRUST = 0.6  # the chance that some source is of use, for a task of two classes
_TRUSTED = 0.2  # the chance of being of use, below which a source's rows are left out
_MOST_LESSON_ROWS = 2000  # of all sources together, so that memory does not grow with them
_ENOUGH_LABELS = 20  # of each class, to move the members' weights by
_MOST_CLASSES = 125  # past which those rows are too few for each class
_ROWS_FOR_A_SAY = 5  # in a class, at which a learner from examples gets half of its weight


class ClosedFormLearner:
    """The portfolio's first member, which also weighs the sources and the encoders."""

    def __init__(self, materials: Materials, plan: Plan) -> None:
        self.task = task = materials.task
        self.plan = plan
        self._materials = materials
        self._labels = task.labels[task.sample.rows]
        voices = {s.name: [materials.summary(s, e) for e in plan.encoders] for s in plan.sources}
        if any(names := [materials.class_names(encoder) for encoder in plan.encoders]):
            voices[CLASS_NAMES] = names
        self._fit_with(list(voices.values()))
        if len(task.classes) == 2 and voices and task.counts.all() and self._doubted():
            # Swapped names fit the pool as well as right ones, so even a faint say could flip it.
            self._fit_with([[None] * len(plan.encoders)] * len(voices))
        fit = self._fit
        by_source = dict(zip(voices, fit.source_weights.tolist(), strict=True))
        by_encoder = dict(zip(plan.encoders, fit.encoder_weights.tolist(), strict=True))
        by_source |= {s.name: by_encoder[s.encoders[0]] for s in plan.sources if not s.classes}
        # A source that lacks most classes cannot stand in for a hidden label: only the labels
        # place its classes among the others.
        known = self._form.known & (self._form.known.mean() > 0.5)
        self.fitted = Fitted(
            fit.logits,
            fit.shares,
            fit.neighbours,
            by_source,
            {encoder.name: weight for encoder, weight in by_encoder.items()},
            known & (fit.source_weights.sum() > _TRUSTED),
            pool_counts=np.bincount(fit.logits[self._labels < 0].argmax(1), minlength=len(known)),
        )

    def _fit_with(self, voices: list[Any]) -> None:
        materials, encoders = self._materials, self.plan.encoders
        blocks = [materials.block(encoder, self.plan.transport) for encoder in encoders]
        sets = [source for source in self.plan.sources if source.data]
        skills = [[materials.skill(source, encoder) for encoder in encoders] for source in sets]
        usual = np.mean(skills or [[0.0] * len(encoders)], 0)
        self._form = ClosedForm(blocks, voices, self.task.classes, RECIPE, usual)
        self._fit = self._form.fit(self._labels, self.task.shares)

    def _doubted(self) -> bool:
        """Labels from the border cannot replace a source, so they must doubt it more."""
        rows = np.flatnonzero(self._labels >= 0)
        # Two labels may lie there by chance, but ten were chosen so.
        typical = (len(rows) * self._form.evidence.typicality(rows).min() + 2) / (len(rows) + 2)
        return bool(self._fit.source_weights.sum() < _LEAST_TRUST * typical**0.5)

    def logits_with(self, labels: np.ndarray) -> np.ndarray:
        return self._form.fit(labels, self.task.shares).logits

    def _classifier(self) -> Classifier:
        head = self._form.classifier(self._fit)
        units = self._materials.units(self.plan.encoders[0])
        if units is None:
            return head
        return replace(head, centre=head.centre * units, weight=head.weight / units)

    def model(self) -> tuple[Model, dict[str, Any]]:
        task, plan = self.task, self.plan
        for name, count, known in zip(task.classes, task.counts, self._form.known, strict=True):
            if not (count or known):
                raise InputError(
                    f"{task.target.name} has no label of the class {name!r}, and no source knows "
                    "it. Label an example of it, or add a source that has it."
                )
        head = self._classifier()
        rows = task.sample.rows[self._labels >= 0]
        own = head.probabilities(task.target.joined(plan.encoders, plan.transport, rows))
        losses = -np.log(own[np.arange(len(rows)), task.labels[rows]] + 1e-12)
        loss = float(losses.sum() / max(len(rows), 1))
        size = task.settings.resize.size
        model = Model(plan.encoders[0].backbone, head, size, {}, plan.transport, plan.encoders)
        return model, {"epochs": 0, "training_loss": loss, "converged": True}


class PortfolioLearner(ClosedFormLearner):
    """Adds the learners that see single examples. To add one, list it in `_members`."""

    def __init__(self, materials: Materials, plan: Plan) -> None:
        super().__init__(materials, plan)
        lessons = self._lessons()
        say = self._say_of_examples(lessons)
        self._others = self._members(lessons) if say else []
        self._weights = self._weights_for(say)
        if self._others and self.task.counts.min() >= _ENOUGH_LABELS:
            self._weights = self._best_weights(say)
        logits = average(self._opinions(self._labels, self._fit), self._weights)
        self.fitted = replace(self.fitted, logits=logits)
        kernel = self._others[0][0] if self._others else None
        if isinstance(kernel, KernelMember) and not self.task.counts.any():
            self.fitted = replace(self.fitted, rehearsal=kernel.rehearsed_accuracy())

    def _weights_for(self, say: float) -> np.ndarray:
        weights = np.array([1.0, *(say * weight for _, weight in self._others)])
        return weights / weights.sum()

    def _best_weights(self, say: float) -> np.ndarray:
        """Return the mix that best predicts a third of the labels while they are hidden."""
        hidden = np.flatnonzero(self._labels >= 0)[::3]
        labels = self._labels.copy()
        labels[hidden] = -1
        opinions = self._opinions(labels, self._form.fit(labels, self.task.shares))
        truths = one_hot(self._labels[hidden], len(self.task.classes))

        def loss(step: int) -> float:
            """Each step from the usual weights must save a quarter of a mistake."""
            chances = np.exp(average(opinions, self._weights_for(say * 3.0**step))[hidden])
            return float(np.sum((chances - truths) ** 2)) / 2 + abs(step) / 4

        return self._weights_for(say * 3.0 ** min(range(-2, 3), key=loss))

    def _lessons(self) -> list[Lesson]:
        pairs = zip(self.plan.sources, self._fit.trusts.tolist(), strict=False)
        trusted = [(source, trust) for source, trust in pairs if source.data and trust > _TRUSTED]
        lessons = []
        for source, trust in trusted:
            assert source.data is not None
            rows = self._materials.rows_of(source, _MOST_LESSON_ROWS // len(trusted))
            labels = positions(source.classes, self.task.classes)[source.data.labels[rows]]
            lessons.append(Lesson(source.data.joined(self.plan.encoders, rows=rows), labels, trust))
        return lessons

    def _say_of_examples(self, lessons: list[Lesson]) -> float:
        """Return the other members' weight. They cannot hear a model, or the classes' names."""
        if len(self.task.classes) > _MOST_CLASSES:
            return 0.0
        counts = np.bincount(self._labels[self._labels >= 0], minlength=len(self.task.classes))
        for lesson in lessons:
            counts = counts + np.bincount(lesson.labels, minlength=len(counts))
        has_data = [bool(source.data) for source in self.plan.sources]
        unheard = (
            self._fit.source_weights.sum() - self._fit.source_weights[: len(has_data)] @ has_data
        )
        usual = np.quantile(counts, 0.25) * counts.all()
        return float(usual / (usual + _ROWS_FOR_A_SAY) * (1 - unheard))

    def _members(self, lessons: list[Lesson]) -> list[tuple[Member, float]]:
        task, plan, labels = self.task, self.plan, self._labels
        sample = task.target.joined(plan.encoders, plan.transport, task.sample.rows)
        gains = self._materials.gains(plan, self._fit.encoder_weights)
        lens = Lens(sample[0], gains, self._materials.has_directions(plan))
        kernel = KernelMember(sample, labels, lessons, self._fit, lens, task.classes)
        if not self._materials.is_table(plan):
            return [(kernel, 1)]
        # Columns have thresholds and interactions that only trees see, so those get the most.
        return [(kernel, 1), (ForestMember(sample, labels, lessons, task.shares, task.classes), 6)]

    def _opinions(self, labels: np.ndarray, guide: Fit) -> list[np.ndarray]:
        return [guide.logits, *(member.logits(labels, guide) for member, _ in self._others)]

    def logits_with(self, labels: np.ndarray) -> np.ndarray:
        guide = self._form.fit(labels, self.task.shares)
        return average(self._opinions(labels, guide), self._weights)

    def _classifier(self) -> Classifier:
        others = (member.classifier(self._labels, self._fit) for member, _ in self._others)
        return Portfolio(self.task.classes, (super()._classifier(), *others), self._weights)
