"""An encoder: a backbone, the size that it runs at, and the layer that it is read from."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from transfer_risk.data.domain import Kind
from transfer_risk.data.storage import fingerprint
from transfer_risk.encoders.weights import (
    GIVEN_FEATURES,
    SENTENCES,
    Backbone,
    find_backbone,
    find_text_backbone,
)
from transfer_risk.errors import InputError

DEFAULTS: dict[Kind, tuple[str, ...]] = {
    "images": (
        "hf:timm/vit_small_patch14_dinov2.lvd142m:126",
        "hf:timm/resnet18.a1_in1k:64:spatial",
        "gradients",
    ),
    "text": ("hf:intfloat/e5-small-v2",),
    "features": (),
}
TUNED = "hf:timm/resnet18.a1_in1k:64"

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

    @property
    def kind(self) -> Kind:
        if self.backbone.architecture == GIVEN_FEATURES.architecture:
            return "features"
        return "text" if self.backbone.architecture == SENTENCES else "images"

    def with_weights(self, tensors: dict[str, np.ndarray]) -> Self:
        """Return the encoder after tuning."""
        ordered = {name: np.asarray(tensors[name], order="C") for name in sorted(tensors)}
        digest = fingerprint(*ordered.values())
        return replace(self, backbone=replace(self.backbone, sha256=digest, tensors=ordered))

    @property
    def reads_class_names(self) -> bool:
        return "text_config" in self.backbone.arguments


def find_encoder(
    specification: str, kind: Kind, size: int, architecture: str | None = None
) -> Encoder:
    """Describe `WEIGHTS[:SIZE][:spatial]`, where a file is written as `PATH@ARCHITECTURE`."""
    if not (parts := _SPECIFICATION.fullmatch(specification)):
        raise InputError("An encoder's name is empty. Give one such as hf:timm/resnet18.a1_in1k.")
    origin, own_size, spatial = parts.groups()
    if kind == "text":
        return Encoder(find_text_backbone(origin))
    if own_size and not 16 <= int(own_size) <= 1024:
        raise InputError(f"The size in {specification} must lie between 16 and 1024.")
    if file := re.fullmatch(r"(?!hf:)(.+\.safetensors)@(.+)", origin):
        origin, architecture = file.groups()
    backbone = find_backbone(origin, architecture)
    return Encoder(backbone, int(own_size or size) if backbone.sha256 else None, bool(spatial))
