"""Turn whatever a user passes as data into a Domain."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from transfer_risk.arrays import as_feature_rows, as_numpy
from transfer_risk.data.decoding import has_image_suffix, is_image
from transfer_risk.data.domain import Domain, join
from transfer_risk.data.folders import ARCHIVES, find_images, folder_labels
from transfer_risk.data.label_files import read_label_file
from transfer_risk.data.labels import clean_labels
from transfer_risk.data.records import READERS
from transfer_risk.errors import InputError
from transfer_risk.settings import ColumnSettings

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


def _folder(root: Path, columns: ColumnSettings, labelled: bool) -> Domain:
    paths = find_images(root)
    if not paths:
        raise InputError(f"{root} holds no images. Add JPEG, PNG, WebP, TIFF or BMP files.")
    names = [path.relative_to(root) for path in paths]
    files = tuple(root / name for name in _LABEL_FILES if labelled and (root / name).is_file())
    listed = [read_label_file(file, columns) for file in files]
    given = {
        os.path.normpath(path): label
        for part in listed
        if part.kind == "images"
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
    return Domain(root.name, "images", paths, labels, [name.as_posix() for name in names], files)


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
        return Domain(path.name, "images", [path], [None], [str(location)])
    return read_label_file(path, columns)


def _looks_like_path(item: Any) -> bool:
    if not isinstance(item, str):
        return isinstance(item, Path)
    named = has_image_suffix(Path(item)) or Path(item).suffix.lower() in (".csv", *READERS)
    return (named and " " not in item) or os.path.exists(os.path.expanduser(item))  # noqa: PTH110, PTH111


def _pictures(array: np.ndarray) -> list[np.ndarray]:
    """Return (height, width, bands) arrays, from one image or a batch in either layout."""
    batch = array[None] if array.ndim == 3 and {array.shape[0], array.shape[2]} & {3, 4} else array
    if batch.ndim == 4 and batch.shape[3] > 4 >= batch.shape[1]:
        batch = batch.transpose(0, 2, 3, 1)
    return list(batch)


def _in_memory(name: str, data: Any, columns: ColumnSettings, labelled: bool) -> Domain:
    if isinstance(data, Image.Image):
        data = [data]
    elif getattr(data, "ndim", 0) == 1 and len(data) and isinstance(next(iter(data)), str | Path):
        data = list(data)  # a pandas column or a NumPy array of strings
    if isinstance(data, list | tuple) and data:
        if all(map(_looks_like_path, data)) or any(isinstance(p, tuple | Features) for p in data):
            return join(name, [read_domain(name, part, columns, labelled) for part in data])
        if any(isinstance(item, str) for item in data):
            if not all(isinstance(item, str) and item.strip() for item in data):
                raise InputError(f"{name} has an empty or missing text. Remove it.")
            return Domain(name, "text", [item.strip() for item in data], [None] * len(data))
        if all(getattr(part, "ndim", 0) == 2 and "int8" not in str(part.dtype) for part in data):
            return join(name, [read_domain(name, part) for part in data])
        if all(isinstance(item, Image.Image) or getattr(item, "ndim", 0) > 1 for item in data):
            pictures = [
                item
                if isinstance(item, Image.Image)
                else _pictures(np.atleast_3d(as_numpy(item))[None])[0]
                for item in data
            ]
            return Domain(name, "images", pictures, [None] * len(pictures))
    if getattr(data, "ndim", 0) in (3, 4):
        pictures = list(_pictures(as_numpy(data)))
        return Domain(name, "images", pictures, [None] * len(pictures))
    rows = as_feature_rows(data, name)
    return Domain(name, "features", rows, [None] * len(rows))


def read_domain(
    name: str, data: Data, columns: ColumnSettings | None = None, labelled: bool = True
) -> Domain:
    """Read any form of data. With `labelled` false, its labels are ignored."""
    columns, labels = columns or ColumnSettings(), None
    if isinstance(data, Domain):
        domain = data
    elif isinstance(data, str | Path):
        domain = _path(data, columns, labelled)
    elif isinstance(data, Features):
        rows, labels = as_feature_rows(data.values, name), data.labels
        domain = Domain(name, "features", rows, [None] * len(rows))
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
