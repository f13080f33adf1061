"""The stack's learners of classes, bound to a task and a plan."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.data.classes import positions
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan
from transfer_risk.forecast.class_shares import class_weights
from transfer_risk.forecast.trial import MOST_LABELLED
from transfer_risk.methods.class_means import MeansFit, MeansLearner
from transfer_risk.methods.kernel import Scaler
from transfer_risk.methods.kernel_member import KernelMember, SourceRows
from transfer_risk.methods.model import Model
from transfer_risk.methods.pooled import MOST_BOOSTED_CLASSES, Pool, boosting, logistic
from transfer_risk.methods.predictors import Mixture
from transfer_risk.outcomes.classes import Classifier

CLASS_NAMES = "class names"
# Each member's weight before any label is seen.
PRIOR = {"class means": 0.3, "kernel": 0.4, "pooled linear": 0.15, "evened linear": 0.15}
TABLE_PRIOR = dict(zip([*PRIOR, "boosting"], (0.1, 0.1, 0.25, 0.2, 0.35), strict=True))
_PENALTIES = {False: (0.3, 0.3), True: (1.0, 10.0)}  # pooled and evened, by whether it is a table
_LEAST_TRUST = 0.6  # the chance that some source is of use, for a task of two classes
TRUSTED = 0.2  # the chance of being of use, below which a source's rows are left out
_MOST_KERNEL_ROWS = 2000  # of all sources together, so that memory does not grow with them
_MOST_CLASSES = 125  # past which those rows are too few for each class
_NEGLIGIBLE = 0.003  # the labels' share of the pooled rows
_HALF_WEIGHT_ROWS = 5  # in a class, at which a learner from examples gets half of its weight


class ClassMeans:
    """The first member, which also weighs the sources and the encoders."""

    def __init__(self, materials: Materials, plan: Plan) -> None:
        task, self._materials, self._plan = materials.task, materials, plan
        self._labels = task.sample_labels
        views = {s.name: [materials.summary(s, e) for e in plan.encoders] for s in plan.sources}
        if any(names := [materials.class_names(encoder) for encoder in plan.encoders]):
            views[CLASS_NAMES] = names
        self._fit_with(list(views.values()))
        self.trusts = dict(zip(plan.sources, self.fit.trusts.tolist(), strict=False))
        self.present = dict(zip(plan.sources, self.form.evidence.present.tolist(), strict=False))
        if len(task.classes) == 2 and views and task.counts.all() and self._may_be_swapped():
            # Swapped names fit the pool as well as right ones, so a faint weight could flip it.
            self._fit_with([[None] * len(plan.encoders)] * len(views))
        by_encoder = dict(zip(plan.encoders, self.fit.encoder_weights.tolist(), strict=True))
        self.encoders = {encoder.name: weight for encoder, weight in by_encoder.items()}
        self.sources = dict(zip(views, self.fit.source_weights.tolist(), strict=True))
        self.sources |= {s.name: by_encoder[s.encoders[0]] for s in plan.sources if not s.classes}
        # A source that lacks most classes cannot stand in for a hidden label: only the labels
        # place its classes among the others.
        self.known = self.form.known & (self.form.known.mean() > 0.5)
        self.known &= self.fit.source_weights.sum() > TRUSTED

    def _fit_with(self, views: list[Any]) -> None:
        materials, encoders, task = self._materials, self._plan.encoders, self._materials.task
        geometries = [materials.geometry(encoder, self._plan.transport) for encoder in encoders]
        sets = [source for source in self._plan.sources if source.data]
        skills = [[materials.skill(source, encoder) for encoder in encoders] for source in sets]
        usual = np.mean(skills or [[0.0] * len(encoders)], 0)
        counted = task.counts * materials.labels_are_random(self._plan)
        self.form = MeansLearner(geometries, views, task.classes, usual, counted)
        self.fit = self.form.fit(self._labels, task.shares)

    def _may_be_swapped(self) -> bool:
        """Labels from the border cannot replace a source, so they must doubt it more."""
        rows = np.flatnonzero(self._labels >= 0)
        # Two labels may lie there by chance, but ten were chosen so.
        typical = (len(rows) * self.form.evidence.typicality(rows).min() + 2) / (len(rows) + 2)
        return bool(self.fit.source_weights.sum() < _LEAST_TRUST * typical**0.5)

    @property
    def typicality(self) -> float:
        """It is 1, or less where the sources see the labels under half as clearly as the pool."""
        rows, evidence = np.flatnonzero(self._labels >= 0), self.form.evidence
        if not (len(rows) and evidence.present.any()):
            return 1.0
        return min(1.0, 2 * float(evidence.typicality(rows)[evidence.present].max()))

    def classifier(self) -> Classifier:
        head = self.form.classifier(self.fit)
        units = self._materials.units(self._plan.encoders[0])
        if units is None:
            return head
        return replace(head, centre=head.centre * units, weight=head.weight / units)


def class_means(materials: Materials, plan: Plan) -> ClassMeans:
    """The latest is kept, since the sources are judged on it before the plan is fitted."""
    if plan not in materials.latest:
        materials.latest = {plan: ClassMeans(materials, plan)}
    return materials.latest[plan]


class Stack:
    """Every member, fitted to any part of the labels. `prior` lists them in order."""

    def __init__(self, materials: Materials, plan: Plan) -> None:
        self._task = task = materials.task
        self._materials, self._plan = materials, plan
        self._labels = task.sample_labels
        self.means = means = class_means(materials, plan)
        self.sources, self.encoders, self.known = means.sources, means.encoders, means.known
        self.shares, self.typicality = means.fit.shares, means.typicality
        self._sample = task.features(plan, task.sample)
        is_table = materials.is_table(plan)
        # `means.trusts` would be those from before it gave up sources whose names may be swapped.
        trusts = dict(zip(plan.sources, means.fit.trusts.tolist(), strict=False))
        trusted = {s: trust for s, trust in trusts.items() if s.data and trust > TRUSTED}
        # In a table, a source may teach what no class mean shows.
        pooled = [
            source for source in plan.sources if source.data and (is_table or source in trusted)
        ]
        self._pool = materials.pool(plan, pooled, means.fit.encoder_weights)
        self.prior = self._prior(TABLE_PRIOR if is_table else PRIOR)
        if len(self.prior) > 1:
            parts = [
                self._source_rows(source, trust, len(trusted)) for source, trust in trusted.items()
            ]
            gains = materials.gains(plan, means.fit.encoder_weights)
            scaler = Scaler(self._sample[0], gains, materials.has_directions(plan))
            self._kernel = KernelMember(
                self._sample, self._labels, parts, means.fit, scaler, task.classes, self.typicality
            )
        self.notes = materials.left_out(plan, MOST_LABELLED)
        self._is_random = materials.labels_are_random(plan)
        self._class_weights = class_weights(task.counts) ** (not self._is_random)
        self._pooled = self._fit_pooled(self._labels)
        self.answers = self._answers(self._labels, means.fit, self._pooled)

    def _source_rows(self, source: Source, trust: float, sources: int) -> SourceRows:
        assert source.data is not None
        rows = self._materials.rows_of(source, _MOST_KERNEL_ROWS // sources)
        labels = positions(source.classes, self._task.classes)[source.data.labels[rows]]
        return SourceRows(source.data.joined(self._plan.encoders, rows=rows), labels, trust)

    def _prior(self, usual: dict[str, float]) -> dict[str, float]:
        """The other members need examples of every class, and cannot use a model or a name."""
        counts = np.bincount(self._pool.targets, minlength=len(self._task.classes))
        weights = self.means.fit.source_weights
        has_data = [bool(s.data) for s in self._plan.sources]
        with_rows = 1 - weights.sum() + weights[: len(has_data)] @ has_data
        rows = np.quantile(counts, 0.25) * counts.all() * (len(counts) <= _MOST_CLASSES)
        part = float(rows / (rows + _HALF_WEIGHT_ROWS) * with_rows)
        prior = {name: weight * part for name, weight in usual.items() if part > 0.01}
        if len(counts) > MOST_BOOSTED_CLASSES:
            prior.pop("boosting", None)
        return prior | {"class means": usual["class means"]}

    def _fit_pooled(self, labels: np.ndarray) -> list[Any]:
        pool, task = self._pool, self._task
        if len(self.prior) == 1:
            return []
        kept, ours = np.ones(len(pool.targets)), pool.domains == 0
        kept[ours] = self._materials.relations.still_labelled(labels)[task.labelled]
        kept[ours] *= self._class_weights[pool.targets[ours]]
        # Labels from a border would tilt a model that leans on them as on all the sources.
        weights = [pool.row_weights(kept, evening) for evening in (0, self.typicality, 0)]
        pools = pool, self._evened_pool
        models: list[Any] = list(map(logistic, pools, weights, _PENALTIES[pool.is_table]))
        if "boosting" in self.prior:
            models.append(self._boosting(kept) or copy(models[0]))
        # Labels that were not drawn at random teach the wrong shares. Clusters show the right ones.
        is_moved = task.shares is not None or not (self._is_random or pool.is_table)
        for model, own in zip(models, weights, strict=False) if is_moved else ():
            learnt = np.bincount(pool.targets, own, len(task.classes)) + 1
            model.bias = model.bias + np.log((self.shares + 1e-6) / learnt)
        return models

    @cached_property
    def _evened_pool(self) -> Pool:
        """Among embeddings, a level of the target's own would learn the few labels' shares."""
        return self._pool if self._pool.is_table else self._pool.without_levels()

    @cached_property
    def _boosted_sources(self) -> Classifier:
        return boosting(self._pool, 1.0 * (self._pool.domains > 0))

    def _boosting(self, kept: np.ndarray) -> Classifier | None:
        """A few labels among very many rows move no tree, so one fit serves every fold."""
        if np.mean(self._pool.domains == 0) < _NEGLIGIBLE:
            return copy(self._boosted_sources)
        return boosting(self._pool, kept) if np.ptp(self._pool.targets[kept > 0]) else None

    def _answers(self, labels: np.ndarray, guide: MeansFit, pooled: list[Any]) -> np.ndarray:
        logits = [guide.logits]
        if pooled:
            logits += [
                self._kernel.logits(labels, guide),
                *(m.logits(self._sample) for m in pooled),
            ]
        return np.stack(logits, 1)

    def answers_with(self, labels: np.ndarray) -> np.ndarray:
        """Return the sample's logits, shaped (rows, members, classes), from these labels alone."""
        guide = self.means.form.fit(labels, self._task.shares)
        return self._answers(labels, guide, self._fit_pooled(labels))

    def classifiers(self) -> list[Classifier]:
        if not self._pooled:
            return [self.means.classifier()]
        kernel = self._kernel.classifier(self._labels, self.means.fit)
        return [self.means.classifier(), kernel, *self._pooled]

    def model(self, weights: np.ndarray) -> Model:
        task = self._task
        for name, count, known in zip(
            task.classes, task.counts, self.means.form.known, strict=True
        ):
            if not (count or known):
                raise InputError(
                    f"{task.target.name} has no label of the class {name!r}, and no source knows "
                    "it. Label an example of it, or add a source that has it."
                )
        # The first member stays, since it stands for the model where that serves as a source.
        kept = [0, *(1 + np.flatnonzero(weights[1:]))]
        members = self.classifiers()
        head = Mixture(task.classes, tuple(members[place] for place in kept), weights[kept])
        return task.model(self._plan, head)
