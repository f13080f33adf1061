"""Tune a small encoder on the sources, for the thorough effort."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.optim.lr_scheduler import OneCycleLR
from torchvision.transforms import v2

from transfer_risk.core.arrays import Rows
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.encoders.network import load_network
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.methods.head import Head
from transfer_risk.methods.training import run_epochs
from transfer_risk.methods.tuning import Trainer, augmented, head_module

# The usual recipe for tuning a small network on a processor.
_BATCH = 32
_PEAK_RATE = 2e-3
_WARM_UP = 0.2  # of the steps
_LEAST_CYCLE = 10  # steps, so that the warm-up has some
_SMOOTHING = 0.1


def _distortion(side: int) -> v2.Compose:
    """There are no flips, which change glyphs. Ink is dark in some sets and light in others."""
    margin = side // 4
    return v2.Compose(
        [
            v2.Resize(side),
            v2.Pad(margin, padding_mode="edge"),
            v2.RandomAffine(8, (0.04, 0.04), (0.85, 1.4), 7, v2.InterpolationMode.BILINEAR),
            v2.CenterCrop(side),
            v2.ColorJitter((0.6, 1.3), (0.5, 1.4), (0.2, 1.4), 0.03),
            v2.RandomInvert(0.15),
        ]
    )


def _draw(
    sources: Sequence[tuple[Rows, np.ndarray]], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Every source, and every class within it, is drawn equally often."""
    counts = np.bincount(rng.integers(len(sources), size=_BATCH), minlength=len(sources))
    images = []
    wanted = []
    for (pixels, labels), count in zip(sources, counts, strict=True):
        if count:
            chances = 1 / np.bincount(labels)[labels]
            chosen = rng.choice(len(labels), count, p=chances / chances.sum())
            images.append(pixels[chosen])
            wanted.append(labels[chosen])
    return np.concatenate(images), np.concatenate(wanted)


def tune_on_sources(
    start: Encoder,
    sources: Sequence[tuple[Rows, np.ndarray]],
    images: int,
    runtime: Runtime,
    checkpoint: Path,
) -> Encoder:
    """Train the whole network on `images` draws from (pixels, labels), with one cycle of AdamW."""
    network = load_network(start).to(runtime.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    example = torch.tensor(sources[0][0][:1], device=runtime.device)
    with torch.no_grad():
        width = network(example).shape[1]
    classes = 1 + max(int(labels.max()) for _, labels in sources)
    head = head_module(Head(width, None, [""] * classes)).to(runtime.device)
    trainer = Trainer([network, head], _PEAK_RATE)
    steps = math.ceil(images / _BATCH)
    cycle = max(steps + 1, _LEAST_CYCLE)
    schedule = OneCycleLR(
        trainer.optimizer, _PEAK_RATE, cycle, pct_start=_WARM_UP, cycle_momentum=False
    )
    distort = _distortion(network.side or example.shape[-1])

    def step(rng: np.random.Generator) -> float:
        pixels, labels = _draw(sources, rng)
        batch = augmented(torch.from_numpy(pixels), distort, rng).to(runtime.device)
        # The optimizer counts the steps, so the schedule catches up after a checkpoint.
        while schedule.last_epoch < trainer.optimizer.state[next(head.parameters())].get("step", 0):
            schedule.step()
        with runtime.autocast():
            features = network(batch)
        return trainer.step(head(features), labels, _SMOOTHING)

    network.train()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of catching up
        run_epochs(step, steps, 0, checkpoint=trainer.checkpoint(checkpoint))
    checkpoint.unlink(missing_ok=True)
    return start.with_weights(network.arrays())
