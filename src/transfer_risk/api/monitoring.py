"""Say, with no labels, whether a model still fits new examples."""

import numpy as np

from transfer_risk.api.arguments import ModelLike, as_model
from transfer_risk.api.predicting import reference_of
from transfer_risk.checks.drift import against_floor, matched_rows
from transfer_risk.core.arrays import spaced
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Settings, SettingsLike
from transfer_risk.data.names import default_name
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.reference import blended
from transfer_risk.modalities.reading import Data
from transfer_risk.outcomes.results import Forecast
from transfer_risk.paper.interface import input_risk
from transfer_risk.reporting.answers import Drift

_LEAST_EXAMPLES = 10
_MOST_EXAMPLES = 5000
_UNSEEN_LOSS = 0.3  # of accuracy, that a model can suffer in a new domain while it stays sure


def _accuracy(
    forecast: Forecast, change: float, drifted: bool
) -> tuple[float, tuple[float, float]]:
    """Move the forecast by the change in confidence. Only a fall is believed in a new domain."""
    change = min(change, 0) if drifted else change
    low, high = forecast.interval
    low += change - abs(change) - drifted * _UNSEEN_LOSS
    figures = np.clip([forecast.value + change, low, high + change], 0, 1)
    return float(figures[0]), (float(figures[1]), float(figures[2]))


def monitor(model: ModelLike, new: Data, *, settings: SettingsLike = None) -> Drift:
    """Compare new examples with the sample that the model stores. No labels are needed.

    `drifted` says that the examples of the classes have changed. A change in the class shares
    alone shows in `output_risk`, and is no drift.

    Args:
        model: A Model, or its file.
        new: The examples, in any form that `train` takes.
        settings: Any sections of params.yaml.
    """
    model, workspace = as_model(model), Workspace(Settings.of(settings))
    reference, name = reference_of(model), default_name(new, "the new examples")
    forecast = model.forecast
    assert forecast is not None  # every model with a reference has one
    domain = workspace.read_for(model, name, new, labelled=False)
    rows = spaced(workspace.rows_of_its_domain(model, domain), _MOST_EXAMPLES)
    data = workspace.load_for(model, domain.take(rows))
    blend = reference.sizes[0]
    if len(data) < _LEAST_EXAMPLES or len(reference.typical) < _LEAST_EXAMPLES // blend:
        raise InputError(
            f"It takes {_LEAST_EXAMPLES} new examples, and a model that was trained with as many "
            "of the target. Give more."
        )
    features = model.features_of(data)
    before, outputs = reference.outputs, model.outcome.outputs(model.head, features)
    points, after = blended(reference.scaler(features), outputs, np.arange(len(data)), blend)
    sides = [side.argmax(1) if model.classes else np.zeros(len(side)) for side in (before, after)]
    old_rows, new_rows = matched_rows(*sides)
    risk, floor, drifted = against_floor(
        reference.typical[old_rows],
        points[new_rows],
        lambda ours, theirs: input_risk(ours, theirs, workspace.settings.input_risk).value,
    )
    if not model.classes:
        levels = np.linspace(0.005, 0.995, 100)
        moved = float(np.abs(np.quantile(before, levels) - np.quantile(after, levels)).mean())
        low, high = forecast.interval
        ends = low, high + drifted * (high + moved)
        found = Drift(drifted, risk, floor, moved, None, None, ends, len(data), {}, forecast.error)
        return workspace.signed(found)
    sides[1] = outputs.argmax(1)
    old, now = (np.bincount(side, minlength=len(model.classes)) / len(side) for side in sides)
    accuracy, ends = _accuracy(forecast, after.max(1).mean() - before.max(1).mean(), drifted)
    found = Drift(
        drifted=drifted,
        input_risk=risk,
        floor=floor,
        output_risk=float(np.abs(old - now).sum() / 2),
        unfamiliar_share=None
        if data.modality.has_columns
        else reference.unfamiliar_share(features),
        expected_accuracy=accuracy,
        interval=ends,
        examples=len(data),
        class_shares=dict(zip(model.classes, now.tolist(), strict=True)),
    )

    return workspace.signed(found)
