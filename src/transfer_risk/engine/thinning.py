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

# docs/benchmarks.md gives what these cost.
MOST_PER_CLASS = 40  # of all sources together
LEAST_IMAGES = 420  # of all sources together, so that a few broad classes keep their variety
_LEAST_PER_CLASS = 5  # of one source


def most_per_class(classes: int, sources: int) -> int:
    return max(_LEAST_PER_CLASS, max(MOST_PER_CLASS, LEAST_IMAGES // classes) // sources)


def kept_rows(data: Dataset, sources: int) -> np.ndarray:
    """Choose by content, so that new names, a new order or a few more images reuse the cache."""
    most = most_per_class(len(data.classes), sources)
    order = np.argsort(data.digests, kind="stable")
    parts = [order[data.labels[order] == label][:most] for label in range(len(data.classes))]
    return np.sort(np.concatenate(parts))


def thinned(
    workspace: Workspace, source: Source, sources: int, encoders: Callable[[], tuple[Encoder, ...]]
) -> Source:
    """It is one of so many `sources`. Other efforts, methods and encoders use every example."""
    settings, data = workspace.settings, source.data
    is_default = settings.plan.effort == "standard" and settings.plan.method == "stack"
    if not (data and data.modality.has_pixels and is_default) or settings.plan.encoders:
        return source
    rows = kept_rows(data, sources)
    if len(data) * sources <= LEAST_IMAGES or len(rows) == len(data):
        return source
    log.info(
        f"Learning from {len(rows):,} of the {len(data):,} images of {source.name}, since more "
        "add little. --effort thorough uses them all."
    )
    part = workspace.load_like(data, data.domain.take(rows), encoders)
    return replace(source, data=part, thinned_from=source)
