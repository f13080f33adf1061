"""Encode the sources' images in growing parts, since the default encoder is slow."""

from dataclasses import replace

import numpy as np

from transfer_risk.data.classes import positions
from transfer_risk.engine.lesson import Lesson
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Task

FIRST_IMAGES = 100  # of all sources together
MOST_PER_CLASS = 40  # of one source, since more cost time and add little
MOST_IMAGES = 600  # if that is more, so that a source of a few broad classes keeps their variety
_SETTLED = 0.01  # the share of the target's predictions that twice the images may change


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
