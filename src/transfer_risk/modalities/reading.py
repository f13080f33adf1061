"""The one list of modalities, and the way from whatever a user passes as data to a Dataset."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from transfer_risk.core.arrays import as_feature_rows
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.folders import has_image_suffix
from transfer_risk.data.formats import READERS
from transfer_risk.data.headers import has_usual_role
from transfer_risk.data.labels import clean_labels, doubtful_classes
from transfer_risk.data.records import frame_records, is_frame, object_records
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.modalities.dataset import Dataset, join
from transfer_risk.modalities.features import FEATURES
from transfer_risk.modalities.files import FileReader
from transfer_risk.modalities.images.modality import IMAGES
from transfer_risk.modalities.modality import Modality
from transfer_risk.modalities.tables.modality import TABLES
from transfer_risk.modalities.text import TEXT

# An object in memory goes to the first that takes it.
MODALITIES: tuple[Modality, ...] = (TEXT, IMAGES, TABLES, FEATURES)


def modality_of(encoders: Sequence[Encoder]) -> Modality:
    """Return the kind of example that a model takes. A table's later encoders read its text."""
    return next(modality for modality in MODALITIES if modality.name == encoders[0].modality)


@dataclass(frozen=True)
class Features:
    """Features shaped (n, d) and, if known, n labels. An unlabelled row has the label None."""

    values: ArrayLike
    labels: Sequence[Any] | np.ndarray | None = None


# A path; features, texts or images; (examples, labels); or a list of any of these.
Data = str | Path | Features | tuple[Any, Any] | np.ndarray | Image.Image | Sequence[Any] | Dataset


def _looks_like_path(item: Any) -> bool:
    if not isinstance(item, str):
        return isinstance(item, Path)
    named = has_image_suffix(Path(item)) or Path(item).suffix.lower() in READERS
    return (named and " " not in item) or os.path.exists(os.path.expanduser(item))  # noqa: PTH110, PTH111


def _is_pair_of_texts(item: Any) -> bool:
    texts = isinstance(item, tuple | list) and item and all(isinstance(one, str) for one in item)
    return bool(texts) and not all(map(_looks_like_path, item))


def _is_list_of_parts(data: Any) -> bool:
    if not (isinstance(data, list | tuple) and data):
        return False
    return (
        all(map(_looks_like_path, data))
        or any(isinstance(part, tuple | Features) or is_frame(part) for part in data)
        or all(getattr(part, "ndim", 0) == 2 and "int8" not in str(part.dtype) for part in data)
    )


def _in_memory(name: str, data: Any, columns: ColumnSettings, labelled: bool) -> Dataset:
    files = FileReader(MODALITIES, columns, labelled)
    if is_frame(data):
        return files.table(Path(name), frame_records(data))
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return files.table(Path(name), object_records(Path(name), data))
    is_column = len(getattr(data, "shape", ())) == 1 and len(data)
    if is_column and isinstance(next(iter(data)), str | bytes | Path | list | np.ndarray):
        data = list(data)  # a column of strings or of arrays
    if isinstance(data, list) and any(_is_pair_of_texts(item) for item in data):
        raise InputError(f"{name} holds pairs of texts. Join each pair into one text.")
    if _is_list_of_parts(data):
        parts = [read_dataset(name, part, columns, labelled) for part in data]
        whole = join(name, parts)
        # A part whose labels are all -1 is unlabelled only beside the others.
        if any(set(part.label_texts) - {None} == {"-1"} for part in parts):
            return replace(
                whole, label_texts=clean_labels(whole.label_texts, name, columns.outcome)
            )
        return whole
    for modality in MODALITIES:
        items = modality.from_memory(name, data)
        if items is not None:
            break
    return Dataset(name, modality, items, [None] * len(items))


def _without_label(examples: Any, labels: Any, columns: ColumnSettings) -> ColumnSettings:
    """A frame that comes with its labels may still hold the column that they were taken from."""
    title = getattr(labels, "name", None)
    if is_frame(examples) and isinstance(title, str) and title in examples.columns:
        return columns.model_copy(update={"label": title})
    return columns


def read_inputs(name: str, frame: Any, columns: ColumnSettings) -> Dataset:
    """Read a frame in which no column holds labels, paths or texts, whatever its title.

    With a gap, even numbered columns are a table.
    """
    import pandas as pd  # slow to load

    titles = list(map(str, frame.columns))
    has_gaps = any(pd.isna(frame[title].to_numpy()).any() for title in frame.columns)
    if not columns.inputs and (has_gaps or any(map(has_usual_role, titles))):
        columns = columns.model_copy(update={"inputs": titles})
    return _in_memory(name, frame, columns, labelled=False)


def with_labels(data: Dataset, labels: Any, outcome: str) -> Dataset:
    cleaned = clean_labels(labels, data.name, outcome)
    if len(cleaned) != len(data):
        raise InputError(
            f"{data.name} has {len(data)} examples, but {len(cleaned)} labels. Give one label "
            "per row."
        )
    doubts = doubtful_classes(cleaned, data.name, outcome)
    return replace(data, label_texts=cleaned).with_warnings(doubts)


def read_dataset(
    name: str, data: Data, columns: ColumnSettings | None = None, labelled: bool = True
) -> Dataset:
    """Read any form of data. With `labelled` false, its labels are ignored."""
    columns = columns or ColumnSettings()
    labels = None
    if isinstance(data, Dataset):
        domain = data
    elif isinstance(data, str | Path):
        domain = FileReader(MODALITIES, columns, labelled).path(data)
    elif isinstance(data, Features):
        rows = as_feature_rows(data.values, name)
        labels = data.labels
        domain = Dataset(name, FEATURES, rows, [None] * len(rows))
    elif isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], str | Path):
        examples, labels = data
        domain = _in_memory(name, examples, _without_label(examples, labels, columns), False)
    else:
        domain = _in_memory(name, data, columns, labelled)
    if labels is not None and labelled:
        domain = with_labels(replace(domain, name=name), labels, columns.outcome)
    return replace(domain if labelled else domain.without_labels(), name=name)


def read_in_blocks(name: str, data: Data, columns: ColumnSettings) -> Iterator[Dataset]:
    """Read examples without their labels. A long file comes a part at a time."""
    if not isinstance(data, str | Path):
        return iter([read_dataset(name, data, columns, labelled=False)])
    parts = FileReader(MODALITIES, columns, labelled=False).blocks(data)
    return (replace(part, name=name) for part in parts)
