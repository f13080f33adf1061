"""What a tutorial does with images: tune a whole ResNet18 on the sources, then on the labels."""

from copy import deepcopy
from functools import lru_cache

import numpy as np
import timm
import torch
from PIL import Image
from torchvision.transforms import v2

from benchmarks.quality.families import Labelled, Task

_SIDE, _BATCH, _OWN = 96, 32, 12
_UPRIGHT = ("digits", "traffic signs")  # which nobody would mirror
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_normalised = v2.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)

Batch = tuple[torch.Tensor, torch.Tensor]


def _classes(task: Task) -> list[str]:
    return sorted({label for _, labels in task.domains.values() for label in labels})


def _loaded(task: Task, parts: list[Labelled]) -> Batch:
    files, names = (np.concatenate(side) for side in zip(*parts, strict=True))
    images = np.stack([Image.open(file).convert("RGB").resize((_SIDE, _SIDE)) for file in files])
    labels = np.searchsorted(_classes(task), names)
    return torch.tensor(images).permute(0, 3, 1, 2) / 255, torch.tensor(labels)


def _train(task: Task, network, parts: list[tuple[Batch, int]], steps: int, rate: float) -> None:
    """Each batch has so many images of each part."""
    vary = v2.Compose(
        [
            v2.RandomHorizontalFlip(0.5 * (task.family not in _UPRIGHT)),
            v2.RandomCrop(_SIDE, padding=6, padding_mode="reflect"),
            v2.ColorJitter(contrast=0.2),
        ]
    )
    optimizer = torch.optim.AdamW(network.train().parameters(), rate, weight_decay=0.01)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    for _ in range(steps):
        drawn = [(x[n], y[n]) for (x, y), count in parts for n in torch.randint(len(y), (count,))]
        images = _normalised(torch.stack([vary(image) for image, _ in drawn]).to(DEVICE))
        labels = torch.stack([label for _, label in drawn]).to(DEVICE)
        logits = network(images.contiguous(memory_format=torch.channels_last))
        torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1).backward()
        optimizer.step()
        optimizer.zero_grad()
        cycle.step()


@lru_cache(1)
def _on_sources(family: str, target: str, most: int | None) -> tuple[torch.nn.Module, Batch]:
    torch.manual_seed(0)
    task = Task(family, target, 0, "random", 0, most)
    network = timm.create_model("resnet18.a1_in1k", True, num_classes=len(_classes(task)))
    network = network.to(DEVICE, memory_format=torch.channels_last)
    sources = _loaded(task, list(task.sources.values()))
    _train(task, network, [(sources, _BATCH)], 110, 2e-3)
    return network, sources


def fine_tuned_accuracy(task: Task) -> float:
    network, sources = deepcopy(_on_sources(task.family, task.target, task.most))
    torch.manual_seed(task.seed)
    labelled, _, test = task.parts()
    _train(task, network, [(_loaded(task, [labelled]), _OWN), (sources, _BATCH - _OWN)], 30, 1e-3)
    images, labels = _loaded(task, [test])
    views = [images] if task.family in _UPRIGHT else [images, images.flip(3)]
    with torch.no_grad():
        chances = sum(network.eval()(_normalised(view.to(DEVICE))).softmax(1) for view in views)
    return float((chances.argmax(1).cpu() == labels).float().mean())
