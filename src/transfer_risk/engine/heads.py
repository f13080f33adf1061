"""The paper's head, bound to a task and a plan."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import safetensors.numpy

from transfer_risk.core.cache import code_version
from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.classes import class_keys, positions
from transfer_risk.data.examples import Examples
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.allowance import Allowance
from transfer_risk.engine.guides import Guide
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Task
from transfer_risk.forecast.splitter import WHOLE, Fold
from transfer_risk.methods.head import Head
from transfer_risk.methods.training import (
    fit_head,
    head_shares,
    honest_sharpness,
    inherits_classes,
    new_head,
    transferred_head,
    twins_answers,
    twins_sample,
)


def _trained_head(task: Task, source: Source, examples: Examples) -> Head:
    settings, cache = task.settings.source_model, task.workspace.cache
    if settings.depth != "head":
        raise InputError(
            "source_model.depth must be head here. To tune a source's backbone, run "
            "`train --depth` with that source as the target, then give model:PATH."
        )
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


def source_head(
    materials: Materials, source: Source, encoders: tuple[Encoder, ...], fold: Fold = WHOLE
) -> Head:
    """Return the source's classifier as a head. A pretrained encoder's has no classes."""
    task = materials.task
    if source.data:
        examples, rows = (
            source.data.examples(encoders),
            materials.allowed_rows(source, encoders, fold),
        )
        if fold is WHOLE and not examples.take(rows).class_counts().all():
            rows = examples.labelled_rows()  # a head needs every class, even from copies
        return _trained_head(task, source, examples.take(rows))
    sample = task.target.joined(encoders, rows=task.sample)
    if source.model is None:
        return Head(sample.shape[1], None, ())
    source.model.require_width(task.target.name, sample.shape[1])
    model = source.model.head
    heads = [one for one in (model, *getattr(model, "members", ())) if isinstance(one, Head)]
    if heads:
        arrays = heads[0].arrays()
    else:  # the line that agrees with it at the target's centre
        weight = model.slopes(sample)
        bias = model.logits(sample).mean(0) - weight @ sample.mean(0)
        arrays = {"output.weight": weight, "output.bias": bias}
    arrays = dict(arrays)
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


def starting_head(allowed: Allowance) -> Head | None:
    """Return the head of the plan's one source, as the allowed rows train it."""
    for source in allowed.plan.sources:
        if source.data and not (allowed.fold is WHOLE or allowed.whole_part(source)):
            break
        head = source_head(allowed.materials, source, allowed.plan.encoders, allowed.fold)
        if allowed.counts.any() or inherits_classes(head, target_examples(allowed)):
            return head
        return for_target(allowed.task, source, head)
    return None


def inherited_sharpness(allowed: Allowance) -> float | None:
    """Return the sharpness that the allowed rows of the plan's one source give its head."""
    [source], encoders = allowed.plan.sources, allowed.plan.encoders
    if source.data is None:
        return None
    rows = allowed.materials.allowed_rows(source, encoders, allowed.fold)
    sample = twins_sample(source.data.examples(encoders).take(rows))
    settings, kind = allowed.task.settings.source_model, cast(Any, float | None)
    content = sample.features, sample.labels, settings.model_dump()
    return allowed.task.workspace.cache.remember(
        "sharpness/" + fingerprint(code_version("methods"), *content),
        kind,
        lambda: honest_sharpness(twins_answers(sample, settings)),
    )


def target_examples(allowed: Allowance) -> Examples:
    """Return the sample without its hidden rows."""
    task, plan = allowed.task, allowed.plan
    examples = task.examples(plan.encoders, plan.transport).take(task.sample[allowed.shown])
    return replace(examples, labels=allowed.shown_labels)


def head_guide(allowed: Allowance) -> Guide:
    """The paper's head takes its one source as it is, and gives every encoder the same weight."""
    task, plan, start = allowed.task, allowed.plan, starting_head(allowed)
    sample = target_examples(allowed)
    head = transferred_head(start, sample, task.settings, task.seed)
    return Guide(
        head,
        dict.fromkeys(plan.sources, 1.0),
        {source.name: 1.0 for source in plan.sources},
        plan.even_weights,
        np.full(len(task.classes), inherits_classes(start, sample)),
        np.ones(len(task.classes), bool),
        head_shares(head, sample) if allowed.given_shares is None else allowed.given_shares,
    )
