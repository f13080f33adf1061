"""An image encoder as one torch module, with its preprocessing."""

from typing import Any

import numpy as np
import timm
import torch
import torchvision
from torch import nn

from transfer_risk.core.errors import InputError
from transfer_risk.encoders.builders import build
from transfer_risk.encoders.encoder import Encoder


def bilinear_weights(old: int, new: int, start: float = 0, span: float | None = None) -> np.ndarray:
    """Return the (new, old) weights that resize `span` pixels from `start`, as Pillow does."""
    scale = (span or old) / new
    centres = start + (np.arange(new)[:, None] + 0.5) * scale
    gaps = np.abs(np.arange(old) + 0.5 - centres)
    weights = (1 - gaps / max(scale, 1)).clip(min=0)
    return weights / weights.sum(1, keepdims=True)


class Network(nn.Module):
    """Maps pixels in 0..255, shaped (n, 3, size, size), to features."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        built = build(encoder.backbone, encoder.size)
        self.body: Any = built.body
        self.architecture, self.spatial = encoder.backbone.architecture, encoder.spatial
        self.side, self.channels = built.side, built.channels
        if self.channels not in (1, 3):
            raise InputError(f"{encoder.name} takes {self.channels} bands. Choose an RGB model.")
        if self.spatial and not self.is_resnet:
            raise InputError(f"Only a ResNet can be spatial, and {encoder.name} is none.")
        if self.spatial:
            self.body.layer4 = nn.Sequential()
        for name in ("mean", "std"):
            values = torch.tensor(getattr(encoder.backbone, name) or getattr(built, name))
            values = 255.0 * values.reshape(-1, 1, 1)[: self.channels]
            self.register_buffer(name, values, persistent=False)

    def resized(self, pixels: torch.Tensor) -> torch.Tensor:
        images = pixels.float()
        if self.side not in (None, images.shape[-1]):
            assert self.side is not None
            # As two products it is quick, and ONNX Runtime computes the very same thing.
            weights = images.new_tensor(bilinear_weights(int(images.shape[-1]), self.side))
            with torch.autocast(images.device.type, enabled=False):
                images = weights @ (images @ weights.T)
        return images

    def prepare(self, pixels: torch.Tensor) -> torch.Tensor:
        images = self.resized(pixels)
        if self.channels == 1:
            images = torchvision.transforms.functional.rgb_to_grayscale(images)
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def pool(self, maps: torch.Tensor) -> torch.Tensor:
        if self.spatial:
            return nn.functional.adaptive_avg_pool2d(maps.float(), 2).flatten(1)
        return maps.float().mean((2, 3)) if maps.ndim == 4 else maps.float()

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        if self.spatial:
            return self.pool(self._through(pixels, None))
        return self.pool(self.body(self.prepare(pixels)))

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

    def _through(self, pixels: torch.Tensor, end: int | None) -> torch.Tensor:
        blocks, body, x = self.residual_blocks(), self.body, self.prepare(pixels)
        activation = body.act1 if hasattr(body, "act1") else body.relu
        for layer in (body.conv1, body.bn1, activation, body.maxpool, *blocks[:end]):
            x = layer(x)
        return x

    def before_last_block(self, pixels: torch.Tensor) -> torch.Tensor:
        return self._through(pixels, -1)

    def last_block(self) -> nn.Module:
        """Return the part that turns `before_last_block`'s activations into features."""
        return nn.Sequential(self.residual_blocks()[-1], nn.AdaptiveAvgPool2d(1), nn.Flatten())


def load_network(encoder: Encoder) -> Network:
    """Return the network in evaluation mode. Every weight must come from the file."""
    return Network(encoder).eval()
