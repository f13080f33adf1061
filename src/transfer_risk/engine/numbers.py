"""Forecast and fit plans whose outcome is a number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.engine.dataset import Dataset
from transfer_risk.engine.finishing import finish
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.sample import spaced
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, Task
from transfer_risk.forecast.errors import ErrorForecast, error_gain, forecast_error
from transfer_risk.forecast.gain import Gain
from transfer_risk.methods.kernel import Lens
from transfer_risk.methods.model import Model
from transfer_risk.methods.regression import Expert, Sum, correct, learn_expert
from transfer_risk.outcomes.numbers import values_of

_MOST_LABELS = 600  # that correct the sources; the rest teach a model of their own
_MOST_ROWS = 10_000  # of one source
_MOST_LANDMARKS = 800  # of one source


@dataclass(frozen=True)
class NumberFit:
    """`residuals` are those of the labelled `rows`, each held out in turn."""

    head: Sum
    forecast: ErrorForecast
    weights: dict[str, float]
    rows: np.ndarray
    residuals: np.ndarray


class NumberPlanner:
    def __init__(self, task: Task) -> None:
        task.require_labels()
        if task.settings.method == "head" or task.stated_shares is not None:
            raise InputError("The method head and the shares are for classes. Leave them out.")
        self.task = task
        self.values = values_of(task.target.answers)
        self._materials = Materials(task)
        self._experts: dict[tuple[object, ...], Expert] = {}
        self._fits: dict[Plan, NumberFit] = {}

    @cached_property
    def best(self) -> Plan:
        return self.task.plan(self.task.sources)

    def _gains(self, plan: Plan) -> np.ndarray:
        return self._materials.gains(plan, [1 / len(plan.encoders)] * len(plan.encoders))

    def _learn(self, data: Dataset, rows: np.ndarray, plan: Plan) -> Expert:
        if (key := (data, plan.encoders)) not in self._experts:
            rows = spaced(rows, _MOST_ROWS)
            features, values = data.joined(plan.encoders, rows=rows), values_of(data.answers)[rows]
            is_table = self._materials.is_table(plan)
            gains = self._gains(plan)
            self._experts[key] = learn_expert(features, values, gains, is_table, _MOST_LANDMARKS)
        return self._experts[key]

    def expert(self, source: Source, plan: Plan) -> Expert | None:
        """Return the source's own model, which has seen no copy of a labelled example."""
        if source.data is None:
            return None
        rows = self.task.overlaps.of(source).original_rows
        return self._learn(source.data, rows, plan) if len(rows) > 1 else None

    def fit(self, plan: Plan) -> NumberFit:
        if plan not in self._fits:
            self._fits[plan] = self._fit(plan)
        return self._fits[plan]

    def _fit(self, plan: Plan) -> NumberFit:
        target = self.task.target
        found = {source.name: self.expert(source, plan) for source in plan.sources}
        named = {name: expert for name, expert in found.items() if expert}
        experts = list(named.values())
        labelled = self.task.sample.labelled
        labelled = labelled[np.lexsort((self.values[labelled], target.digests[labelled]))]
        rows = spaced(labelled, _MOST_LABELS)
        if len(labelled) - len(rows) > 1:
            experts.append(self._learn(target, labelled[~np.isin(labelled, rows)], plan))
        sample = target.joined(plan.encoders, rows=self.task.sample.rows)
        if len(rows):
            lens = Lens(sample.mean(0, dtype=np.float64), self._gains(plan), False)
            features = target.joined(plan.encoders, rows=rows)
            fitted, slopes = correct(experts, features, self.values[rows], lens)
            head, residuals = fitted.model, fitted.residuals
        else:
            slopes, residuals = np.full(len(experts), 1 / len(experts)), np.empty(0)
            head = Sum(tuple(m.scaled(slopes[0]) for one in experts for m in one.model.members))
        forecast = forecast_error(residuals, experts, sample)
        say = slopes.clip(0) / max(1, slopes.clip(0).sum())
        weights = dict.fromkeys(found, 0.0) | dict(zip(named, say.tolist(), strict=False))
        least = min(
            np.nanmin(np.r_[values_of(data.answers), np.inf]) for data in self.task.datasets
        )
        head = replace(head, half_width=forecast.half_width, floor=0.0 if least >= 0 else -np.inf)
        return NumberFit(head, forecast, weights, rows, residuals)

    @cached_property
    def alone(self) -> NumberFit | None:
        return self.fit(self.task.plan(())) if np.isfinite(self.values).sum() > 2 else None

    def gain(self, sources: Sequence[Source]) -> Gain | None:
        """Return how much less the error is with these sources than with none."""
        if self.alone is None or not sources:
            return None
        return error_gain(self.fit(self.task.plan(sources)).residuals, self.alone.residuals)

    def encoder_weights(self, plan: Plan) -> dict[str, float]:
        return {encoder.name: 1 / len(plan.encoders) for encoder in plan.encoders}

    def train(self, plan: Plan) -> Model:
        fit, size = self.fit(plan), self.task.settings.resize.size
        model = Model(plan.encoders[0].backbone, fit.head, size, {}, plan.transport, plan.encoders)
        facts = {
            "expected_accuracy": None,
            "expected_error": fit.forecast.error,
            "interval": list(fit.forecast.interval),
        }
        return finish(self._materials, plan, model, fit.weights, self.encoder_weights(plan), facts)
