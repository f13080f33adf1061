"""The efforts for images: encode the sources in growing parts, or tune an encoder on them."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import safetensors.numpy

from transfer_risk.core.arrays import Subset, batches
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.classes import encode_labels, positions
from transfer_risk.encoders.encoder import Encoder, find_image_encoder
from transfer_risk.engine.lesson import Lesson
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Task

log = logging.getLogger(__name__)
FIRST_IMAGES = 100  # of all sources together
MOST_PER_CLASS = 40  # of one source, since more cost time and add little
MOST_IMAGES = 600  # if that is more, so that a source of a few broad classes keeps their variety
_SETTLED = 0.01  # the share of the target's predictions that twice the images may change
_DECODED = 512  # images at a time, which bounds the memory
TUNED = "hf:timm/resnet18.a1_in1k:64"
TUNING_VERSION = 2  # raise it when a change to the code changes the tuned weights


def _part(source: Source, per_class: float) -> Source:
    """Choose by content, so that new names, a new order or a few more images reuse the cache."""
    if (data := source.whole.data) is None:
        return source
    most = int(min(per_class, max(MOST_PER_CLASS, MOST_IMAGES // len(data.classes))))
    order = np.argsort(data.digests, kind="stable")
    parts = [order[data.labels[order] == label][:most] for label in range(len(data.classes))]
    if len(rows := np.sort(np.concatenate(parts))) == len(data):
        return source.whole
    return replace(source, data=data.take(rows), thinned_from=source.whole)


def _with_parts(task: Task, per_class: float) -> Task:
    return replace(task, sources=tuple(_part(source, per_class) for source in task.sources))


def _images(task: Task) -> int:
    return sum(len(source.data or ()) for source in task.sources)


def _predictions(task: Task) -> np.ndarray:
    """No label has a say in them, since every fold learns from the images that they choose."""
    materials, plan = Materials(task), task.plan(task.sources)
    guide = Lesson(materials, plan, materials.relations.splitter(plan).strictest_fold()).guide
    return guide.predictor.logits(task.features(plan, task.sample)).argmax(1)


def _grown(task: Task) -> Task:
    """A few labels are too noisy to show a small gain. A gain must change predictions, though."""
    largest = _with_parts(task, np.inf)
    is_taught = (positions(task.classes, task.source_classes) >= 0).all()
    if len(task.classes) < 2 or not is_taught or task.settings.input_transports != ["identity"]:
        return largest
    classes = sum(len(source.classes) for source in task.sources if source.data)
    per_class, before = max(2, FIRST_IMAGES // classes), None
    while _images(larger := _with_parts(task, 2 * per_class)) < _images(largest):
        if before is None:
            before = _predictions(_with_parts(task, per_class))
        after = _predictions(larger)
        if np.mean(after != before) <= _SETTLED:
            return larger
        per_class, before = 2 * per_class, after
    return largest


def thinned(task: Task) -> Task:
    """Return the task with as much of each source as is worth the default encoder's time.

    Other efforts, methods and encoders learn from every example.
    """
    plan = task.settings.plan
    is_default = plan.effort == "standard" and plan.method == "stack" and not plan.encoders
    if not (is_default and task.target.modality.has_pixels and _images(task)):
        return task
    return _grown(task)


def tuned_encoder(materials: Materials, sources: Sequence[Source]) -> Encoder:
    """It never sees the target, so the forecast stays honest and new labels do not redo it."""
    task = materials.task
    workspace, images = task.workspace, task.settings.plan.tuning_images
    start = task.encoders[0] if task.settings.plan.encoders else find_image_encoder(TUNED, 0)
    classes = encode_labels([name for source in sources for name in source.classes])[1]
    sets, every_fold = {}, materials.relations.splitter(task.plan(sources)).strictest_fold()
    for source in sources:
        data, rows = source.data, materials.allowed_rows(source, task.encoders, every_fold)
        assert data is not None
        labels = positions(source.classes, classes)[data.labels[rows]]
        sets[fingerprint(data.digests[rows], labels)] = Subset(data.pixels, rows), labels
    key = fingerprint(TUNING_VERSION, start.key, images, sorted(sets))
    if known := workspace.cache.get(f"tuned/{key}"):
        tuned = start.with_weights(safetensors.numpy.load(known))
    else:
        from transfer_risk.methods.source_tuning import tune_on_sources

        log.info("Tuning %s on %s.", start.name, ", ".join(source.name for source in sources))
        for pixels, _ in sets.values():  # decode in parallel now, not a few images at each step
            for batch in batches(len(pixels), _DECODED):
                pixels[np.arange(len(pixels))[batch]]
        checkpoint = workspace.cache.checkpoints / f"{key}.safetensors"
        ordered, runtime = [sets[name] for name in sorted(sets)], workspace.extractor.resolve()
        tuned = tune_on_sources(start, ordered, images, runtime, checkpoint)
        workspace.cache.write(
            {f"tuned/{key}": safetensors.numpy.save(tuned.backbone.tensors or {})}
        )
    return replace(tuned, backbone=replace(tuned.backbone, origin=f"tuned {start.backbone.origin}"))
