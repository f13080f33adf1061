"""Tune a small encoder on the sources, for the thorough effort."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from transfer_risk.arrays import Rows
from transfer_risk.data.storage import read_arrays, read_header, write_arrays
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.encoders.network import Network, load_network
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.errors import SolverError
from transfer_risk.jobs.progress import progress
from transfer_risk.methods import fitting
from transfer_risk.methods.head import Head
from transfer_risk.methods.optimizer import AdamW

_BATCH = 32
_PEAK_RATE = 2e-3
_WARM_UP = 0.2  # of the steps
_LUMA = (0.299, 0.587, 0.114)


def _distort(images: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Shift, scale, turn and tint images in 0..255. There are no flips, which change glyphs."""
    count = len(images)

    def draw(low: float, high: float, *shape: int) -> torch.Tensor:
        return torch.from_numpy(rng.uniform(low, high, (count, *shape))).float().to(images.device)

    warp = torch.eye(2, 3, device=images.device) * draw(0.7, 1.2, 1, 1) + draw(-0.13, 0.13, 2, 3)
    grid = nn.functional.affine_grid(warp, list(images.shape), align_corners=False)
    images = nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    grey = (images * images.new_tensor(_LUMA).view(3, 1, 1)).sum(1, keepdim=True)
    images = grey + (images - grey) * draw(0.2, 1.4, 1, 1, 1)
    mean = images.mean((1, 2, 3), keepdim=True)
    images = (mean + (images - mean) * draw(0.5, 1.4, 1, 1, 1)) * draw(0.6, 1.3, 1, 1, 1)
    images = (images * draw(0.85, 1.15, 3, 1, 1)).clamp(0, 255)
    # Ink is dark in some collections and light in others.
    return torch.where(draw(0, 1, 1, 1, 1) < 0.15, 255 - images, images)


def _rate(step: int, steps: int) -> float:
    done = (step + 0.5) / steps
    falling = (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
    return _PEAK_RATE * (done / _WARM_UP if done < _WARM_UP else falling)


def _statistics(network: Network) -> dict[str, np.ndarray]:
    return {f"buffer.{name}": value.cpu().numpy() for name, value in network.body.named_buffers()}


def tune_on_sources(
    start: Encoder,
    sources: Sequence[tuple[Rows, np.ndarray]],
    images: int,
    runtime: Runtime,
    checkpoint: Path,
) -> Encoder:
    """Train the whole network on `images` draws from (pixels, labels), with one cycle of AdamW.

    Every source, and every class within it, is drawn equally often. Each step has its own
    generator, so a run that resumes from `checkpoint` equals an uninterrupted one.
    """
    network = load_network(start).to(runtime.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    with torch.no_grad():
        width = network(torch.tensor(sources[0][0][:1]).to(runtime.device)).shape[1]
    classes = 1 + max(int(labels.max()) for _, labels in sources)
    head = Head(width, None, [""] * classes).to(runtime.device)
    optimizer = AdamW([*network.parameters(), *head.parameters()], _PEAK_RATE)
    first, steps = 0, math.ceil(images / _BATCH)
    if checkpoint.exists():
        first = read_header(checkpoint, fitting.CHECKPOINT)["step"]
        optimizer.restore(read_arrays(checkpoint, "optimizer."))
        for name, value in read_arrays(checkpoint, "buffer.").items():
            network.body.get_buffer(name).copy_(torch.tensor(value))
    chances = [1 / np.bincount(labels)[labels] for _, labels in sources]
    network.train()
    saved_at = time.monotonic()
    for step in progress(range(first, steps), "Tuning on the sources"):
        rng, pixels, wanted = np.random.default_rng(step), [], []
        counts = np.bincount(rng.integers(len(sources), size=_BATCH), minlength=len(sources))
        for (rows, labels), chance, count in zip(sources, chances, counts, strict=True):
            if count:
                chosen = rng.choice(len(labels), count, p=chance / chance.sum())
                pixels.append(rows[chosen])
                wanted.append(labels[chosen])
        batch = torch.from_numpy(np.concatenate(pixels)).to(runtime.device).float()
        batch = _distort(batch, rng)
        with runtime.autocast():
            features = network(batch)
        answers = torch.from_numpy(np.concatenate(wanted)).to(runtime.device)
        loss = nn.functional.cross_entropy(head(features), answers, label_smoothing=0.1)
        if not loss.isfinite():
            raise SolverError("Tuning on the sources diverged. Use the quick effort.")
        optimizer.learning_rate = _rate(step, steps)
        optimizer.step(loss)
        if time.monotonic() - saved_at >= fitting.SECONDS_BETWEEN_CHECKPOINTS:
            state = {f"optimizer.{k}": v for k, v in optimizer.arrays(True).items()}
            arrays = state | _statistics(network)
            write_arrays(checkpoint, fitting.CHECKPOINT, arrays, {"step": step + 1})
            saved_at = time.monotonic()
    checkpoint.unlink(missing_ok=True)
    return start.with_weights(network.arrays())
