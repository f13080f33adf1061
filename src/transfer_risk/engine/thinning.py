"""Encode only as much of a large source of images as still helps the default effort."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.dataset import Dataset
from transfer_risk.engine.sources import Source
from transfer_risk.engine.workspace import Workspace

log = logging.getLogger(__name__)

# docs/benchmarks.md gives what fewer would cost.
MOST_PER_CLASS = 40
LEAST_IMAGES = 600  # so that a source of a few broad classes keeps their variety


def kept_rows(data: Dataset) -> np.ndarray:
    """Choose by content, so that new names, a new order or a few more images reuse the cache."""
    most = max(MOST_PER_CLASS, LEAST_IMAGES // len(data.classes))
    order = np.argsort(data.digests, kind="stable")
    parts = [order[data.labels[order] == label][:most] for label in range(len(data.classes))]
    return np.sort(np.concatenate(parts))


def thinned(
    workspace: Workspace, source: Source, encoders: Callable[[], tuple[Encoder, ...]]
) -> Source:
    """Other efforts, methods and encoders learn from every example."""
    settings, data = workspace.settings, source.data
    is_default = settings.plan.effort == "standard" and settings.plan.method == "stack"
    if not (data and data.modality.has_pixels and is_default) or settings.plan.encoders:
        return source
    rows = kept_rows(data)
    if len(data) <= LEAST_IMAGES or len(rows) == len(data):
        return source
    log.info(
        f"Learning from {len(rows):,} of the {len(data):,} images of {source.name}, since more "
        "add little. --effort thorough uses them all."
    )
    part = workspace.load_like(data, data.domain.take(rows), encoders)
    return replace(source, data=part, thinned_from=source)
