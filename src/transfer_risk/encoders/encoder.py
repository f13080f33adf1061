"""Find and describe encoders and their weights, without importing torch."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from transfer_risk.core.arrays import as_numpy
from transfer_risk.core.cache import Cache
from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import (
    digest_if_present,
    file_digest,
    fingerprint,
    open_safetensors,
    read_json,
)
from transfer_risk.data.names import HUB_PREFIX
from transfer_risk.encoders.hub import hub_file, hub_text_folder

TORCHVISION, TRANSFORMERS, SENTENCES = "torchvision:", "transformers:", "sentence-transformers"
TABLE, WORDS = "table", "words"
ENGLISH = "hf:intfloat/e5-small-v2"
_ENGLISH_SHA256 = "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1"
_SPECIFICATION = re.compile(r"(.+?)(?::(\d{1,4}))?(:spatial)?", re.DOTALL)


@dataclass(frozen=True)
class Backbone:
    """An architecture and the identity of its weights.

    `origin` is `hf:NAME` or a path. `file` is where the weights are on this machine, if known, and
    `tensors` holds them if they travel with a model. A `mean` and `std` of None are the
    architecture's own.
    """

    architecture: str
    origin: str
    sha256: str
    mean: list[float] | None = None
    std: list[float] | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    file: Path | None = field(default=None, compare=False)
    tensors: dict[str, np.ndarray] | None = field(default=None, compare=False, repr=False)

    def __hash__(self) -> int:
        return hash(self.key)

    def describe(self) -> dict[str, Any]:
        """Return the fields that hold on any machine."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.compare}

    @cached_property
    def key(self) -> str:
        """Equal for backbones that compute the same features."""
        return fingerprint(self.architecture, self.sha256, self.mean, self.std, self.arguments)

    def locate(self) -> Path:
        """Return the file of weights, after checking that it is still the same one."""
        if self.file is not None and self.file.is_file():  # a Ray worker may have its own copy
            return self.file
        file = _weights_file(self.origin)
        # Older models hold the name that the hub's cache gave the file.
        if self.sha256 not in (file.resolve().name, _digest(self.origin, file)):
            raise InputError(
                f"The weights at {self.origin} have changed. Give the safetensors file with the "
                f"SHA-256 {self.sha256} (--weights), or compute the features again."
            )
        return file


# Stands in for the backbone when the user has computed the features.
GIVEN_FEATURES = Backbone("features", "arrays", "")
GRADIENTS = Backbone("gradients", "gradients", "")


def _file(origin: str, name: str) -> Path:
    return (
        hub_file(origin, name) if origin.startswith(HUB_PREFIX) else Path(origin, name).expanduser()
    )


def _weights_file(origin: str) -> Path:
    file = Path(origin).expanduser()
    if origin.startswith(HUB_PREFIX) or file.is_dir():
        file = _file(origin, "model.safetensors")
    if not file.is_file() and file.with_suffix(".safetensors.index.json").is_file():
        raise InputError(
            f"The weights at {origin} are sharded. Save them as one model.safetensors, with "
            "`save_pretrained(folder, max_shard_size='100GB')`."
        )
    if not file.is_file():
        raise InputError(
            f"There are no weights at {origin}. Give a safetensors file, a model's folder, or a "
            "Hugging Face name such as hf:timm/resnet50.a1_in1k."
        )
    return file


def _digest(origin: str, file: Path) -> str:
    """The hub's cache never changes a file, but may name it by a hash that is not its SHA-256."""
    if not origin.startswith(HUB_PREFIX):
        return file_digest(file)
    key = "weights/" + fingerprint(str(file.resolve()), file.stat().st_size, file.stat().st_mtime)
    return Cache().remember(key, str, lambda: file_digest(file))


def _transformers_backbone(origin: str, config: dict[str, Any], file: Path) -> Backbone:
    if not {"image_size", "vision_config", "num_channels"} & set(config):
        raise InputError(f"{origin} does not encode images. Choose an image model, or give text.")
    if "siglip2" in config["model_type"]:
        raise InputError(
            f"{origin} takes images of any shape (NaFlex). Choose one of a fixed size."
        )
    if "mask_ratio" in config:  # such a network would hide random patches, even in evaluation
        config = config | {"mask_ratio": 0.0}
    processor = read_json(_file(origin, "preprocessor_config.json"))
    normalised = processor.get("do_normalize", True)
    return Backbone(
        TRANSFORMERS + config["model_type"],
        origin,
        _digest(origin, file),
        processor.get("image_mean") if normalised else [0.0] * 3,
        processor.get("image_std") if normalised else [1.0] * 3,
        {key: value for key, value in config.items() if key != "auto_map"},
        file,
    )


def find_backbone(origin: str, architecture: str | None = None) -> Backbone:
    """Describe `hf:NAME`, which is downloaded if need be, a model's folder, or a file."""
    if origin == GRADIENTS.origin:
        return GRADIENTS
    described = origin.startswith(HUB_PREFIX) or Path(origin).expanduser().is_dir()
    config = read_json(_file(origin, "config.json")) if described else {}
    file = _weights_file(origin)
    architecture = architecture or config.get("architecture")
    if architecture is None and "model_type" in config:
        return _transformers_backbone(origin, config, file)
    if architecture is None:
        raise InputError(
            f"{origin} needs an architecture, such as resnet50 or torchvision:resnet50. Set "
            "features.architecture in params.yaml, or pass --architecture."
        )
    preprocessing = config.get("pretrained_cfg") or config  # older repositories have it flat
    pooling = {"global_pool": config["global_pool"]} if config.get("global_pool") else {}
    return Backbone(
        architecture,
        origin,
        _digest(origin, file),
        preprocessing.get("mean"),
        preprocessing.get("std"),
        pooling | (config.get("model_args") or {}),
        file,
    )


def find_text_backbone(origin: str) -> Backbone:
    """Describe a sentence-transformers model on Hugging Face, or in a folder."""
    if origin.startswith(HUB_PREFIX):
        hub_text_folder(origin)
    file = _weights_file(origin)
    if not file.with_name("modules.json").is_file():
        raise InputError(
            f"{origin} is not a sentence-transformers model, so it cannot encode text. Choose "
            "one that is, such as hf:sentence-transformers/all-MiniLM-L6-v2."
        )
    digest = _digest(origin, file)
    if origin == ENGLISH:  # its name settles the rest
        return Backbone(SENTENCES, origin, digest, file=file)
    files = [*file.parent.glob("*.json"), *file.parent.glob("*_*/*"), *file.parent.glob("*.txt")]
    setup = fingerprint(list(map(digest_if_present, sorted(files))))
    arguments = {"prefix": _usual_prefix(origin, digest), "setup": setup}
    return Backbone(SENTENCES, origin, digest, arguments=arguments, file=file)


def _usual_prefix(origin: str, digest: str) -> str:
    """The E5 models were trained with a prefix, which their configuration does not mention."""
    return "query: " if re.search(r"\be5-", origin) or digest == _ENGLISH_SHA256 else ""


def text_prefix(backbone: Backbone) -> str:
    return str(backbone.arguments.get("prefix", _usual_prefix(backbone.origin, "")))


def text_folder(backbone: Backbone) -> Path:
    if backbone.origin.startswith(HUB_PREFIX):
        hub_text_folder(backbone.origin)
    return backbone.locate().parent


def read_weights(backbone: Backbone) -> dict[str, np.ndarray]:
    """Return the tensors as the file names them, without a text tower."""
    if backbone.tensors is not None:
        return backbone.tensors
    with open_safetensors(backbone.locate()) as file:
        names = [name for name in file.offset_keys() if not name.startswith("text_")]
        if not any(file.get_slice(name).get_dtype() == "BF16" for name in names):
            return {name: file.get_tensor(name) for name in names}
    with open_safetensors(backbone.locate(), "pt") as file:  # NumPy has no such type
        return {name: as_numpy(file.get_tensor(name)) for name in names}


def with_tensors(backbone: Backbone) -> Backbone:
    """Return a backbone that carries its weights. A text model carries its files, as bytes."""
    if backbone.tensors is not None or not backbone.sha256:
        return backbone
    if backbone.architecture != SENTENCES:
        return replace(backbone, tensors=read_weights(backbone))
    folder = text_folder(backbone)
    files = [
        path
        for path in sorted([*folder.glob("*"), *folder.glob("*_*/*")])
        if path.suffix in (".json", ".txt", ".model", ".safetensors")
    ]
    tensors = {path.relative_to(folder).as_posix(): np.fromfile(path, np.uint8) for path in files}
    return replace(backbone, tensors=tensors)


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

    @cached_property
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

    def learnt(self, origin: str, tensors: dict[str, np.ndarray]) -> Self:
        """Return a member's own encoder. Its name differs from that of any other model's."""
        backbone = self.with_weights(tensors).backbone
        return replace(self, backbone=replace(backbone, origin=f"{origin} {backbone.sha256[:6]}"))

    @property
    def modality(self) -> str:
        """The name of the kind of example that it takes. Only image networks have many names."""
        names = {SENTENCES: "text", WORDS: "text", TABLE: "a table"}
        names[GIVEN_FEATURES.architecture] = "features"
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
