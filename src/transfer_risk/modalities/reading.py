"""Turn whatever a user passes as data into a Domain."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from transfer_risk.core.arrays import as_feature_rows
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.folders import ARCHIVES, find_files, folder_labels
from transfer_risk.data.image_names import has_image_suffix, is_image
from transfer_risk.data.label_files import LabelFile, interpret, read_label_file
from transfer_risk.data.labels import clean_labels, doubtful_classes
from transfer_risk.data.records import READERS, frame_records, is_frame, object_records
from transfer_risk.modalities.domain import Domain, join
from transfer_risk.modalities.features import FEATURES
from transfer_risk.modalities.images.modality import IMAGES
from transfer_risk.modalities.registry import MODALITIES

_LABEL_FILES = ("metadata.csv", "metadata.jsonl", "metadata.parquet", "_classes.csv")


@dataclass(frozen=True)
class Features:
    """Features shaped (n, d) and, if known, n labels. An unlabelled row has the label None."""

    values: ArrayLike
    labels: Sequence[Any] | np.ndarray | None = None


# A path; features, texts or images; (examples, labels); or a list of any of these.
Data = str | Path | Features | tuple[Any, Any] | np.ndarray | Image.Image | Sequence[Any] | Domain


def _from_table(file: LabelFile, columns: ColumnSettings) -> Domain:
    modality = next(one for one in MODALITIES if one.role == file.role)
    domain = replace(modality.from_file(file), tables=(file.describe(),))
    if "suggestion" in file.roles:  # in our own sheets, every label is meant as it stands
        return domain
    return domain.with_warnings(doubtful_classes(file.labels, str(file.path), columns.outcome))


def _listed(path: Path, columns: ColumnSettings, labelled: bool = True) -> Domain:
    return replace(_from_table(read_label_file(path, columns, labelled), columns), files=(path,))


def _listed_labels(
    paths: list[Path], files: Sequence[Path], columns: ColumnSettings
) -> tuple[list[str | None], list[str]]:
    """Return the labels that a folder's own label files give, and those files' warnings."""
    places = {os.path.normpath(path): place for place, path in enumerate(paths)}
    labels: list[str | None] = [None] * len(paths)
    warnings: list[str] = []
    for file in files:
        listed = _listed(file, columns)
        warnings += listed.warnings
        for item, label in zip(listed.items, listed.labels, strict=False):
            if isinstance(item, Path) and label is not None:
                if os.path.normpath(item) not in places:
                    raise InputError(f"{file} lists {item}, which is missing. Remove its row.")
                labels[places[os.path.normpath(item)]] = label
    return labels, warnings


def _folder(root: Path, columns: ColumnSettings, labelled: bool) -> Domain:
    found = find_files(root)
    archives = [path for path in found if path.name.lower().endswith(ARCHIVES)]
    for modality in MODALITIES:
        paths, items, warnings = modality.from_files(found)
        if paths:
            break
    else:
        cure = (
            f"Unpack {archives[0]}" if archives else "Add JPEG, PNG, WebP, TIFF, BMP or .txt files"
        )
        raise InputError(f"{root} holds no images or texts. {cure}.")
    warnings += [
        f"{one} is an archive, so it is left out. Unpack it to use it." for one in archives
    ]
    names = [path.relative_to(root) for path in paths]
    files = [file for file in found if labelled and file.name in _LABEL_FILES]
    labels, more = _listed_labels(paths, files, columns)
    warnings += more
    if labelled and not any(labels):
        labels, more = folder_labels(root, names, modality.name)
        warnings += more
    read = files if items is paths else files + paths
    titles = [name.as_posix() for name in names]
    domain = Domain(root.name, modality, items, labels, titles, tuple(read))
    return domain.with_warnings(warnings)


def _path(location: str | Path, columns: ColumnSettings, labelled: bool) -> Domain:
    path = Path(location).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 (Path raises on a name that is too long)
        return _folder(path, columns, labelled)
    if not os.path.isfile(path):  # noqa: PTH113
        cure = "Run `dvc pull`." if os.path.lexists(f"{path}.dvc") else "Check the path."
        raise InputError(f"There is no folder or file at {path!s:.300}. {cure}")
    if path.name.lower().endswith(ARCHIVES):
        raise InputError(f"{path} is an archive. Unpack it, and give what it holds.")
    if is_image(path):
        return Domain(path.name, IMAGES, [path], [None], [str(location)])
    return _listed(path, columns, labelled)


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


def _in_memory(name: str, data: Any, columns: ColumnSettings, labelled: bool) -> Domain:
    if is_frame(data):
        return _from_table(interpret(Path(name), frame_records(data), columns, labelled), columns)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        records = object_records(Path(name), data)
        return _from_table(interpret(Path(name), records, columns, labelled), columns)
    is_column = len(getattr(data, "shape", ())) == 1 and len(data)
    if is_column and isinstance(next(iter(data)), str | bytes | Path | list | np.ndarray):
        data = list(data)  # a column of strings or of arrays
    if isinstance(data, list) and any(_is_pair_of_texts(item) for item in data):
        raise InputError(f"{name} holds pairs of texts. Join each pair into one text.")
    if _is_list_of_parts(data):
        parts = [read_domain(name, part, columns, labelled) for part in data]
        whole = join(name, parts)
        # A part whose labels are all -1 is unlabelled only beside the others.
        if any(set(part.labels) - {None} == {"-1"} for part in parts):
            return replace(whole, labels=clean_labels(whole.labels, name, columns.outcome))
        return whole
    for modality in MODALITIES:
        items = modality.from_memory(name, data)
        if items is not None:
            break
    return Domain(name, modality, items, [None] * len(items))


def _without_label(examples: Any, labels: Any, columns: ColumnSettings) -> ColumnSettings:
    """A frame that comes with its labels may still hold the column that they were taken from."""
    title = getattr(labels, "name", None)
    if is_frame(examples) and isinstance(title, str) and title in examples.columns:
        return columns.model_copy(update={"label": title})
    return columns


def read_domain(
    name: str, data: Data, columns: ColumnSettings | None = None, labelled: bool = True
) -> Domain:
    """Read any form of data. With `labelled` false, its labels are ignored."""
    columns = columns or ColumnSettings()
    labels = None
    if isinstance(data, Domain):
        domain = data
    elif isinstance(data, str | Path):
        domain = _path(data, columns, labelled)
    elif isinstance(data, Features):
        rows = as_feature_rows(data.values, name)
        labels = data.labels
        domain = Domain(name, FEATURES, rows, [None] * len(rows))
    elif isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], str | Path):
        examples, labels = data
        domain = _in_memory(name, examples, _without_label(examples, labels, columns), False)
    else:
        domain = _in_memory(name, data, columns, labelled)
    if labels is not None and labelled:
        cleaned = clean_labels(labels, name, columns.outcome)
        if len(cleaned) != len(domain):
            raise InputError(
                f"{name} has {len(domain)} examples, but {len(cleaned)} labels. Give one label "
                "per row."
            )
        doubts = doubtful_classes(cleaned, name, columns.outcome)
        domain = replace(domain, labels=cleaned).with_warnings(doubts)
    return replace(domain if labelled else domain.without_labels(), name=name)
