"""Say, with no labels, whether a model still fits new examples."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from transfer_risk.api.arguments import ModelLike, as_model, files_among
from transfer_risk.api.predicting import reference_of
from transfer_risk.checks.audit import one_of_each_group
from transfer_risk.checks.drift import LEAST_PAIRS, against_floor, matched_rows
from transfer_risk.core.arrays import spaced
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Settings, SettingsLike
from transfer_risk.core.storage import write_text
from transfer_risk.core.wording import did_you_mean
from transfer_risk.data.headers import plain
from transfer_risk.data.names import default_name
from transfer_risk.data.outputs import output_paths
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.model import Model
from transfer_risk.methods.reference import Reference, blended
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.links import group_numbers
from transfer_risk.modalities.reading import Data
from transfer_risk.modalities.tables.modality import readings_of, with_blanks
from transfer_risk.paper.interface import input_risk
from transfer_risk.reporting.answers import ColumnChange, Drift
from transfer_risk.reporting.small_pages import drift_page

_LEAST_EXAMPLES = 10
_MOST_EXAMPLES = 5000


def _whole(
    model: Model, reference: Reference, data: Dataset, features: np.ndarray
) -> tuple[float, float, bool]:
    """Compare one row of each unit with the stored ones, between equal predicted classes."""
    rows = one_of_each_group(group_numbers(data), len(data))
    outputs = model.outcome.outputs(model.head, features[rows])
    points, after = blended(reference.points(features[rows]), outputs, rows, reference.sizes[0])
    before = reference.outputs[: reference.independent]
    if min(len(before), len(after)) < LEAST_PAIRS // 2:
        return 0.0, 0.0, False
    sides = [side.argmax(1) if model.classes else np.zeros(len(side)) for side in (before, after)]
    old_rows, new_rows = matched_rows(*sides)
    settings = data.decoding.settings.input_risk
    return against_floor(
        reference.typical[old_rows],
        points[new_rows],
        lambda ours, theirs: input_risk(ours, theirs, settings).value,
    )


def _columns(model: Model, data: Dataset, missing: list[str]) -> list[ColumnChange]:
    if not data.modality.has_columns or model.profile is None:
        return []
    from transfer_risk.checks.changed_columns import changed_columns  # this loads pandas

    groups, importance = group_numbers(data), model.provenance["columns"]
    units = np.arange(len(data)) if groups is None else groups
    found = changed_columns(model.profile, readings_of(data, model.encoders[0]), units, importance)
    changes = {one.column: (one.change, one.detail) for one in found}
    known = set(map(plain, model.schema.kinds))
    others = [title for title in data.beside if plain(title) not in known]
    for title in missing:
        hint = f" Is it now {others[0]!r}?" if len(others) == 1 else did_you_mean(title, others)
        changes[title] = "missing", f"There is no such column.{hint}"
    return [
        ColumnChange(title, *words, importance.get(title, 0.0)) for title, words in changes.items()
    ]


def _labels(model: Model, chances: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each class's share of the labels, and their mean probability."""
    chosen = model.decision.choose(chances, model.classes)
    shares = np.bincount(chosen, minlength=len(model.classes)) / len(chances)
    return shares, float(chances[np.arange(len(chances)), chosen].mean())


def _with_outlook(found: Drift, model: Model, before: np.ndarray, after: np.ndarray) -> Drift:
    """Add how far the answers have moved, and unless the examples have drifted, the forecast."""
    forecast = model.forecast
    assert forecast is not None  # every model with a reference has one
    if not model.classes:
        levels = np.linspace(0.005, 0.995, 100)
        moved = np.abs(np.quantile(before, levels) - np.quantile(after, levels)).mean()
        found = replace(found, output_risk=float(moved))
        outlook = replace(found, expected_error=forecast.error, interval=forecast.interval)
        return found if found.drifted else outlook
    (old, was_sure), (now, is_sure) = _labels(model, before), _labels(model, after)
    found = replace(found, output_risk=float(np.abs(old - now).sum() / 2))
    # The forecast moves by the change in the model's confidence.
    change, (low, high) = is_sure - was_sure, forecast.interval
    figures = forecast.value + change, low + change - abs(change), high + change
    accuracy, low, high = np.clip(figures, 0, 1).tolist()
    return (
        found if found.drifted else replace(found, expected_accuracy=accuracy, interval=(low, high))
    )


def monitor(
    model: ModelLike, new: Data, *, report: str | Path | None = None, settings: SettingsLike = None
) -> Drift:
    """Compare new examples with the summary that the model stores. No labels are needed.

    `drifted` says that the examples have changed, as a whole or in any of a table's `columns`.
    Later dates and new groups are no drift. Among images or texts, nor are other class shares.

    Args:
        model: A Model, or its file.
        new: The examples, in any form that `train` takes.
        report: Where to write a page.
        settings: Any sections of params.yaml.
    """
    files, model, workspace = (
        files_among([model]),
        as_model(model),
        Workspace(Settings.of(settings)),
    )
    reference, name = reference_of(model), default_name(new, "the new examples")
    domain = workspace.read_for(model, name, new, labelled=False)
    [page] = output_paths([*domain.paths, *files], report)
    domain = domain.take(spaced(workspace.rows_of_its_domain(model, domain), _MOST_EXAMPLES))
    missing: list[str] = []
    if model.profile is not None:
        domain, missing = with_blanks(domain, model.encoders[0])
    data, blend = workspace.load_for(model, domain), reference.sizes[0]
    if len(data) < _LEAST_EXAMPLES or len(reference.typical) < _LEAST_EXAMPLES // blend:
        raise InputError(
            f"It takes {_LEAST_EXAMPLES} new examples, and a model that was trained with as many "
            "of the target. Give more."
        )
    features = model.features_of(data)
    steady = model.profile.steady(features) if model.profile else features
    risk, floor, is_beyond = _whole(model, reference, data, steady)
    columns, has_classes = _columns(model, data, missing), bool(model.classes)
    found = Drift(
        is_beyond or bool(columns), risk, floor, 0.0, None, None, None, len(data), columns=columns
    )
    outputs = model.outcome.outputs(model.head, steady)
    after = blended(outputs, outputs, np.arange(len(data)), blend)[1]
    found = _with_outlook(found, model, reference.outputs, after)
    if has_classes:
        shares = _labels(model, model.head.probabilities(features))[0].tolist()
        found = replace(found, class_shares=dict(zip(model.classes, shares, strict=True)))
    if has_classes and not data.modality.has_columns:
        found = replace(found, unfamiliar_share=reference.unfamiliar_share(features))
    found = workspace.signed(found)
    if page is not None:
        write_text(page, drift_page(name, found))
    return found
