"""Carry out a transfer, and label new images with the result."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from transfer_risk.data.classes import report_class_differences
from transfer_risk.data.examples import require_classes
from transfer_risk.data.names import MODEL_PREFIX, default_name
from transfer_risk.engine.assessment import assess
from transfer_risk.engine.inputs import Data, Joined
from transfer_risk.engine.shares import Shares
from transfer_risk.engine.workspace import (
    SourceData,
    Workspace,
    open_domain,
    open_source,
)
from transfer_risk.errors import InputError
from transfer_risk.methods.head import start_head
from transfer_risk.methods.model import GIVEN_FEATURES, Model, load_model, save_model
from transfer_risk.methods.training import train_model
from transfer_risk.settings import Settings, SettingsLike

log = logging.getLogger(__name__)


def train(
    target: Data,
    source: SourceData | None = None,
    *,
    unlabelled: Data | None = None,
    shares: Shares = None,
    output: str | Path | None = None,
    seed: int = 0,
    settings: SettingsLike = None,
) -> Model:
    """Tune the source's model on the target's labelled images, or with no source, a new head.

    With `output`, the model is saved there together with its backbone, so that the file needs
    no other. If the settings offer several input transports, the model keeps the one that `rank`
    chooses; `unlabelled` and `shares` serve only that choice.
    """
    workspace = Workspace(Settings.of(settings))
    schedule = workspace.settings.transfer
    domain = open_domain(default_name(target, "the target"), target, unlabelled)
    require_classes(domain.name, domain.classes())
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a whole number from 0.")
    if schedule.depth != "head" and not domain.listings:
        raise InputError(f"The depth {schedule.depth} needs images. With features, use head.")
    name = None if source is None else default_name(source, "the source")
    if source is None or name is None:
        examples = workspace.examples(domain)
        start = workspace.untrained(domain, examples, seed)
    else:
        opened = open_source(name, source)
        workspace.decode([domain, opened])
        candidate = workspace.source(name, opened, domain)
        start = candidate.model
        if workspace.settings.input_transports != ["identity"]:
            [best], _ = assess(workspace, domain, [candidate], shares)
            start = replace(start, input_transport=best.option.transport)
        examples = workspace.examples(domain, start)
        require_classes(domain.name, examples.classes)
        if start.head.classes:
            report_class_differences(name, start.head.classes, domain.name, examples.classes)
        start = replace(start, head=start_head(start.head, examples.labelled()))
    tuner = None
    if schedule.depth != "head":
        from transfer_risk.methods.tuning import Tuner

        pixels = start.input_transport(Joined(workspace.images(domain, start.size), False))
        checkpoints = workspace.cache.folder / "checkpoints"
        tuner = Tuner(pixels, schedule.depth, workspace.runtime, checkpoints)
    rows = examples.labelled_rows()
    trained = train_model(start, examples, rows, schedule, seed, tuner)
    provenance = {
        "source": name,
        "target": domain.name,
        "seed": seed,
        "labelled_images": len(rows),
        "skipped": workspace.skipped,
        "depth": schedule.depth,
        "input_transport": start.input_transport.name,
        "epochs": sum(len(history.losses) for history in trained.histories),
        "training_loss": trained.histories[-1].losses[-1],
        "converged": all(history.converged for history in trained.histories),
    }
    model = replace(trained.model, provenance=provenance)
    if model.backbone.tensors is None and model.backbone != GIVEN_FEATURES:
        from transfer_risk.encoders.network import load_network  # timm is slow to load

        tensors = load_network(model.backbone).arrays()
        model = replace(model, backbone=replace(model.backbone, tensors=tensors))
    if output is not None:
        save_model(model, output)
    if tuner is not None:
        tuner.discard_checkpoints()
    return model


@dataclass(frozen=True)
class Predictions:
    """For each image: its path within the folder (or its row), its label and the probabilities."""

    paths: list[str]
    labels: list[str]
    classes: tuple[str, ...]
    probabilities: np.ndarray
    skipped: int = 0


def predict(
    model: Model | str | Path,
    images: Data,
    *,
    weights: str | Path | None = None,
    settings: SettingsLike = None,
) -> Predictions:
    """Label a folder, a manifest or an array of features.

    `weights` says where the backbone is now, for a pipeline's model that only names it.
    """
    if not isinstance(model, Model):
        model = load_model(str(model).removeprefix(MODEL_PREFIX))
    if weights is not None:
        model = replace(model, backbone=replace(model.backbone, origin=str(weights)))
    workspace = Workspace(Settings.of(settings))
    domain = open_domain(default_name(images, "the input"), None, images)
    probabilities = model.head.probabilities(workspace.examples(domain, model).features)
    paths = [name for part in workspace.images(domain, model.size) for name in part.index.names]
    return Predictions(
        paths or [str(row) for row in range(len(probabilities))],
        [model.head.classes[label] for label in probabilities.argmax(1)],
        model.head.classes,
        probabilities,
        workspace.skipped,
    )
