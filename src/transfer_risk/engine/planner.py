"""Choose a task's best plan, forecast any plan, and fit one. Every command and stage asks here."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from transfer_risk.core.settings import Method
from transfer_risk.engine.finishing import finish
from transfer_risk.engine.heads import HeadLearner
from transfer_risk.engine.judging import Forecast, forecast
from transfer_risk.engine.learner import Learner
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.portfolio import ClosedFormLearner, PortfolioLearner
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, Task
from transfer_risk.engine.thorough import tuned_encoder
from transfer_risk.methods.model import Model
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport

log = logging.getLogger(__name__)

_LEAST_WEIGHT = 0.02  # of a source that is worth tuning on
_LEAST_IMAGES, _GOOD_ENOUGH = 300, 0.97  # for tuning to pay
_CLEAR_LOSS = 0.03  # in the forecast, for the sources to be left out
_LEAST_GAIN = 0.01  # in the forecast, for a tuned encoder to stay in the plan


LEARNERS: dict[Method, Callable[[Materials, Plan], Learner]] = {
    "closed_form": PortfolioLearner,
    "head": lambda materials, plan: HeadLearner(materials.task, plan),
}


class Planner:
    def __init__(self, task: Task) -> None:
        task.require_labels()
        self.task = task
        self.materials = Materials(task)
        self._learner: tuple[Plan, Learner] | None = None
        self._forecasts: dict[Plan, Forecast] = {}
        self._models: dict[Plan, Model] = {}

    @cached_property
    def shares(self) -> np.ndarray:
        """The target's class shares: as given, or else from the pool, or else from the labels."""
        task = self.task
        if task.shares is not None or task.share_origin == "counted":
            return task.counts / task.counts.sum() if task.shares is None else task.shares
        plan = replace(task.plan(task.sources), method="closed_form")
        fitted = (self._forecasts.get(plan) or ClosedFormLearner(self.materials, plan)).fitted
        assert fitted.pool_counts is not None
        counts = fitted.pool_counts + 1
        return counts / counts.sum()

    def learner(self, plan: Plan) -> Learner:
        if self._learner is None or self._learner[0] != plan:  # one at a time, since they are large
            self._learner = plan, LEARNERS[plan.method](self.materials, plan)
        return self._learner[1]

    def forecast(self, plan: Plan) -> Forecast:
        if plan not in self._forecasts:
            task, fresh = self.task, np.ones(len(self.task.sample.rows), bool)
            learner = self.learner(plan)
            for source in plan.sources:
                fresh &= task.overlaps.of(source).fresh
                if plan.method == "head":
                    fresh &= ~task.overlaps.of(source).copied
            labels, groups = task.labels[task.sample.rows], task.overlaps.groups(plan.encoders)
            self._forecasts[plan] = forecast(
                learner, labels, groups, fresh, task.shares is not None
            )
        return self._forecasts[plan]

    def transport(self, sources: Sequence[Source]) -> ImageTransport:
        """Choosing another input transport takes the paper's risks, which a subclass adds."""
        return IDENTITY

    def quick(self, sources: Sequence[Source]) -> Plan:
        """Return the plan for these sources on frozen encoders. A head can start from only one."""
        if self.task.settings.method == "head" and len(sources) > 1:
            plans = [self.quick([source]) for source in sources]
            return max(plans, key=lambda plan: self.forecast(plan).accuracy)
        return self.task.plan(sources, self.transport(sources))

    def _does_harm(self, plan: Plan) -> bool:
        """Whether held-out labels show the target alone to be clearly better."""
        if plan.method == "head" or not plan.sources or self.alone is None:
            return False
        expected = self.forecast(plan)
        checked = expected.is_checked and self.alone.is_checked
        return checked and expected.accuracy < self.alone.accuracy - _CLEAR_LOSS

    @cached_property
    def best(self) -> Plan:
        """What `train` builds."""
        task, plan = self.task, self.quick(self.task.sources)
        if self._does_harm(plan):
            return task.plan(())
        if task.settings.plan.effort != "thorough":
            return plan
        weights = self.learner(plan).fitted.source_weights
        useful = [s for s in plan.sources if s.data and weights[s.name] > _LEAST_WEIGHT]
        if plan.method == "head" or not task.target.modality.has_pixels or not useful:
            log.warning(
                "The thorough effort needs the portfolio and a useful source of images, so "
                "nothing is tuned."
            )
            return plan
        tuned = replace(plan, encoders=(*plan.encoders, tuned_encoder(task, useful)))
        before, after = self.forecast(plan).accuracy, self.forecast(tuned).accuracy
        if after < before + _LEAST_GAIN:
            log.warning(
                f"The tuned encoder is left out, because the forecast is {after:.1%} with it and "
                f"{before:.1%} without it."
            )
            return plan
        return tuned

    @cached_property
    def alone(self) -> Forecast | None:
        """The forecast for the target alone, if every class has a label."""
        return self.forecast(self.task.plan(())) if self.task.counts.all() else None

    def loss_without(self, source: Source) -> float | None:
        """Return the accuracy that the quick plan would lose without this source."""
        rest = [one for one in self.task.sources if one is not source]
        if not (any(one.classes for one in rest) or self.task.counts.all()):
            return None
        whole, without = (self.forecast(self.quick(some)) for some in (self.task.sources, rest))
        return whole.accuracy - without.accuracy

    def thorough_may_pay(self) -> bool | None:
        """Tuning pays where errors remain, the general encoder sees little and sources abound."""
        task, plan = self.task, self.best
        tunable = task.target.modality.has_pixels and plan.method == "closed_form"
        if not tunable or task.settings.plan.effort == "thorough":
            return None
        expected = self.forecast(plan)
        weights = expected.fitted.source_weights
        useful = [source.whole for source in plan.sources if weights[source.name] > _LEAST_WEIGHT]
        images = sum(len(source.data) for source in useful if source.data)
        general, *others = expected.fitted.encoder_weights.values()
        sees_little = task.settings.has_own_encoders or general < np.mean(others)
        pays = images >= _LEAST_IMAGES and expected.accuracy < _GOOD_ENOUGH and sees_little
        return bool(pays) if images else None

    def encoder_weights(self, plan: Plan) -> dict[str, float]:
        return self.forecast(plan).fitted.encoder_weights

    def train(self, plan: Plan) -> Model:
        """Fit the plan, and scale its probabilities to agree with its forecast."""
        if plan not in self._models:
            expected = self.forecast(plan)
            model, facts = self.learner(plan).model()
            model = replace(model, head=model.head.scaled(expected.estimate.factor))
            facts["expected_accuracy"] = expected.accuracy
            facts["interval"] = list(expected.estimate.interval)
            weights = expected.fitted.source_weights, expected.fitted.encoder_weights
            self._models = {plan: finish(self.materials, plan, model, *weights, facts)}
        return self._models[plan]
