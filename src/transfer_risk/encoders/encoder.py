"""An encoder: a backbone, the size that it runs at, and the layer that it is read from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import fingerprint
from transfer_risk.encoders.weights import GIVEN_FEATURES, SENTENCES, TABLE, Backbone, find_backbone

_SPECIFICATION = re.compile(r"(.+?)(?::(\d{1,4}))?(:spatial)?", re.DOTALL)


@dataclass(frozen=True)
class Encoder:
    """With no `size`, images go in as they are, or at a network's one fixed size.

    A `spatial` encoder reads a ResNet's third stage in four quarters, which keeps shapes that the
    last stage has lost.
    """

    backbone: Backbone
    size: int | None = None
    spatial: bool = False
    warnings: Sequence[str] = field(default=(), compare=False)  # about how it was fitted

    @property
    def key(self) -> str:
        """Equal for encoders that compute the same features."""
        return fingerprint(self.backbone.key, self.size, self.spatial)

    @property
    def name(self) -> str:
        return (
            self.backbone.origin
            + (f":{self.size}" if self.size else "")
            + ":spatial" * self.spatial
        )

    def with_weights(self, tensors: dict[str, np.ndarray]) -> Self:
        """Return the encoder after tuning."""
        ordered = {name: np.asarray(tensors[name], order="C") for name in sorted(tensors)}
        digest = fingerprint(*ordered.values())
        return replace(self, backbone=replace(self.backbone, sha256=digest, tensors=ordered))

    @property
    def modality(self) -> str:
        """The name of the kind of example that it takes. Only image networks have many names."""
        names = {SENTENCES: "text", TABLE: "a table", GIVEN_FEATURES.architecture: "features"}
        return names.get(self.backbone.architecture, "images")

    @property
    def reads_class_names(self) -> bool:
        return "text_config" in self.backbone.arguments


def distinct(encoders: Iterable[Encoder]) -> tuple[Encoder, ...]:
    return tuple({encoder.key: encoder for encoder in encoders}.values())


def split_name(specification: str) -> tuple[str, ...]:
    """Return the parts of `WEIGHTS[:SIZE][:spatial]`."""
    parts = _SPECIFICATION.fullmatch(specification)
    if not parts:
        raise InputError("An encoder's name is empty. Give one such as hf:timm/resnet18.a1_in1k.")
    return parts.groups("")


def find_image_encoder(specification: str, size: int, architecture: str | None = None) -> Encoder:
    """Describe `WEIGHTS[:SIZE][:spatial]`, where a file is written as `PATH@ARCHITECTURE`."""
    origin, own_size, spatial = split_name(specification)
    if own_size and not 16 <= int(own_size) <= 1024:
        raise InputError(f"The size in {specification} must lie between 16 and 1024.")
    if file := re.fullmatch(r"(?!hf:)(.+\.safetensors)@(.+)", origin):
        origin, architecture = file.groups()
    backbone = find_backbone(origin, architecture)
    return Encoder(backbone, int(own_size or size) if backbone.sha256 else None, bool(spatial))
