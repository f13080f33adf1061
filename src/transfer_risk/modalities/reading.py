"""Turn whatever a user passes as data into a Domain."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from transfer_risk.core.arrays import as_feature_rows
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.folders import ARCHIVES, find_images, folder_labels
from transfer_risk.data.image_names import has_image_suffix, is_image
from transfer_risk.data.label_files import read_label_file
from transfer_risk.data.labels import clean_labels
from transfer_risk.data.records import READERS
from transfer_risk.modalities.domain import Domain, join
from transfer_risk.modalities.features import FEATURES
from transfer_risk.modalities.images.modality import IMAGES
from transfer_risk.modalities.registry import MODALITIES

_LABEL_FILES = ("metadata.csv", "metadata.jsonl", "_classes.csv")


@dataclass(frozen=True)
class Features:
    """Features shaped (n, d) and, if known, n labels. An unlabelled row has the label None."""

    values: ArrayLike
    labels: Sequence[Any] | np.ndarray | None = None

    def checked(self, name: str) -> tuple[np.ndarray, list[str | None]]:
        """Return float32 features, and the labels as text. An error calls them `name`."""
        domain = read_domain(name, self)
        return domain.items, list(domain.labels)


# A path; features, texts or images; (examples, labels); or a list of any of these.
Data = str | Path | Features | tuple[Any, Any] | np.ndarray | Image.Image | Sequence[Any] | Domain


def _listed(path: Path, columns: ColumnSettings) -> Domain:
    file = read_label_file(path, columns)
    return next(one for one in MODALITIES if one.role == file.role).from_file(file)


def _folder(root: Path, columns: ColumnSettings, labelled: bool) -> Domain:
    paths = find_images(root)
    if not paths:
        raise InputError(f"{root} holds no images. Add JPEG, PNG, WebP, TIFF or BMP files.")
    names = [path.relative_to(root) for path in paths]
    files = tuple(root / name for name in _LABEL_FILES if labelled and (root / name).is_file())
    listed = [_listed(file, columns) for file in files]
    given = {
        os.path.normpath(path): label
        for part in listed
        if part.modality is IMAGES
        for path, label in zip(part.items, part.labels, strict=True)
        if label is not None
    }
    labels: list[str | None] = [None] * len(paths)
    if given:
        labels = [given.pop(os.path.normpath(path), None) for path in paths]
        if given:
            raise InputError(f"{files[0]} lists {min(given)}, which is missing. Remove its row.")
    elif labelled:
        labels = folder_labels(root, names)
    return Domain(root.name, IMAGES, paths, labels, [name.as_posix() for name in names], files)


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
    return _listed(path, columns)


def _looks_like_path(item: Any) -> bool:
    if not isinstance(item, str):
        return isinstance(item, Path)
    named = has_image_suffix(Path(item)) or Path(item).suffix.lower() in (".csv", *READERS)
    return (named and " " not in item) or os.path.exists(os.path.expanduser(item))  # noqa: PTH110, PTH111


def _is_list_of_parts(data: Any) -> bool:
    if not (isinstance(data, list | tuple) and data):
        return False
    return (
        all(map(_looks_like_path, data))
        or any(isinstance(part, tuple | Features) for part in data)
        or all(getattr(part, "ndim", 0) == 2 and "int8" not in str(part.dtype) for part in data)
    )


def _in_memory(name: str, data: Any, columns: ColumnSettings, labelled: bool) -> Domain:
    if getattr(data, "ndim", 0) == 1 and len(data) and isinstance(next(iter(data)), str | Path):
        data = list(data)  # a pandas column or a NumPy array of strings
    if _is_list_of_parts(data):
        return join(name, [read_domain(name, part, columns, labelled) for part in data])
    for modality in MODALITIES:
        items = modality.from_memory(name, data)
        if items is not None:
            break
    return Domain(name, modality, items, [None] * len(items))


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
        domain, labels = _in_memory(name, data[0], columns, False), data[1]
    else:
        domain = _in_memory(name, data, columns, labelled)
    if labels is not None and labelled:
        cleaned = clean_labels(labels, name)
        if len(cleaned) != len(domain):
            raise InputError(
                f"{name} has {len(domain)} examples, but {len(cleaned)} labels. Give one label "
                "per row."
            )
        domain = replace(domain, labels=cleaned)
    return replace(domain if labelled else domain.without_labels(), name=name)
