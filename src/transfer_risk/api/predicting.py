"""Label new examples with a model, or give their features."""

import logging
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.api.arguments import ModelLike, as_model, files_among, with_choices
from transfer_risk.api.deciding import (
    require_explainable,
    with_decision,
)
from transfer_risk.api.row_answers import RowAnswers
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import SettingsLike
from transfer_risk.core.wording import printable
from transfer_risk.data.names import default_name
from transfer_risk.data.outputs import output_paths
from transfer_risk.data.writing import require_table_format, write_blocks, write_json_object
from transfer_risk.engine.blocks import Blocks
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.model import Model
from transfer_risk.methods.reference import Reference
from transfer_risk.modalities.features import require_feature_format, write_feature_file
from transfer_risk.modalities.reading import Data, modality_of
from transfer_risk.outcomes.results import Predictions
from transfer_risk.reporting.text import short_list_text

log = logging.getLogger(__name__)


def reference_of(model: Model) -> Reference:
    if model.reference is None:
        raise InputError(
            "This model stores no sample of its examples, since it is older than that or its "
            "backbone was tuned. Train it again with `transfer-risk train`, at the depth head."
        )
    return model.reference


def _json_columns(found: Predictions, unfamiliarity: bool) -> dict[str, list[Any]]:
    columns = found.columns(unfamiliarity)
    if found.reasons is not None and found.reason_values is not None:
        columns["reasons"] = [
            [
                {"column": title, "value": value, "effect": effect}
                for (title, effect), value in zip(*row, strict=True)
            ]
            for row in zip(found.reasons, found.reason_values, strict=True)
        ]
    return columns


def _facts(found: Predictions) -> dict[str, Any]:
    return {
        "skipped": found.skipped,
        **({"short_list": asdict(found.short_list)} if found.short_list else {}),
        "warnings": found.warnings,
        "read": list(map(asdict, found.read)),
    }


def predict(
    model: ModelLike,
    images: Data,
    *,
    costs: Mapping[str, float] | None = None,
    positive: str | None = None,
    top: int | float | str | None = None,
    explain: bool = False,
    abstain: float | None = None,
    reject_unfamiliar: bool = False,
    weights: str | Path | None = None,
    output: str | Path | None = None,
    as_json: bool = False,
    keep: bool = True,
    settings: SettingsLike = None,
) -> Predictions:
    """Return a model's answer for every example.

    Args:
        model: A Model, or its file.
        images: Examples of any kind, in any form that `train` takes, or a single one.
        costs: What missing a class costs, in place of the costs that the model stores.
        positive: The class that matters most, in place of the one that the model stores.
        top: A count, or a share such as `10%`. Only so many of the likeliest cases of the class
            that matters are given, in order, and `short_list` says what they will catch.
        explain: Whether to give each row's `reasons`.
        abstain: The probability below which an example gets no label.
        reject_unfamiliar: Whether an example that fits no known class gets no label.
        weights: Where the backbone is now, for a pipeline's model that only names it.
        output: Where to write the answers: as .tsv, .xlsx, .parquet, .json or .jsonl, or else CSV.
        as_json: Whether to write them as JSON instead.
        keep: Whether the result holds the rows too. If not, they are only written, and a table of
            any length takes little memory.
        settings: Any sections of params.yaml.
    """
    if abstain is not None and not 0 <= abstain <= 1:
        raise InputError(f"abstain is {abstain}. Give a probability from 0 to 1, such as 0.8.")
    if output is None and not keep:
        raise InputError("With keep=False, the answers would be lost. Give an output.")
    files, model = files_among([model, weights]), as_model(model)
    if reject_unfamiliar:
        reference_of(model)
    workspace = Workspace(with_choices(settings, costs=costs, positive=positive))
    model = with_decision(model, workspace.settings)
    if explain:
        require_explainable(model)
    if weights is not None:
        model = replace(model, backbone=replace(model.backbone, origin=str(weights), file=None))
    images = modality_of(model.encoders).as_examples(images)
    blocks = Blocks(workspace, model, default_name(images, "the input"), images)
    [path] = output_paths([*blocks.first.paths, *files], output)
    require_table_format(path)
    answers = RowAnswers(workspace, model, blocks, abstain, explain, reject_unfamiliar, keep)
    parts = answers.of_all() if top is None else answers.of_top(top)
    parts = chain([next(parts)], parts)  # most mistakes then show before any file is made
    if path is None:
        deque(parts, 0)
    elif as_json or path.suffix.lower() == ".json":
        tables = (_json_columns(part, reject_unfamiliar) for part in parts)
        write_json_object(path, "predictions", tables, lambda: _facts(answers.result))
    else:
        write_blocks(path, (part.columns(reject_unfamiliar) for part in parts))
    if answers.result.short_list:
        log.info("%s", printable(short_list_text(answers.result.short_list)))
    return answers.result


def embed(
    data: Data,
    model: ModelLike | None = None,
    *,
    encoders: Sequence[str] | None = None,
    output: str | Path | None = None,
    settings: SettingsLike = None,
) -> np.ndarray:
    """Return float32 features, with a row for each example in the order that `predict` has.

    They come from the model's encoders, or else from those that `train` would use. Several
    encoders' features lie side by side.

    Args:
        data: The examples, in any form that `train` takes.
        model: A Model or its file, whose encoders to use.
        encoders: The encoders to use in place of the default ones.
        output: Where to write them with their labels, as .npz, .npy or a table such as .csv.
        settings: Any sections of params.yaml.
    """
    workspace = Workspace(with_choices(settings, encoders=encoders))
    name, opened = default_name(data, "the input"), None if model is None else as_model(model)
    domain = workspace.read_for(opened, name, data) if opened else workspace.read(name, data)
    [path] = output_paths([*domain.paths, *files_among([model])], output)
    if path is not None:
        require_feature_format(path)
    if opened:
        loaded = workspace.load_for(opened, domain)
        features = opened.features_of(loaded)
    else:
        workspace.warn(*workspace.settings.check_method())
        [loaded] = workspace.load([domain])
        features = loaded.joined(loaded.decoding.encoders())
    if path is not None:
        write_feature_file(path, features, loaded)
    workspace.log_receipts()
    return features
