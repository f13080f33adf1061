"""Give a fitted model its provenance, and the sample by which it knows familiar examples."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from transfer_risk.data.classes import NONE_OF_THESE
from transfer_risk.engine.fit import Fit
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.task import Plan
from transfer_risk.methods.kernel import Scaler
from transfer_risk.methods.model import Model
from transfer_risk.methods.reference import MOST_SOURCE_ROWS, Reference, build_reference

_REMEMBERED = ("path", "text", "label", "id", "group")


def _reference(
    materials: Materials,
    plan: Plan,
    model: Model,
    sources: dict[str, float],
    encoders: dict[str, float],
) -> Reference:
    """The weights go by name."""
    task = materials.task
    sample = task.target.joined(plan.encoders, plan.transport, task.sample)
    gains = materials.gains(plan, [encoders[encoder.name] for encoder in plan.encoders])
    scaler = Scaler(sample.mean(0), gains.astype(np.float32), materials.has_directions(plan))
    useful = [one for one in plan.sources if one.data and sources[one.name] > 0.02]
    theirs = [
        one.data.joined(plan.encoders, rows=materials.rows_of(one, MOST_SOURCE_ROWS // len(useful)))
        for one in useful
        if one.data
    ]
    strangers = task.target.joined(
        plan.encoders, plan.transport, task.target.rows_labelled(NONE_OF_THESE)
    )
    predict = partial(model.outcome.outputs, model.head)
    return build_reference(scaler, sample, task.sample_labels, theirs, strangers, predict)


def _rounded(weights: dict[str, float]) -> dict[str, float]:
    return {name: round(weight, 4) for name, weight in weights.items()}


def finish(
    materials: Materials, plan: Plan, model: Model, fit: Fit, facts: dict[str, Any]
) -> Model:
    task, sources, encoders = materials.task, fit.sources, fit.encoders
    provenance = {
        "source": ", ".join(source.name for source in plan.sources) or None,
        "target": task.target.name,
        "seed": task.seed,
        "labelled_images": int(task.counts.sum()),
        "skipped": task.skipped,
        "depth": task.settings.transfer.depth,
        "input_transport": plan.transport.name,
        "method": plan.method,
        "positive": task.settings.plan.positive,
        "sources": _rounded({source.name: 0.0 for source in task.sources} | sources),
        "members": _rounded({name: member.weight for name, member in fit.members.items()}),
        "expected_accuracy": fit.forecast.accuracy,
        **({} if fit.forecast.error is None else {"expected_error": fit.forecast.error}),
        "interval": list(fit.forecast.interval),
        "baseline": fit.forecast.baseline,
        "encoders": _rounded(encoders),
        **facts,
    }
    # Tuning gives other features than those that the sample has.
    frozen = task.settings.transfer.depth == "head"
    return replace(
        model,
        provenance=provenance,
        forecast=fit.forecast,
        white_level=task.target.white_level,
        trained_on=task.trained_on(plan),
        columns={role: title for role in _REMEMBERED if (title := task.target.title_of(role))},
        reference=_reference(materials, plan, model, sources, encoders) if frozen else None,
    )
