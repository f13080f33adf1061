"""A source: labelled data, a saved model, or a pretrained encoder."""

from dataclasses import dataclass, replace
from pathlib import Path

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import raw_header
from transfer_risk.data.classes import encode_labels
from transfer_risk.data.examples import require_classes
from transfer_risk.data.names import MODEL_PREFIX, is_model_reference
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.loading import load_model
from transfer_risk.methods.model import Model
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.reading import Data, modality_of

SourceData = Data | Model


@dataclass(frozen=True, eq=False)
class Source:
    """It has `data`, or else `encoders` of its own and perhaps a `model`.

    `classes` are named as the class map has them, in the order of the data or the model.
    `thinned_from` is the source as it was given, if `data` is only a part of it.
    """

    name: str
    classes: tuple[str, ...] = ()
    data: Dataset | None = None
    model: Model | None = None
    encoders: tuple[Encoder, ...] = ()
    thinned_from: "Source | None" = None

    @property
    def whole(self) -> "Source":
        return self.thinned_from or self


def _from_model(workspace: Workspace, name: str, model: Model) -> Source:
    labels, classes = encode_labels(model.classes, workspace.settings.class_map)
    # Images are read once, at the size in the settings, so each encoder must know its own.
    resized = (
        modality_of(model.encoders).has_pixels and model.size != workspace.settings.resize.size
    )
    encoders = tuple(
        replace(one, size=model.size) if resized and not one.size else one for one in model.encoders
    )
    return Source(name, tuple(classes[label] for label in labels), None, model, encoders)


def _from_reference(workspace: Workspace, name: str, reference: str, target: Dataset) -> Source:
    origin = reference.removeprefix(MODEL_PREFIX)
    size = workspace.settings.resize.size
    architecture = None
    if reference.startswith(MODEL_PREFIX):
        if "@" in origin and not Path(origin).expanduser().exists():
            origin, architecture = origin.rsplit("@", 1)
        if raw_header(Path(origin).expanduser()) is not None:
            return _from_model(workspace, name, load_model(origin))
        if not architecture:
            raise InputError(
                f"{origin} does not say what network it holds. Add the architecture, as in "
                f"model:{origin}@resnet50."
            )
    return Source(name, encoders=(target.modality.find_encoder(origin, size, architecture),))


def open_source(
    workspace: Workspace, name: str, data: SourceData, target: Dataset
) -> Source | Dataset:
    """Open a model, or list a source's examples, so that a mistake shows before any long work."""
    if isinstance(data, Model):
        return _from_model(workspace, name, data)
    if is_model_reference(data):
        return _from_reference(workspace, name, str(data), target)
    domain = target.modality.conform(workspace.read(name, data, like=target), target)
    require_classes(name, encode_labels(list(set(domain.label_texts)))[1])
    return domain
