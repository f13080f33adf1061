"""The thorough effort: one more encoder, tuned on the sources and cached."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import safetensors.numpy

from transfer_risk.core.arrays import Subset
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.classes import encode_labels, positions
from transfer_risk.encoders.encoder import Encoder, find_image_encoder
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Task

log = logging.getLogger(__name__)

TUNED = "hf:timm/resnet18.a1_in1k:64"
TUNING_VERSION = 2  # raise it when a change to the code changes the tuned weights


def tuned_encoder(task: Task, sources: Sequence[Source]) -> Encoder:
    """It never sees the target, so the forecast stays honest and new labels do not redo it."""
    workspace, images = task.workspace, task.settings.plan.tuning_images
    start = task.encoders[0] if task.settings.plan.encoders else find_image_encoder(TUNED, 0)
    classes = encode_labels([name for source in sources for name in source.classes])[1]
    sets = {}
    for source in sources:
        data, rows = source.data, task.overlaps.of(source).source_rows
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
            for first in range(0, len(pixels), 512):
                pixels[np.arange(first, min(first + 512, len(pixels)))]
        checkpoint = workspace.cache.checkpoints / f"{key}.safetensors"
        ordered, runtime = [sets[name] for name in sorted(sets)], workspace.extractor.resolve()
        tuned = tune_on_sources(start, ordered, images, runtime, checkpoint)
        workspace.cache.write(
            {f"tuned/{key}": safetensors.numpy.save(tuned.backbone.tensors or {})}
        )
    return replace(tuned, backbone=replace(tuned.backbone, origin=f"tuned {start.backbone.origin}"))
