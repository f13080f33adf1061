"""What a model remembers of its training examples, and whether new examples overlap with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from transfer_risk.data.examples import overlap_beyond_chance, short_digests
from transfer_risk.data.footprints import (
    GROUPS_PER_BUCKET,
    ROWS_PER_BUCKET,
    Shared,
    name_hashes,
    shared_with,
    sketch_of,
)
from transfer_risk.engine.sources import Source
from transfer_risk.methods.model import Model
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.links import group_names


def with_footprint(
    model: Model, target: Dataset, sources: Sequence[Source], is_stored: bool = True
) -> Model:
    """An example keeps its own hash, unless it could be guessed and the model `is_stored`.

    Such rows get a sketch, and so do the groups.
    """
    sets = [target, *(source.data for source in sources if source.data)]
    hashes = np.concatenate([short_digests(data.digests[data.labels >= 0]) for data in sets])
    sketches = {}
    if names := [name for data in sets for name in group_names(data)]:
        sketches["groups"] = sketch_of(name_hashes(names), GROUPS_PER_BUCKET)
    if is_stored and target.modality.can_be_guessed(target):
        sketches["rows"], hashes = sketch_of(hashes, ROWS_PER_BUCKET), hashes[:0]
    earlier = [source.model.trained_on for source in sources if source.model]
    hashes = np.concatenate([hashes, *(one for one in earlier if one is not None)])
    return replace(model, trained_on=np.sort(hashes), sketches=sketches)


@dataclass(frozen=True)
class Recollection:
    """`marks` are the examples that a model surely saw. A sketch gives only `rows` and `groups`."""

    marks: np.ndarray
    is_beyond_chance: bool
    rows: Shared | None
    groups: Shared | None


def _sketched_rows(sketch: np.ndarray, data: Dataset, hashes: np.ndarray) -> Shared:
    """Plain rows that are equal among themselves are equal to the training rows by chance too."""
    found = shared_with(sketch, hashes)
    if data.is_distinctive:
        return found
    repeats = (len(hashes) - found.total + 1) / len(hashes)
    by_chance = min(1.0, 2 * repeats * ROWS_PER_BUCKET * len(sketch) / len(hashes))
    return replace(found, count=max(0.0, found.count - by_chance * found.total))


def recollection(model: Model, data: Dataset) -> Recollection:
    """`data` must have been decoded for the model."""
    hashes, names = short_digests(data.digests), group_names(data)
    known = hashes[:0] if model.trained_on is None else model.trained_on
    marks = np.isin(hashes, known)
    is_same_photo = bool(marks.any()) and data.modality.has_pixels
    is_beyond_chance = is_same_photo or overlap_beyond_chance(hashes, known)
    rows, groups = (model.sketches.get(name) for name in ("rows", "groups"))
    return Recollection(
        marks & (is_beyond_chance or data.is_distinctive),
        is_beyond_chance,
        None if rows is None else _sketched_rows(rows, data, hashes),
        None if groups is None or not names else shared_with(groups, name_hashes(names)),
    )
