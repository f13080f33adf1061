"""The training loop, with its stopping rule and its checkpoints."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from transfer_risk.data.examples import Examples
from transfer_risk.data.storage import Format, read_arrays, read_header, write_arrays
from transfer_risk.errors import SolverError
from transfer_risk.jobs.progress import progress
from transfer_risk.methods.head import Head, start_head
from transfer_risk.methods.optimizer import AdamW
from transfer_risk.settings import Settings, SourceModelSettings, TrainingSettings

CHECKPOINT = Format("checkpoint", 1)
SECONDS_BETWEEN_CHECKPOINTS = 30.0


@dataclass(frozen=True)
class History:
    """The mean training loss of each epoch, and whether the stopping rule ended the run."""

    losses: list[float]
    converged: bool


def has_converged(losses: list[float], settings: TrainingSettings) -> bool:
    """Whether the last `patience` epochs beat the best earlier loss by under `tolerance`."""
    earlier, recent = losses[: -settings.patience], losses[-settings.patience :]
    return bool(earlier) and min(earlier) - min(recent) < settings.tolerance


def fit(
    logits_of: Callable[[np.ndarray, np.random.Generator], torch.Tensor],
    labels: np.ndarray,
    optimizer: AdamW,
    settings: TrainingSettings,
    epochs: int,
    seed: int,
    checkpoint: Path | None = None,
) -> History:
    """Minimise cross-entropy until the training loss levels off, for at most `epochs`.

    Each epoch has its own generator, so a resumed run equals an uninterrupted one.
    """
    losses: list[float] = []
    if checkpoint and checkpoint.exists():
        losses = read_header(checkpoint, CHECKPOINT)["losses"]
        optimizer.restore(read_arrays(checkpoint))
    saved_at = time.monotonic()
    for epoch in progress(range(len(losses), epochs), "Epochs"):
        if has_converged(losses, settings):
            break
        rng = np.random.default_rng([seed, epoch])
        total = 0.0
        steps = math.ceil(len(labels) / settings.batch_size)
        for rows in progress(np.array_split(rng.permutation(len(labels)), steps), "Batches"):
            logits = logits_of(rows, rng)
            loss = nn.functional.cross_entropy(logits, torch.tensor(labels[rows]).to(logits.device))
            optimizer.step(loss)
            total += loss.item() * len(rows)
        if not math.isfinite(total):
            raise SolverError("Training diverged. Lower the learning rate.")
        losses.append(total / len(labels))
        done = len(losses) == epochs or has_converged(losses, settings)
        if checkpoint and (done or time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS):
            write_arrays(checkpoint, CHECKPOINT, optimizer.arrays(not done), {"losses": losses})
            saved_at = time.monotonic()
    return History(losses, has_converged(losses, settings))


def fit_head(head: Head, labelled: Examples, settings: TrainingSettings, seed: int) -> History:
    """Train `head` in place. It is given no other images, so it cannot stop on test images."""
    features = torch.from_numpy(labelled.features)
    optimizer = AdamW(head.parameters(), settings.learning_rate, settings.weight_decay)
    return fit(
        lambda rows, _: head(features[rows]),
        *(labelled.labels, optimizer, settings, settings.max_epochs, seed),
    )


def new_head(examples: Examples, settings: SourceModelSettings, seed: int) -> Head:
    return Head(examples.features.shape[1], settings.hidden, examples.classes, seed)


def tuned_head(source: Head | None, labelled: Examples, settings: Settings, seed: int = 0) -> Head:
    """Return the source's head, or with no source a new one, trained on the labels."""
    head = (
        start_head(source, labelled) if source else new_head(labelled, settings.source_model, seed)
    )
    if len(labelled):
        fit_head(head, labelled, settings.transfer, seed)
    return head
