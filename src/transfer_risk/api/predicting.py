"""Label new examples with a model, or give their features."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from transfer_risk.api.arguments import ModelLike, as_model, files_among, with_choices
from transfer_risk.api.deciding import (
    list_length,
    require_explainable,
    short_list,
    with_decision,
    with_reasons,
)
from transfer_risk.checks.drift import strangers
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import SettingsLike
from transfer_risk.core.storage import write_text
from transfer_risk.core.wording import printable
from transfer_risk.data.names import default_name
from transfer_risk.data.outputs import output_paths
from transfer_risk.data.writing import require_table_format, write_table
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.model import Model
from transfer_risk.methods.reference import UNFAMILIAR, Reference
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.features import require_feature_format, write_feature_file
from transfer_risk.modalities.reading import Data, modality_of
from transfer_risk.outcomes.results import Predictions
from transfer_risk.reporting.terminal import predictions_text
from transfer_risk.reporting.text import short_list_text

log = logging.getLogger(__name__)


def _features(workspace: Workspace, model: Model, domain: Dataset) -> tuple[np.ndarray, Dataset]:
    """Return the features that the model takes, and the examples that could be read."""
    if len(domain) == 1 and domain.modality is modality_of(model.encoders):
        one = domain.modality.encode_one(domain, model.reader, workspace.settings)
        if one is not None:
            return one, domain
    data = workspace.load_for(model, domain)
    return model.features_of(data), data


def reference_of(model: Model) -> Reference:
    if model.reference is None:
        raise InputError(
            "This model stores no sample of its examples, since it is older than that or its "
            "backbone was tuned. Train it again with `transfer-risk train`, at the depth head."
        )
    return model.reference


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
        settings: Any sections of params.yaml.
    """
    if abstain is not None and not 0 <= abstain <= 1:
        raise InputError(f"abstain is {abstain}. Give a probability from 0 to 1, such as 0.8.")
    files, model = files_among([model, weights]), as_model(model)
    reference = reference_of(model) if reject_unfamiliar else model.reference
    workspace = Workspace(with_choices(settings, costs=costs, positive=positive))
    model = with_decision(model, workspace.settings)
    if explain:
        require_explainable(model)
    if weights is not None:
        model = replace(model, backbone=replace(model.backbone, origin=str(weights), file=None))
    images = modality_of(model.encoders).as_examples(images)
    given = workspace.read_for(model, default_name(images, "the input"), images, labelled=False)
    [path] = output_paths([*given.paths, *files], output)
    require_table_format(path)
    workspace.note_other_domains(model, given)
    features, domain = _features(workspace, model, given)
    skipped, listed = len(given) - len(domain), None
    unfamiliarity = reference.unfamiliarity(features) if reference else None
    workspace.warn(*strangers(model, domain, features, unfamiliarity))
    if top is not None:
        outputs = model.outcome.outputs(model.head, features)
        rows, listed = short_list(model, outputs, list_length(top, len(domain)))
        domain, features = domain.take(rows), features[rows]
        unfamiliarity = None if unfamiliarity is None else unfamiliarity[rows]
    names = list(map(domain.name_of, range(len(domain))))
    found = model.outcome.predict(model.head, features, names, abstain, model.decision)
    found = replace(found, skipped=skipped, short_list=listed, **domain.identified())
    if explain:
        found = with_reasons(found, model, domain, features)
    found = replace(found, unfamiliarity=unfamiliarity)
    if reject_unfamiliar and found.unfamiliarity is not None:
        pairs = zip(found.labels, found.unfamiliarity > UNFAMILIAR, strict=True)
        found = replace(found, labels=[None if strange else label for label, strange in pairs])
    found = workspace.signed(found)
    if listed:
        log.info("%s", printable(short_list_text(listed)))
    if path is not None and (as_json or path.suffix.lower() == ".json"):
        write_text(path, predictions_text(found, reject_unfamiliar, True) + "\n")
    elif path is not None:
        table = found.rows(reject_unfamiliar)
        write_table(path, table, list(table[0]))
    return found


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
