"""Label new examples with a model, or give their features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from transfer_risk.api.arguments import ModelLike, as_model, with_plan
from transfer_risk.data.decoding import decode
from transfer_risk.data.domain import Domain
from transfer_risk.data.names import default_name
from transfer_risk.data.reading import Data
from transfer_risk.encoders.cached import job_for
from transfer_risk.encoders.runtime import resolve_runtime
from transfer_risk.engine.workspace import Workspace
from transfer_risk.errors import InputError
from transfer_risk.methods.model import Model
from transfer_risk.settings import Settings, SettingsLike


@dataclass(frozen=True)
class Predictions:
    """For each example: its path within the folder (or its row), its label and the probabilities.

    A label is None where the model abstained. `texts` is set for text.
    """

    paths: list[str]
    labels: list[str | None]
    classes: tuple[str, ...]
    probabilities: np.ndarray
    skipped: int = 0
    texts: list[str] | None = None


def _one_image(model: Model, domain: Domain, settings: Settings) -> np.ndarray:
    """A service labels one image at a time, and has no use for the cache."""
    try:
        pixels = decode(domain.items[0], model.size, model.white_level)[0][None]
    except InputError as error:
        raise InputError(f"Cannot read {domain.name_of(0)}: {error}.") from None
    pixels, runtime = model.input_transport(pixels)[:], resolve_runtime(settings.features)
    return np.hstack([job_for(encoder)(encoder, runtime, pixels) for encoder in model.encoders])


def predict(
    model: ModelLike,
    images: Data,
    *,
    abstain: float | None = None,
    weights: str | Path | None = None,
    settings: SettingsLike = None,
) -> Predictions:
    """Label images, text or features, given in any form that `train` takes.

    One file, a list of paths, PIL images and arrays of pixels will do too. An example whose best
    probability is below `abstain` gets no label. `weights` says where the backbone is now, for a
    pipeline's model that only names it.
    """
    if abstain is not None and not 0 <= abstain <= 1:
        raise InputError(f"abstain is {abstain}. Give a probability from 0 to 1, such as 0.8.")
    model, workspace = as_model(model), Workspace(Settings.of(settings))
    if weights is not None:
        model = replace(model, backbone=replace(model.backbone, origin=str(weights), file=None))
    domain, skipped = workspace.read(default_name(images, "the input"), images, labelled=False), 0
    if len(domain) == 1 and domain.kind == model.encoders[0].kind == "images":
        features = _one_image(model, domain, workspace.settings)
    else:
        data = workspace.load_for(model, domain)
        features, domain, skipped = data.seen_by(model), data.domain, data.skipped
    probabilities = model.head.probabilities(features)
    sure = probabilities.max(1) >= (abstain or 0)
    return Predictions(
        [domain.name_of(row) for row in range(len(domain))],
        [
            model.classes[k] if ok else None
            for k, ok in zip(probabilities.argmax(1), sure, strict=True)
        ],
        model.classes,
        probabilities,
        skipped,
        list(domain.items) if domain.kind == "text" else None,
    )


def embed_domain(
    data: Data, model: ModelLike | None, settings: Settings
) -> tuple[np.ndarray, Domain]:
    workspace = Workspace(settings)
    domain = workspace.read(default_name(data, "the input"), data)
    if model is not None:
        loaded = workspace.load_for(model := as_model(model), domain)
        return loaded.seen_by(model), loaded.domain
    [loaded] = workspace.load([domain])
    return loaded.joined(workspace.encoders(domain.kind)), loaded.domain


def embed(
    data: Data,
    model: ModelLike | None = None,
    *,
    encoders: Sequence[str] | None = None,
    settings: SettingsLike = None,
) -> np.ndarray:
    """Return float32 features, with a row for each example in the order that `predict` has.

    They come from the model's encoders, or else from those that `train` would use. Several
    encoders' features lie side by side.
    """
    return embed_domain(data, model, with_plan(settings, encoders=encoders))[0]
