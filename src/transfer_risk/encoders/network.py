"""Build a timm or torchvision network, without its classifier, and load its weights."""

from typing import Any

import numpy as np
import timm
import torch
import torchvision
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn

from transfer_risk.data.storage import open_safetensors
from transfer_risk.encoders.weights import Backbone
from transfer_risk.errors import InputError, did_you_mean

_TORCHVISION = "torchvision:"


class Network(nn.Module):
    """Maps pixels in 0..255, shaped (n, 3, height, width), to features."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, backbone: Backbone, body: nn.Module, config: dict[str, Any]) -> None:
        super().__init__()
        self.architecture = backbone.architecture
        self.body: Any = body
        self.fixed_size = config["input_size"][1:] if config.get("fixed_input_size") else None
        mean = backbone.mean or config.get("mean", IMAGENET_DEFAULT_MEAN)
        std = backbone.std or config.get("std", IMAGENET_DEFAULT_STD)
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(std).view(3, 1, 1), persistent=False)

    def prepare(self, pixels: torch.Tensor) -> torch.Tensor:
        images = (pixels.float() - self.mean) / self.std
        if self.fixed_size:
            images = nn.functional.interpolate(
                images, tuple(self.fixed_size), mode="bilinear", antialias=True
            )
        return images.contiguous(memory_format=torch.channels_last)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.body(self.prepare(pixels)).float()

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy() for name, value in self.body.state_dict().items()}

    @property
    def is_resnet(self) -> bool:
        return type(self.body) in (timm.models.ResNet, torchvision.models.ResNet)

    def residual_blocks(self) -> list[nn.Module]:
        if not self.is_resnet:
            raise InputError(
                f"The depth last_block needs a ResNet, not {self.architecture}. Use head or all."
            )
        return [block for n in range(1, 5) for block in getattr(self.body, f"layer{n}")]

    def before_last_block(self, pixels: torch.Tensor) -> torch.Tensor:
        blocks, body = self.residual_blocks(), self.body
        activation = body.act1 if hasattr(body, "act1") else body.relu
        stem = [body.conv1, body.bn1, activation, body.maxpool]
        return nn.Sequential(*stem, *blocks[:-1])(self.prepare(pixels))

    def last_block(self) -> nn.Module:
        """Return the part that turns `before_last_block`'s activations into features."""
        return nn.Sequential(self.residual_blocks()[-1], nn.AdaptiveAvgPool2d(1), nn.Flatten())


def _unknown(name: str, known: list[str]) -> InputError:
    return InputError(
        f"Unknown architecture {name!r}.{did_you_mean(name, known)} Give a timm name, such as "
        "resnet50, or a torchvision name, such as torchvision:resnet50."
    )


def _build_torchvision(name: str) -> tuple[nn.Module, dict[str, Any]]:
    known = torchvision.models.list_models(torchvision.models)
    if name not in known:
        raise _unknown(name, known)
    body = torchvision.models.get_model(name)
    layers = [key for key, layer in body.named_modules() if isinstance(layer, nn.Linear)]
    classifier = layers[-1] if layers else "classifier.1"  # SqueezeNet's is a convolution
    body.set_submodule(classifier, nn.Identity())
    config: dict[str, Any] = {"classifier": classifier}
    if name.startswith(("vit", "maxvit")):
        config |= {"fixed_input_size": True, "input_size": (3, 224, 224)}
    return body, config


def _build_timm(backbone: Backbone) -> tuple[nn.Module, dict[str, Any]]:
    # Checking first also keeps create_model from treating the name as an address.
    if ":" in backbone.architecture or not timm.is_model(backbone.architecture):
        raise _unknown(backbone.architecture, timm.list_models())
    # The rest would make timm load files of its own, which may be pickles.
    arguments: dict[str, Any] = {
        key: value
        for key, value in backbone.arguments.items()
        if not key.startswith(("pretrained", "checkpoint"))
    }
    arguments["num_classes"] = 0
    try:
        body: Any = timm.create_model(backbone.architecture, pretrained=False, **arguments)
    except RuntimeError as error:
        raise InputError(f"Cannot build {backbone.architecture}: {error}") from None
    return body, body.pretrained_cfg


def _tensors(backbone: Backbone) -> dict[str, torch.Tensor]:
    if backbone.tensors is not None:
        return {name: torch.tensor(array) for name, array in backbone.tensors.items()}
    with open_safetensors(backbone.locate(), "pt") as file:
        # Checkpoints of parallel training have "module." before every name.
        return {name.removeprefix("module."): file.get_tensor(name) for name in file.offset_keys()}


def load_network(backbone: Backbone) -> Network:
    """Return the network in evaluation mode. Every weight must come from the file."""
    with torch.random.fork_rng(devices=[]):
        if backbone.architecture.startswith(_TORCHVISION):
            body, config = _build_torchvision(backbone.architecture.removeprefix(_TORCHVISION))
        else:
            body, config = _build_timm(backbone)
    classifiers = config["classifier"]
    classifiers = [classifiers] if isinstance(classifiers, str) else classifiers
    dropped = tuple(f"{name}." for name in classifiers)
    wanted = body.state_dict()
    state = {
        name: value
        for name, value in _tensors(backbone).items()
        if name in wanted or not name.startswith(dropped)
    }
    try:
        body.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(
            f"The weights in {backbone.origin} do not fit {backbone.architecture} "
            f"({str(error).splitlines()[1].strip()[:120]}...). Name the architecture that they "
            "were trained with."
        ) from None
    return Network(backbone, body, config).eval()
