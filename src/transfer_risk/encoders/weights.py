"""Find pretrained weights and describe them, without importing torch."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.data.names import HUB_PREFIX
from transfer_risk.data.storage import file_digest, fingerprint, read_json
from transfer_risk.errors import InputError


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

    @property
    def key(self) -> str:
        """Equal for backbones that compute the same features."""
        return fingerprint(self.architecture, self.sha256, self.mean, self.std, self.arguments)

    def locate(self) -> Path:
        """Return the file of weights, after checking that it is still the same one."""
        if self.file is not None and self.file.is_file():  # a Ray worker may have its own copy
            return self.file
        file = _weights_file(self.origin)
        if file_digest(file) != self.sha256:
            raise InputError(
                f"The weights at {self.origin} have changed. Give the safetensors file with the "
                f"SHA-256 {self.sha256} (--weights), or compute the features again."
            )
        return file


def _from_hub(origin: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = origin.removeprefix(HUB_PREFIX)
    try:
        # A cached copy wins: no network is needed, and results do not drift with the hub.
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:  # the client raises its HTTP library's types as well as its own
        raise InputError(
            f"Could not get {name} of {origin} from Hugging Face ({type(error).__name__}). Check "
            "the name and the network, or give a local safetensors file and its architecture."
        ) from None


def _weights_file(origin: str) -> Path:
    if origin.startswith(HUB_PREFIX):
        return _from_hub(origin, "model.safetensors")
    file = Path(origin).expanduser()
    if not file.is_file():
        raise InputError(
            f"There are no weights at {origin}. Give a safetensors file, or a Hugging Face name "
            "such as hf:timm/resnet50.a1_in1k."
        )
    return file


def find_backbone(origin: str, architecture: str | None = None) -> Backbone:
    """Describe `hf:NAME`, which is downloaded if need be, or a local safetensors file."""
    config: dict[str, Any] = {}
    if origin.startswith(HUB_PREFIX):
        config = read_json(_from_hub(origin, "config.json"))
        if not (architecture or "architecture" in config):
            raise InputError(
                f"{origin} is not in timm's format. Choose a model that is, such as "
                "hf:timm/resnet18.a1_in1k."
            )
    file = _weights_file(origin)
    architecture = architecture or config.get("architecture")
    if architecture is None:
        raise InputError(
            f"{origin} needs an architecture, such as resnet50 or torchvision:resnet50. Set "
            "features.architecture in params.yaml, or pass --architecture."
        )
    preprocessing = config.get("pretrained_cfg", {})
    pooling = {"global_pool": config["global_pool"]} if "global_pool" in config else {}
    return Backbone(
        architecture,
        origin,
        file_digest(file),
        preprocessing.get("mean"),
        preprocessing.get("std"),
        pooling | config.get("model_args", {}),
        file,
    )
