"""A trained classifier and its self-describing file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from transfer_risk.data.input_transports import IDENTITY, ImageTransport
from transfer_risk.data.names import HUB_PREFIX
from transfer_risk.data.storage import Format, read_arrays, read_header, write_arrays
from transfer_risk.encoders.weights import Backbone
from transfer_risk.methods.head import Head

MODEL = Format("model", 1)
# Stands in for the backbone when the user has computed the features.
GIVEN_FEATURES = Backbone("features", "arrays", "")


@dataclass(frozen=True)
class Model:
    """Everything that labels an image: its size, the input transport, the backbone, the head."""

    backbone: Backbone
    head: Head
    size: int
    provenance: Mapping[str, Any] = field(default_factory=dict)
    input_transport: ImageTransport = IDENTITY


def save_model(model: Model, path: str | Path) -> None:
    """Write one safetensors file. A backbone that is not included is named with its hash."""
    backbone, tensors = model.backbone, model.backbone.tensors
    if (
        tensors is None
        and backbone != GIVEN_FEATURES
        and not backbone.origin.startswith(HUB_PREFIX)
    ):
        backbone = replace(backbone, origin=str(Path(backbone.origin).expanduser().resolve()))
    arrays = {f"head.{name}": value for name, value in model.head.arrays().items()}
    arrays |= {f"backbone.{name}": value for name, value in (tensors or {}).items()}
    header = {
        "classes": model.head.classes,
        "size": model.size,
        "input_transport": asdict(model.input_transport),
        "backbone": backbone.describe(),
        "includes_backbone": tensors is not None,
        "provenance": dict(model.provenance),
    }
    write_arrays(Path(path).expanduser(), MODEL, arrays, header)


def load_model(path: str | Path) -> Model:
    """Open a model that `train` or the pipeline saved."""
    path = Path(path).expanduser()
    header = read_header(path, MODEL)
    backbone = Backbone(**header["backbone"])
    if header["includes_backbone"]:
        backbone = replace(backbone, tensors=read_arrays(path, "backbone."))
    head = Head.from_arrays(read_arrays(path, "head."), header["classes"])
    transport = ImageTransport(**header["input_transport"])
    return Model(backbone, head, header["size"], header["provenance"], transport)
