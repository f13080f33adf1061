"""Encode a text that is longer than an encoder's window, in the same way here and in an export."""

from collections.abc import Callable

import torch


def in_parts(
    encode: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    numbers: torch.Tensor,
    mask: torch.Tensor,
    window: int,
) -> torch.Tensor:
    """Return the mean of each text's parts, at a part's usual length. A short part counts for less.

    Each row of `numbers` has one mark before its text and one after it, and so gets each part.
    A text that fits in the `window` is its own only part.
    """
    body, longest = window - 2, numbers.shape[1]
    lengths = mask.sum(1)[:, None, None] - 2
    starts = torch.arange(0, longest - 1, body, device=numbers.device)[None, :, None]
    steps = torch.arange(torch.sym_min(longest, window), device=numbers.device)[None, None, :]
    sizes = (lengths - starts).clamp(0, body)
    places = torch.where(steps <= sizes, starts + steps, lengths + 1) * (steps > 0)
    parts = numbers.gather(1, places.flatten(1)).reshape(places.shape)
    features = encode(parts.flatten(0, 1), (steps <= sizes + 1).flatten(0, 1).to(mask.dtype))
    features = features.reshape(places.shape[0], places.shape[1], -1)
    weights = (sizes + (starts == 0) * (lengths == 0)).to(features.dtype).sqrt()
    total = (weights * features).sum(1)
    usual = (weights * features.norm(dim=2, keepdim=True)).sum(1) / weights.sum(1)
    return total * usual / total.norm(dim=1, keepdim=True)
