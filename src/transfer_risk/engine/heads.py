"""The paper's head, bound to a task and a plan."""

from dataclasses import replace

import numpy as np
import safetensors.numpy

from transfer_risk.core.cache import code_version
from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.classes import class_keys, positions
from transfer_risk.data.examples import Examples
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, Task
from transfer_risk.methods.head import Head, start_head
from transfer_risk.methods.model import Model
from transfer_risk.methods.predictors import Mixture
from transfer_risk.methods.training import HeadTrial, fit_head, new_head, train_model


def _trained_head(task: Task, source: Source, examples: Examples) -> Head:
    settings, cache = task.settings.source_model, task.workspace.cache
    if settings.depth != "head":
        raise InputError(
            "source_model.depth must be head here. To tune a source's backbone, run "
            "`train --depth` with that source as the target, then give model:PATH."
        )
    examples = examples.take(task.overlaps.of(source).source_rows)
    content = (examples.features, examples.labels, settings.model_dump())
    key = "head/" + fingerprint(code_version("methods", "engine"), *content)
    if not (stored := cache.get(key)):
        head = new_head(examples, settings, settings.seed)
        converged = np.array([fit_head(head, examples, settings, settings.seed).converged])
        stored = safetensors.numpy.save(head.arrays() | {"converged": converged})
        cache.write({key: stored})
    arrays = safetensors.numpy.load(stored)
    if not arrays["converged"][0]:
        task.workspace.warn(
            f"The paper's head for {source.name} had not converged after {settings.max_epochs} "
            "epochs. Raise source_model.max_epochs or its learning rate."
        )
    return Head.from_arrays(arrays, examples.classes)


def source_head(task: Task, source: Source, encoders: tuple[Encoder, ...]) -> Head:
    """Return the source's classifier as a head. A pretrained encoder's has no classes."""
    if source.data:
        return _trained_head(task, source, source.data.examples(encoders))
    width = task.target.joined(encoders, rows=slice(1)).shape[1]
    if source.model is None:
        return Head(width, None, ())
    source.model.require_width(task.target.name, width)
    model = source.model.head
    if isinstance(model, Mixture):
        model = model.members[0].scaled(model.factor)
    arrays = model.arrays()
    if not isinstance(model, Head):
        bias = model.logits(np.zeros((1, width)))[0]
        arrays = {"output.weight": arrays["weight"], "output.bias": bias}
    order = np.argsort(class_keys(source.classes), kind="stable")
    arrays |= {name: arrays[name][order] for name in ("output.weight", "output.bias")}
    return Head.from_arrays(arrays, [source.classes[place] for place in order])


def for_target(task: Task, source: Source, head: Head) -> Head:
    """A target with no labels can only use a head that already predicts all of its classes."""
    if task.counts.any():
        return head
    if not head.classes or (positions(task.classes, head.classes) < 0).any():
        raise InputError(
            f"{task.target.name} has no labels, so every source must have its classes, and "
            f"{source.name} has {'different ones' if head.classes else 'none'}. Label a few "
            "examples of each class, or name classes that all sources know with --shares."
        )
    return head.restricted_to(task.classes)


class HeadLearner(HeadTrial):
    def __init__(self, materials: Materials, plan: Plan) -> None:
        task, self.notes = materials.task, list[str]()
        self.task, self.plan, self._start = task, plan, None
        for source in plan.sources:
            self._start = for_target(task, source, source_head(task, source, plan.encoders))
        self._examples = task.examples(plan.encoders, plan.transport)
        sample = self._examples.take(task.sample)
        super().__init__(self._start, sample, task.settings, task.seed, task.shares)
        self.sources = {source.name: 1.0 for source in plan.sources}
        self.encoders = plan.even_weights

    def model(self, weights: np.ndarray) -> Model:
        task, plan, examples = self.task, self.plan, self._examples
        schedule, tuner, rows = task.settings.transfer, None, examples.labelled_rows()
        if self._start is None:
            head = new_head(examples, task.settings.source_model, task.seed)
        else:
            head = start_head(self._start, examples.take(rows))
        model = task.model(plan, head)
        if not len(rows):
            facts = {"epochs": 0, "training_loss": 0.0, "converged": True}
            return replace(model, head=head.scaled(self.factor), provenance=facts)
        if schedule.depth != "head":
            from transfer_risk.methods.tuning import Tuner

            if not task.target.modality.has_pixels or len(plan.encoders) > 1:
                raise InputError(
                    f"The depth {schedule.depth} needs images and one encoder. Use head."
                )
            pixels, workspace = plan.transport(task.target.pixels), task.workspace
            runtime = workspace.extractor.resolve()
            tuner = Tuner(pixels, schedule.depth, runtime, workspace.cache.checkpoints)
        trained = train_model(model, examples, rows, schedule, task.seed, tuner)
        task.workspace.warn(*trained.warnings)
        if tuner is not None:
            tuner.discard_checkpoints()
        facts = {
            "epochs": sum(len(history.losses) for history in trained.histories),
            "training_loss": trained.histories[-1].losses[-1],
            "converged": all(history.converged for history in trained.histories),
        }
        return replace(trained.model, head=head.scaled(self.factor), provenance=facts)
