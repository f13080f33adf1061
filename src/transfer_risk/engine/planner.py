"""Choose a task's best plan, forecast any plan, and fit one. Every command and stage asks here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from transfer_risk.core.cache import memoised
from transfer_risk.data.classes import NONE_OF_THESE
from transfer_risk.data.profile import Profile
from transfer_risk.engine.columns import columns_that_matter, places_of
from transfer_risk.engine.effort import thinned, tuned_encoder
from transfer_risk.engine.fit import Builder, Fit, can_stand_alone, fit_plan
from transfer_risk.engine.footprint import with_footprint
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.profiling import profile_of
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, Task
from transfer_risk.forecast.accuracy import ClassJudgement
from transfer_risk.forecast.splitter import WHOLE
from transfer_risk.methods.kernel import Scaler
from transfer_risk.methods.model import Model
from transfer_risk.methods.reference import MOST_SOURCE_ROWS, Reference, Rows, build_reference
from transfer_risk.methods.stack import LEAST_WEIGHT
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport

_REMEMBERED = ("path", "text", "label")
_LEAST_IMAGES, _GOOD_ENOUGH = 300, 0.97  # for tuning to pay
_CLEAR_LOSS = 0.03  # in the forecast, against the target alone
_LEAST_GAIN = 0.01  # in the forecast, for a tuned encoder to stay in the plan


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
    return build_reference(
        scaler,
        Rows(sample, units[task.sample]),
        task.sample_labels,
        [Rows(part.data.joined(plan.encoders, rows=part.rows), part.units) for part in parts],
        Rows(task.features(plan, strangers), units[strangers]),
        lambda rows: model.outcome.outputs(model.head, profile.steady(rows) if profile else rows),
    )


def _rounded(weights: dict[str, float]) -> dict[str, float]:
    return {name: round(weight, 4) for name, weight in weights.items()}


def _finished(materials: Materials, plan: Plan, model: Model, fit: Fit) -> Model:
    """Give a fitted model its provenance and its forecast."""
    task = materials.task
    provenance = {
        "source": ", ".join(s.name for s in plan.sources if s not in fit.harmful) or None,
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
    kept = [source for source in plan.sources if source not in fit.harmful]
    return replace(
        with_footprint(model, task.target, kept),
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
    """`transport_for` chooses the input transport for some sources, from the paper's risks."""

    def __init__(
        self,
        task: Task,
        transport_for: Callable[[Sequence[Source]], ImageTransport] = lambda _: IDENTITY,
    ) -> None:
        task.require_labels()
        self.task = thinned(task)
        self.materials = Materials(self.task)
        self._transport_for = transport_for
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
        if plan.method == "head" or not plan.sources or fit.known.any() or not self.alone:
            return plan
        ours, alone = fit.forecast.accuracy, self.alone.forecast
        is_worse = ours is not None and alone.is_checked and ours < alone.value - _CLEAR_LOSS
        return self.frozen(()) if is_worse else plan

    @cached_property
    def best(self) -> Plan:
        """What `train` builds."""
        task, plan = self.task, self.frozen_best
        if task.settings.plan.effort != "thorough":
            return plan
        weights = self.fit(plan).sources
        useful = [s for s in plan.sources if s.data and weights[s.name] > LEAST_WEIGHT]
        every_fold = self.materials.relations.splitter(plan).strictest_fold()
        useful = [s for s in useful if self.materials.part(s, plan.encoders, every_fold)]
        if not useful:
            task.workspace.warn(
                "The thorough effort needs a useful source of images, so nothing is tuned."
            )
            return plan
        tuned = replace(plan, encoders=(*plan.encoders, tuned_encoder(self.materials, useful)))
        before, after = (self.fit(one).forecast.value for one in (plan, tuned))
        if after < before + _LEAST_GAIN:
            task.workspace.warn(
                f"The tuned encoder is left out, because the forecast is {after:.1%} with it and "
                f"{before:.1%} without it."
            )
            return plan
        return tuned

    @cached_property
    def alone(self) -> Fit | None:
        """The fit of the target alone, if it has the labels for one."""
        return self.fit(self.task.plan(())) if can_stand_alone(self.task) else None

    def thorough_may_pay(self) -> bool | None:
        """Tuning pays where errors remain, the general encoder sees little and sources abound."""
        task, plan, fit = self.task, self.best, self.fit(self.best)
        tunable = task.target.modality.has_pixels and plan.method != "head"
        if not tunable or task.settings.plan.effort == "thorough" or fit.forecast.accuracy is None:
            return None
        useful = [one.whole for one in plan.sources if fit.sources[one.name] > LEAST_WEIGHT]
        images = sum(len(source.data) for source in useful if source.data)
        general, *others = fit.encoders.values()
        sees_little = not others or general < np.mean(others)
        pays = images >= _LEAST_IMAGES and fit.forecast.accuracy < _GOOD_ENOUGH and sees_little
        return bool(pays) if images else None
