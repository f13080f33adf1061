"""Histograms of oriented gradients (Dalal and Triggs, 2005), which need no weights.

They describe outlines, and so help with glyphs and signs, where networks trained on photographs
are weak. They ignore whether the ink is dark or light.
"""

import math

import torch
from torch import nn

_SIDE, _CELL, _ORIENTATIONS = 35, 5, 8


class Gradients(nn.Module):
    """Maps images in 0..1 to the square roots of 6 × 6 overlapping cells' shares of each edge."""

    side = _SIDE + 2
    directions: torch.Tensor
    window: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        angles = torch.arange(_ORIENTATIONS) * math.pi / _ORIENTATIONS
        directions = torch.stack([angles.cos(), angles.sin()]).view(2, -1, 1, 1)
        ramp = torch.tensor([float(min(n + 1, 2 * _CELL - n)) for n in range(2 * _CELL)])
        self.register_buffer("directions", directions, persistent=False)
        window = (ramp[:, None] * ramp).repeat(_ORIENTATIONS, 1, 1, 1)
        self.register_buffer("window", window, persistent=False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        across = (images[:, :, 1:-1, 2:] - images[:, :, 1:-1, :-2])[:, :, None]
        down = (images[:, :, 2:, 1:-1] - images[:, :, :-2, 1:-1])[:, :, None]
        # Scaled, because the ONNX exporter drops a term as small as 1e-8.
        strength = (1e4 * (across**2 + down**2) + 1e-4).sqrt() / 100
        alignment = (across * self.directions[0] + down * self.directions[1]) / strength
        edges = (alignment**8 * strength).mean(1)
        cells = nn.functional.conv2d(edges, self.window, stride=_CELL, groups=_ORIENTATIONS)
        cells = cells.flatten(1).float() + 1e-6  # a blank image has no edge at all
        return (cells / cells.sum(1, keepdim=True)).sqrt()
