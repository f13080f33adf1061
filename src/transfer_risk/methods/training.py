"""Train the paper's head at any depth, by one loop with one stopping rule and checkpoints."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from transfer_risk.core.errors import SolverError
from transfer_risk.core.jobs import progress
from transfer_risk.core.settings import Settings, SourceModelSettings, TrainingSettings
from transfer_risk.core.storage import Format, read_arrays, read_header, write_arrays
from transfer_risk.data.classes import UNLABELLED, same_classes
from transfer_risk.data.examples import Examples, assign_folds
from transfer_risk.methods.head import AdamW, Head, start_head
from transfer_risk.methods.model import Model
from transfer_risk.outcomes.classes import softmax, usual_sharpness

if TYPE_CHECKING:
    from transfer_risk.methods.tuning import Tuner

CHECKPOINT = Format("checkpoint", 1)
SECONDS_BETWEEN_CHECKPOINTS = 30.0  # little to lose, and seldom enough to cost nothing
_NEGLIGIBLE = 1e-12  # smaller errors would give denormal numbers, which are very slow
_MOST_FOR_TWIN, _TWINS_FOLDS = 5000, 5
_FACTORS = np.geomspace(0.02, 1, 40)

HeldOut = tuple[np.ndarray, np.ndarray]  # logits and labels


@dataclass(frozen=True)
class History:
    """The mean training loss of each epoch, and whether the stopping rule ended the run."""

    losses: list[float]
    converged: bool


def has_converged(losses: list[float], settings: TrainingSettings) -> bool:
    """Whether the last `patience` epochs beat the best earlier loss by under `tolerance`."""
    earlier = losses[: -settings.patience]
    recent = losses[-settings.patience :]
    return bool(earlier) and min(earlier) - min(recent) < settings.tolerance


class Checkpoint:
    """Where a long run keeps its state, and the two functions that give and restore that state."""

    def __init__(
        self,
        path: Path,
        state: Callable[[], dict[str, np.ndarray]],
        restore: Callable[[dict[str, np.ndarray]], None],
    ) -> None:
        self._path = path
        self._state = state
        self._restore = restore
        self._saved_at = time.monotonic()

    def resume(self) -> list[float]:
        """Return the losses of the epochs that are done."""
        if not self._path.exists():
            return []
        self._restore(read_arrays(self._path))
        return list(read_header(self._path, CHECKPOINT)["losses"])

    def save(self, losses: list[float], done: bool) -> None:
        if done or time.monotonic() - self._saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
            write_arrays(self._path, CHECKPOINT, self._state(), {"losses": losses})
            self._saved_at = time.monotonic()


def run_epochs(
    run_epoch: Callable[[int, np.random.Generator], float],
    epochs: int,
    seed: int,
    converged: Callable[[list[float]], bool] = lambda _: False,
    checkpoint: Checkpoint | None = None,
    title: str = "Training",
) -> History:
    """Run epochs, each of which returns its loss, until `converged` or for at most `epochs`.

    Each epoch has its own generator, so a resumed run equals an uninterrupted one.
    """
    losses = checkpoint.resume() if checkpoint else []
    for epoch in progress(range(len(losses), epochs), title):
        if converged(losses):
            break
        losses.append(run_epoch(epoch, np.random.default_rng([seed, epoch])))
        if not math.isfinite(losses[-1]):
            raise SolverError("Training diverged. Lower the learning rate.")
        if checkpoint:
            checkpoint.save(losses, len(losses) == epochs or converged(losses))
    return History(losses, converged(losses))


def in_batches(
    step: Callable[[np.ndarray, np.random.Generator], float], count: int, batch_size: int
) -> Callable[[int, np.random.Generator], float]:
    """Return an epoch that takes a step on each batch of `count` shuffled rows."""

    def run_epoch(_: int, rng: np.random.Generator) -> float:
        parts = np.array_split(rng.permutation(count), math.ceil(count / batch_size))
        return sum(step(rows, rng) * len(rows) for rows in parts) / count

    return run_epoch


def fit_head(head: Head, labelled: Examples, settings: TrainingSettings, seed: int) -> History:
    """Train `head` in place. It is given no other images, so it cannot stop on test images."""
    optimizer = AdamW(head.weights.values(), settings.learning_rate, settings.weight_decay)

    def step(rows: np.ndarray, _: np.random.Generator) -> float:
        features = labelled.features[rows]
        embedding = head.embedding(features)
        errors = softmax(head.logits_of(embedding))
        own = np.arange(len(rows)), labelled.labels[rows]
        loss = -np.log(errors[own] + np.finfo(float).tiny).mean()
        errors[own] -= 1
        errors[np.abs(errors) < _NEGLIGIBLE] = 0
        optimizer.step(head.gradients(features, embedding, errors / len(rows)))
        return float(loss)

    run_epoch = in_batches(step, len(labelled), settings.batch_size)
    return run_epochs(
        run_epoch, settings.max_epochs, seed, partial(has_converged, settings=settings)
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


@dataclass(frozen=True)
class Trained:
    """A model, its histories (the head's, then the backbone's if tuned) and its test accuracy."""

    model: Model
    histories: list[History]
    accuracy: float | None

    @property
    def warnings(self) -> list[str]:
        return [
            f"The head had not converged after {len(history.losses)} epochs. Raise max_epochs or "
            "the learning rate."
            for history in self.histories[:1]
            if not history.converged
        ]


def train_model(
    start: Model,
    examples: Examples,
    rows: np.ndarray,
    settings: TrainingSettings,
    seed: int,
    tuner: "Tuner | None" = None,
    test_rows: np.ndarray | None = None,
) -> Trained:
    """Train `start.head` in place on `rows`, then the backbone too if a tuner is given.

    `examples` holds the features that `start.backbone` gives. Test rows are read only after
    training has ended.
    """
    head = start.head
    assert isinstance(head, Head)
    histories = [fit_head(head, examples.take(rows), settings, seed)]
    model = start
    test = None if test_rows is None else examples.take(test_rows)
    if tuner is not None:
        # Imported here because timm takes seconds to load, and heads do not need it.
        from transfer_risk.encoders.network import load_network

        network = load_network(start.encoders[0])
        histories.append(tuner.tune(network, head, examples, rows, settings, seed))
        model = replace(start, backbone=start.encoders[0].with_weights(network.arrays()).backbone)
        if test is not None:
            test = replace(test, features=tuner.features(network, test_rows))
    return Trained(model, histories, None if test is None else head.accuracy(test))


def transferred_head(source: Head | None, sample: Examples, settings: Settings, seed: int) -> Head:
    """Return the head after the sample's labels, on frozen features. With no source, a new one."""
    labelled = sample.labelled()
    if inherits_classes(source, sample) and not labelled.class_counts().all():
        labelled = labelled.take(np.arange(0))  # some classes alone would teach it to forget others
    return tuned_head(source, labelled, settings, seed)


def inherits_classes(source: Head | None, sample: Examples) -> bool:
    return source is not None and same_classes(source.classes, sample.classes)


def twins_sample(examples: Examples) -> Examples:
    """Return as many of a source's labelled examples as a score or a twin needs."""
    rows = examples.labelled_rows()
    return examples.take(rows[:: -(-len(rows) // _MOST_FOR_TWIN) or 1])


def twins_answers(sample: Examples, settings: SourceModelSettings) -> HeldOut | None:
    """A source's head has seen all of it, so a twin is trained without a fifth, to answer that."""
    held_out = assign_folds(sample, _TWINS_FOLDS) == 0
    if not held_out.any():
        return None
    twin, rest = new_head(sample, settings, settings.seed), sample.take(held_out)
    fit_head(twin, sample.take(~held_out), settings, settings.seed)
    return twin.logits(rest.features), rest.labels


def honest_sharpness(answers: HeldOut | None) -> float | None:
    """Return the factor, of at most 1, under which held-out logits are as sure as they are right.

    A temperature of the greatest likelihood would follow a few wild rows instead.
    """
    if answers is None:
        return None
    logits, labels = answers
    accuracy = (np.sum(logits.argmax(1) == labels) + 1) / (len(labels) + 2)
    confidences = [softmax(factor * logits).max(1).mean() for factor in _FACTORS]
    return float(np.interp(accuracy, confidences, _FACTORS))


def head_sharpness(head: Head, sample: Examples, inherited: float | None) -> float:
    """A head is too sure of itself, by the factor that its source shows if it has one.

    With none, its scores get the spread that is usual for the class means.
    """
    if inherited is not None:
        return inherited
    logits = head.logits(sample.features)
    return usual_sharpness(logits - logits.mean(1, keepdims=True), sample.labels)


def head_shares(head: Head, sample: Examples) -> np.ndarray:
    """Return the class shares that the head sees in the pool, or with none, those of the labels."""
    pool = sample.features[sample.labels == UNLABELLED]
    sizes = head.probabilities(pool).sum(0) + 1 if len(pool) else sample.class_counts()
    return sizes / sizes.sum()
