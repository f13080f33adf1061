"""Image encoders as an ONNX graph, from uint8 pixels to features."""

import numpy as np
import torch
from torch import nn

from transfer_risk.core.graph import Graph
from transfer_risk.encoders.network import bilinear_weights, load_network
from transfer_risk.encoders.tracing import trace
from transfer_risk.modalities.dataset import Reader
from transfer_risk.modalities.images.transports import ImageTransport, crop_edges

_PILLOW_UNIT = 2**22  # its resizing weights are whole multiples of one over this


def _cropped(images: torch.Tensor) -> torch.Tensor:
    """Pillow's bilinear resize, which rounds to whole levels after each direction."""
    size = int(images.shape[-1])
    near, far = np.array(crop_edges(size), np.float32)
    weights = bilinear_weights(size, size, float(near), float(far - near))
    weights = np.floor(weights * _PILLOW_UNIT + 0.5)
    resize = torch.tensor(weights.T / _PILLOW_UNIT)
    for _ in range(2):
        images = (images.double() @ resize + 0.5).int().transpose(2, 3)
    return images


def transported(images: torch.Tensor, transport: ImageTransport) -> torch.Tensor:
    """The input transports in torch. They give the very pixels that the model was trained on."""
    name = transport.name
    if name == "flip":
        return images.flip(3)
    if name.startswith("rotate_"):
        for _ in range(int(name.removeprefix("rotate_")) // 90):
            images = images.flip(3).transpose(2, 3)
    elif name == "greyscale":
        grey = 19595 * images[:, :1] + 38470 * images[:, 1:2] + 7471 * images[:, 2:]
        return torch.cat([(grey / 2**16 + 0.5).floor()] * 3, 1)  # Pillow's weights and rounding
    elif name == "colour_match":
        channels = 256 * torch.arange(3).view(3, 1, 1)
        return torch.tensor(transport.levels())[images.long() + channels]
    elif name == "crop":
        return _cropped(images)
    return images


class _Encoders(nn.Module):
    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.transport = reader.transport
        self.networks = nn.ModuleList(map(load_network, reader.encoders))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        moved = transported(images.float(), self.transport)
        return torch.cat([network(moved) for network in self.networks], 1)


def export_encoders(reader: Reader) -> tuple[Graph, np.ndarray]:
    probe = np.random.default_rng(0).integers(0, 256, (3, 3, reader.size, reader.size), np.uint8)
    probe[0] = 0  # a blank image has no gradient to divide by
    return trace(_Encoders(reader), {"images": probe})
