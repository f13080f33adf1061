"""A trained classifier and its self-describing file."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import Format, read_checked, write_arrays
from transfer_risk.data.examples import one_way
from transfer_risk.data.names import HUB_PREFIX
from transfer_risk.data.profile import Profile
from transfer_risk.data.schema import Schema
from transfer_risk.encoders.encoder import Backbone, Encoder, with_tensors
from transfer_risk.modalities.dataset import Dataset, Reader
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport
from transfer_risk.outcomes.decision import LIKELIEST, Decision
from transfer_risk.outcomes.outcome import Outcome, Predictor
from transfer_risk.outcomes.results import Forecast

if TYPE_CHECKING:
    from transfer_risk.methods.reference import Reference

MODEL = Format("model", 5, has_checksum=True)
_VERSION_1_WHITE = 65535


@dataclass(frozen=True)
class Model:
    """Everything that labels an example.

    An image is resized to `size` and moved by `input_transport`. Then `encoders` give the
    features that `head` classifies. The first of them is always `backbone`, with the size and
    layer that `encoders[0]` names. `white_level` scales deep images, and `trained_on` holds a
    hash of each labelled image, text or embedding that went into the model. A table's rows and any
    groups are only in its `sketches`. `reference` sums up its features. `columns` are the titles
    of its label file's examples and labels, and `schema` has the other columns. `forecast` says
    what to expect of it.

    `decision` turns its probabilities into labels, and `reliability` says how far those held on
    held-out labels. `profile` sums up each of a table's columns.
    """

    backbone: Backbone
    head: Any  # a Classifier, or for numbers a Regressor
    size: int
    provenance: Mapping[str, Any] = field(default_factory=dict)
    input_transport: ImageTransport = IDENTITY
    encoders: tuple[Encoder, ...] = ()
    white_level: int = _VERSION_1_WHITE
    trained_on: np.ndarray | None = field(default=None, compare=False, repr=False)

    reference: "Reference | None" = field(default=None, compare=False, repr=False)

    columns: Mapping[str, str] = field(default_factory=dict)
    forecast: Forecast | None = None
    schema: Schema = field(default_factory=Schema)
    sketches: Mapping[str, np.ndarray] = field(default_factory=dict, compare=False, repr=False)
    decision: Decision = LIKELIEST
    reliability: np.ndarray | None = field(default=None, compare=False, repr=False)
    profile: Profile | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        first, *others = self.encoders or [Encoder(self.backbone)]
        object.__setattr__(self, "encoders", (replace(first, backbone=self.backbone), *others))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.head.classes

    @property
    def outcome(self) -> Outcome:
        return self.head.outcome

    @property
    def reader(self) -> Reader:
        moved = self.input_transport
        return Reader(self.encoders, self.size, self.white_level, moved, self.head.width)

    def require_width(self, name: str, width: int) -> None:
        if width != self.head.width:
            raise InputError(
                f"{name} has {width} features a row, and the model takes {self.head.width}. "
                "Compute them with the model's own encoders, by `embed --model`."
            )

    def features_of(self, data: Dataset, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the features that the head takes."""
        features = data.joined(self.encoders, self.input_transport, rows)
        self.require_width(data.name, features.shape[1])
        return features

    def self_contained(self) -> "Model":
        """Return the model with every encoder's weights inside it."""
        encoders = tuple(replace(e, backbone=with_tensors(e.backbone)) for e in self.encoders)
        return replace(self, backbone=encoders[0].backbone, encoders=encoders)


def _prefix(number: int) -> str:
    return f"backbone{number or ''}."


def _describe(encoder: Encoder) -> dict[str, Any]:
    backbone = encoder.backbone
    if backbone.tensors is None and backbone.sha256 and not backbone.origin.startswith(HUB_PREFIX):
        backbone = replace(backbone, origin=str(Path(backbone.origin).expanduser().resolve()))
    return {
        "backbone": backbone.describe(),
        "includes_backbone": backbone.tensors is not None,
        "size": encoder.size,
        "spatial": encoder.spatial,
    }


def save_model(model: Model, path: str | Path) -> None:
    """Write one safetensors file. A backbone that is not included is named with its hash.

    Args:
        model: A model from `train` or `load_model`.
        path: The file to write.
    """
    arrays = {f"head.{name}": value for name, value in model.head.arrays().items()}
    for number, encoder in enumerate(model.encoders):
        arrays |= {_prefix(number) + k: v for k, v in (encoder.backbone.tensors or {}).items()}
    if model.trained_on is not None:
        arrays["trained_on.hashes"] = model.trained_on
    arrays |= {f"sketches.{name}": sketch for name, sketch in model.sketches.items()}
    if model.reference is not None:
        arrays |= {f"reference.{k}": v for k, v in model.reference.arrays().items()}
    if model.reliability is not None:
        arrays["reliability"] = model.reliability
    if model.profile is not None:
        arrays |= {f"profile.{name}": one for name, one in vars(model.profile).items()}
    header = {
        "decision": asdict(model.decision),
        "classes": model.classes,
        "kinds": model.head.kinds(),
        "schema": asdict(model.schema),
        "size": model.size,
        "white_level": model.white_level,
        "input_transport": asdict(model.input_transport),
        "encoders": [_describe(encoder) for encoder in model.encoders],
        # Warnings quote the data, so they stay out of the file.
        "provenance": {**model.provenance, "warnings": []},
        "columns": dict(model.columns),
        "forecast": model.forecast and asdict(model.forecast),
    }
    write_arrays(Path(path).expanduser(), MODEL, arrays, header)


def _read_forecast(header: dict[str, Any]) -> Forecast | None:
    if stored := header.get("forecast"):
        return TypeAdapter(Forecast).validate_python(stored)
    facts = header["provenance"]  # where versions 2 and 3 keep it
    if "interval" not in facts:
        return None
    low, high = facts["interval"]
    return Forecast(facts["expected_accuracy"], (low, high), facts.get("expected_error"))


def _read_columns(header: dict[str, Any]) -> tuple[dict[str, str], Schema]:
    columns = dict(header.get("columns", {}))
    if "schema" in header:
        return columns, Schema(**header["schema"])
    # Up to version 4, the identifier and the group are among the titles.
    kinds = {columns.pop(role): role for role in ("id", "group") if role in columns}
    return columns, Schema(kinds, "classes" if header["classes"] else "number")


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the arrays whose names start with the prefix, without it."""
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def read_model(
    path: Path,
    read_head: Callable[[dict[str, np.ndarray], tuple[str, ...], Any], Predictor],
    read_reference: Callable[[dict[str, np.ndarray]], "Reference | None"] = lambda _: None,
) -> Model:
    """The caller reads the head, so that the paper's stages depend on no other learner."""
    header, arrays = read_checked(path, MODEL)
    trained_on = arrays.get("trained_on.hashes")
    if "trained_on.digests" in arrays:  # up to version 3
        trained_on = one_way(arrays["trained_on.digests"])
    encoders = []
    try:
        # Version 1 has one encoder, which it describes at the top of the header.
        for number, entry in enumerate(header.get("encoders") or [header | {"size": None}]):
            backbone = Backbone(**entry["backbone"])
            if entry["includes_backbone"]:
                backbone = replace(backbone, tensors=under(_prefix(number), arrays))
            encoders.append(Encoder(backbone, entry["size"], entry.get("spatial", False)))
        columns, schema = _read_columns(header)
        return Model(
            encoders[0].backbone,
            read_head(under("head.", arrays), tuple(header["classes"]), header.get("kinds")),
            header["size"],
            header["provenance"],
            ImageTransport(**header["input_transport"]),
            tuple(encoders),
            header.get("white_level", _VERSION_1_WHITE),
            trained_on,
            read_reference(under("reference.", arrays)),
            columns,
            _read_forecast(header),
            schema,
            under("sketches.", arrays),
            Decision(**header.get("decision", {"positive": header["provenance"].get("positive")})),
            arrays.get("reliability"),
            Profile(**profile) if (profile := under("profile.", arrays)) else None,
        )
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is a damaged model ({error!r:.80}). Copy it again.") from None
