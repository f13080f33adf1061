"""Tune a network and its linear head on a fixed list of batches, with one cycle of AdamW."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from transfer_risk.encoders.encoder import Encoder
from transfer_risk.encoders.network import load_network
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.methods.training import run_epochs
from transfer_risk.methods.tuning import Trainer

Arrays = dict[str, np.ndarray]

_WARM_UP = 0.25  # of the steps
_SMOOTHING = 0.1
_SHIFT = 1 / 16  # of the side
_CONTRAST = 0.2


@dataclass(frozen=True)
class Course:
    """`batch` gives each step's pixels and classes. `moves` are transports that keep the class."""

    batch: Callable[[int], tuple[np.ndarray, np.ndarray]]
    steps: int
    classes: int
    peak_rate: float
    moves: tuple[str, ...]
    title: str


def rate_at(progress: float) -> float:
    """Return the part of the peak rate, which rises in a line and then falls as a cosine."""
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2


def varied(images: torch.Tensor, moves: tuple[str, ...], rng: np.random.Generator) -> torch.Tensor:
    """Shift each image, change its contrast, and make each move with a chance of one half."""
    side, reach = images.shape[-1], round(_SHIFT * images.shape[-1])
    found = []
    for image in nn.functional.pad(images, [reach] * 4, "reflect"):
        top, left = rng.integers(2 * reach + 1, size=2)
        view = image[:, top : top + side, left : left + side]
        for move in moves:
            if rng.integers(2):
                turns = 0 if move == "flip" else int(move.removeprefix("rotate_")) // 90
                view = view.rot90(turns, (1, 2)) if turns else view.flip(2)
        found.append(view.mean().lerp(view, rng.uniform(1 - _CONTRAST, 1 + _CONTRAST)))
    return torch.stack(found).clamp(0, 255)


def _halved(values: np.ndarray) -> np.ndarray:
    """Half precision is enough for the kernels, which are nearly all of a stored network."""
    return np.ascontiguousarray(values, np.float16) if values.ndim > 1 else values


def tune(
    start: Encoder, head: Arrays | None, course: Course, runtime: Runtime, checkpoint: Path
) -> Arrays:
    """Return the weights, named `body.*` and `head.*`. With no `head`, it starts from zero."""
    network = load_network(start).to(runtime.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def images_of(pixels: np.ndarray) -> torch.Tensor:
        return network.resized(torch.from_numpy(pixels).to(runtime.device))

    if head is None:
        with torch.no_grad():
            width = network(images_of(course.batch(0)[0][:1])).shape[1]
        head = {"weight": np.zeros((course.classes, width)), "bias": np.zeros(course.classes)}
    linear = nn.Linear(1, 1, device="meta")
    for name, values in head.items():
        setattr(linear, name, nn.Parameter(torch.tensor(values).float().to(runtime.device)))
    trainer = Trainer([network, linear], course.peak_rate)

    def step(number: int, rng: np.random.Generator) -> float:
        pixels, labels = course.batch(number)
        [group] = trainer.optimizer.param_groups
        group["lr"] = course.peak_rate * rate_at((number + 0.5) / course.steps)
        images = varied(images_of(pixels), course.moves, rng)
        with runtime.autocast():
            features = network(images)
        return trainer.step(linear(features), labels, _SMOOTHING)

    network.train()
    kept = trainer.checkpoint(checkpoint)
    run_epochs(step, course.steps, 0, checkpoint=kept, title=course.title)
    body = {f"body.{name}": _halved(values) for name, values in network.arrays().items()}
    return body | {f"head.{name}": v.cpu().numpy() for name, v in linear.state_dict().items()}
