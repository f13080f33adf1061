"""Choose a task's best plan, forecast any plan, and fit one. Every command and stage asks here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from transfer_risk.core.cache import memoised
from transfer_risk.data.classes import NONE_OF_THESE
from transfer_risk.data.profile import Profile
from transfer_risk.engine.columns import columns_that_matter, places_of
from transfer_risk.engine.fit import Builder, Fit, can_stand_alone, fit_plan
from transfer_risk.engine.footprint import with_footprint
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.members import network
from transfer_risk.engine.profiling import profile_of
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, Task
from transfer_risk.engine.thinning import thinned
from transfer_risk.forecast.accuracy import ClassJudgement
from transfer_risk.forecast.splitter import WHOLE
from transfer_risk.methods.kernel import Scaler
from transfer_risk.methods.model import Model
from transfer_risk.methods.reference import MOST_SOURCE_ROWS, Reference, Rows, build_reference
from transfer_risk.methods.stack import LEAST_WEIGHT
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport

_REMEMBERED = ("path", "text", "label")
_GOOD_ENOUGH = 0.95  # a forecast that leaves tuning too little to gain
_SEES_ENOUGH = 0.75  # the general encoder's weight, where it sees what tells the classes apart
_CLEAR_LOSS = 0.03  # in the forecast, against the target alone


def _reference(
    materials: Materials, plan: Plan, model: Model, fit: Fit, profile: Profile | None
) -> Reference:
    """Return the sample by which the model knows familiar examples."""
    task = materials.task
    units = materials.relations.links(plan.encoders)[task.target].units
    sample, strangers = task.features(plan, task.sample), task.target.rows_labelled(NONE_OF_THESE)
    gains = materials.gains(plan, [fit.encoders[encoder.name] for encoder in plan.encoders])
    if profile is not None:
        gains = gains * ~profile.moving
    scaler = Scaler(sample.mean(0), gains.astype(np.float32), materials.has_directions(plan))
    useful = [one for one in plan.sources if one.data and fit.sources[one.name] > LEAST_WEIGHT]
    parts = [materials.shared(materials.part(one, plan.encoders, WHOLE)) for one in useful]
    parts = [part.some(MOST_SOURCE_ROWS // len(parts)) for part in parts]

    def predict(places: np.ndarray) -> np.ndarray:
        rows = task.sample[places]
        features = task.features(plan, rows)
        learnt = model.encoders[len(plan.encoders) :]
        if learnt:
            features = np.c_[features, task.target.take(rows).joined(learnt, plan.transport)]
        return model.outcome.outputs(model.head, profile.steady(features) if profile else features)

    return build_reference(
        scaler,
        Rows(sample, units[task.sample]),
        task.sample_labels,
        [Rows(part.data.joined(plan.encoders, rows=part.rows), part.units) for part in parts],
        Rows(task.features(plan, strangers), units[strangers]),
        predict,
    )


def _rounded(weights: dict[str, float]) -> dict[str, float]:
    return {name: round(weight, 4) for name, weight in weights.items()}


def _finished(materials: Materials, plan: Plan, model: Model, fit: Fit) -> Model:
    """Give a fitted model its provenance and its forecast."""
    task = materials.task
    # The first stage of tuning has seen even the sources that the labels speak against.
    seen = [source for source in plan.sources if plan.tunes or source not in fit.harmful]
    provenance = {
        "source": ", ".join(source.name for source in seen) or None,
        "target": task.target.name,
        "domain_column": task.settings.columns.domain,
        "target_domain": task.settings.columns.target_domain,
        "seed": task.seed,
        "labelled_images": int(task.counts.sum()),
        "skipped": task.skipped,
        "depth": task.settings.transfer.depth,
        "input_transport": plan.transport.name,
        "method": plan.method,
        "positive": task.settings.plan.positive,
        "sources": _rounded({source.name: 0.0 for source in task.sources} | fit.sources),
        "members": _rounded({name: member.weight for name, member in fit.members.items()}),
        "expected_accuracy": fit.promise.accuracy,
        **({} if fit.promise.error is None else {"expected_error": fit.promise.error}),
        "interval": list(fit.promise.interval),
        "question": fit.promise.question,
        "baseline": fit.promise.baseline,
        "encoders": _rounded(fit.encoders),
        "columns": _rounded(columns_that_matter(model, task.target, task.sample)),
        **model.provenance,
    }
    # Tuning gives other features than those that the sample has.
    frozen = task.settings.transfer.depth == "head"
    judged, places = fit.judgement, places_of(model)
    profile = profile_of(materials, plan, places) if places else None
    return replace(
        with_footprint(model, task.target, seen),
        provenance=provenance,
        forecast=fit.promise,
        white_level=task.target.white_level,
        schema=task.target.schema,
        columns={role: title for role in _REMEMBERED if (title := task.target.title_of(role))},
        reference=_reference(materials, plan, model, fit, profile) if frozen else None,
        decision=fit.decision,
        reliability=judged.reliability.array() if isinstance(judged, ClassJudgement) else None,
        profile=profile,
    )


class Planner:
    """`transport_for` chooses the input transport for some sources, from the paper's risks.

    Unless it `may_tune`, its plans have only frozen encoders, which answer within seconds.
    """

    def __init__(
        self,
        task: Task,
        transport_for: Callable[[Sequence[Source]], ImageTransport] = lambda _: IDENTITY,
        may_tune: bool = True,
    ) -> None:
        task.require_labels()
        self.task = thinned(task)
        self.materials = Materials(self.task)
        self._transport_for = transport_for
        self._may_tune = may_tune
        self._fits: dict[Plan, Fit] = {}
        self._builders: dict[Plan, Builder] = {}

    def _fit_anew(self, plan: Plan) -> None:
        self._builders.clear()  # one at a time, since they are large
        self._fits[plan], self._builders[plan] = fit_plan(self.materials, plan)

    def fit(self, plan: Plan) -> Fit:
        if plan not in self._fits:
            self._fit_anew(plan)
        return self._fits[plan]

    @memoised
    def train(self, plan: Plan) -> Model:
        if plan not in self._builders:
            self._fit_anew(plan)
        return _finished(self.materials, plan, self._builders[plan](), self._fits[plan])

    def frozen(self, sources: Sequence[Source]) -> Plan:
        """Return the plan for these sources on frozen encoders. A head can start from only one."""
        if self.task.settings.plan.method == "head" and len(sources) > 1:
            plans = [self.frozen([source]) for source in sources]
            return min(plans, key=lambda plan: self.fit(plan).forecast.loss)
        return self.task.plan(sources, self._transport_for(sources))

    @property
    def harmful(self) -> list[Source]:
        """The sources that the labels speak against, which the best plan's model does without."""
        return self.fit(self.best).harmful if self.best.sources else list(self.task.sources)

    @cached_property
    def frozen_best(self) -> Plan:
        """A few labels cannot show that a source of only a few classes is wrong, but folds can."""
        plan = self.frozen(self.task.sources)
        fit = self.fit(plan)
        if plan.method == "head" or not plan.sources or fit.known.any() or not self.frozen_alone:
            return plan
        ours, alone = fit.forecast.accuracy, self.frozen_alone.forecast
        is_worse = ours is not None and alone.is_checked and ours < alone.value - _CLEAR_LOSS
        return self.frozen(()) if is_worse else plan

    def _tuning_may_pay(self) -> bool:
        """It may where errors remain and the general encoder, which comes first, sees little."""
        task, plan, fit = self.task, self.frozen_best, self.fit(self.frozen_best)
        settings = task.settings.plan
        if not (self._may_tune and task.target.modality.has_pixels and plan.method == "stack"):
            return False
        can_tune = bool(task.counts.any()) and any(one.backbone.sha256 for one in plan.encoders)
        if settings.effort == "thorough":
            if not can_tune:
                task.workspace.warn("Nothing is tuned, since that takes labels and a network.")
            return can_tune
        if settings.effort == "quick" or settings.encoders or not fit.forecast.is_checked:
            return False
        general, *_ = fit.encoders.values()
        has_errors = (fit.forecast.accuracy or 1) < _GOOD_ENOUGH
        return can_tune and has_errors and general < _SEES_ENOUGH

    @cached_property
    def best(self) -> Plan:
        """What `train` builds."""
        return replace(self.frozen_best, tunes=self._tuning_may_pay())

    @cached_property
    def frozen_alone(self) -> Fit | None:
        """The fit of the target alone on frozen encoders, if it has the labels for one."""
        return self.fit(self.frozen(())) if can_stand_alone(self.task) else None

    @property
    def plan_alone(self) -> Plan:
        """The target alone tunes where the best plan does, so that a gain is the sources' own."""
        return replace(self.frozen(()), tunes=self.best.tunes)

    @cached_property
    def alone(self) -> Fit | None:
        return self.fit(self.plan_alone) if can_stand_alone(self.task) else None

    def thorough_may_pay(self) -> bool | None:
        """A larger budget may pay where the tuned network leads the members, and errors remain."""
        task, fit = self.task, self.fit(self.best)
        if not task.target.modality.has_pixels or self.best.method == "head":
            return None
        if task.settings.plan.effort == "thorough" or fit.forecast.accuracy is None:
            return None
        leader = max(fit.members, key=lambda name: fit.members[name].weight)
        return leader == network.NAME and fit.forecast.accuracy < _GOOD_ENOUGH
