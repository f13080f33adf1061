"""What the columns of a label file mean: paths, text or features, and their labels."""

import json
import logging
import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.arrays import as_feature_rows
from transfer_risk.data.decoding import has_image_suffix
from transfer_risk.data.domain import Domain
from transfer_risk.data.folders import find_images
from transfer_risk.data.labels import clean_labels
from transfer_risk.data.records import Records, read_records
from transfer_risk.errors import InputError
from transfer_risk.settings import ColumnSettings

log = logging.getLogger(__name__)

_TITLES = {
    "path": "path filepath imagepath file filename image imagename img",
    "text": "text sentence review content document",
    "features": "features embedding embeddings vector",
    "label": "label labels class classname category target choice",
    "id": "id imageid index unnamed0 name",
}
# Columns that this library writes beside the others, and which are never features or classes.
_OWN = ("suggestedlabel", "probability", "row")


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title).casefold()


def _find(header: list[str], role: str, chosen: ColumnSettings, origin: object) -> int | None:
    given, titles = getattr(chosen, role, None), list(map(_plain, header))
    for title in [_plain(given)] if given else _TITLES[role].split():
        if titles.count(title) > 1:
            raise InputError(f"{origin} has two columns named {title}. Rename one of them.")
        if title in titles:
            return titles.index(title)
    # A named column need not be in every file: the list of what to label next has the usual ones.
    return titles.index(role) if role in titles else None


def _is_header(chosen: ColumnSettings, path: Path, row: list[str]) -> bool:
    numbered = [cell for cell in row if re.fullmatch(r"[^\W\d]+_?\d+", cell)]
    counted = len(row) > 1 and row == list(map(str, range(len(row))))
    roles = ("path", "text", "features", "label", "id")
    known = any(_find(row, role, chosen, path) is not None for role in roles)
    return known or counted or len(numbered) == len(row) > 1


def _locate(names: list[str], file: Path) -> list[Path]:
    """Find listed images beside the file, one folder up, or by name in the folders beside it."""
    for root in (file.parent, file.absolute().parent.parent):
        if any(_is_file(root / name) for name in names):
            return [root / name for name in names]

    @cache
    def by_name(folder: Path) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in find_images(folder) if folder.is_dir() else ():
            for key in {path.name, path.stem}:
                found.setdefault(key, []).append(path)
        return found

    def search(name: str) -> Path:
        matches = by_name(file.with_suffix("")).get(name) or by_name(file.parent).get(name, [])
        if len(matches) > 1:
            raise InputError(
                f"{file}: {name} could be {matches[0]} or {matches[1]}. Write its whole path."
            )
        return matches[0] if matches else file.parent / name

    return [file.parent / name if "/" in name else search(name) for name in names]


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a cell that is too long to be a name
        return False


def _images(file: Path, records: Records, column: Any, labels: list[str | None]) -> Domain:
    found: dict[str, str | None] = {}
    for row, (cell, label) in enumerate(zip(column, labels, strict=True)):
        path, place = "" if cell is None else str(cell), f"{file}, {records.place(row)}"
        if not path and label is None:
            continue
        if not path:
            raise InputError(f"{place}: the label {label!r} has no path. Add it.")
        if re.search(r"[\n\0]", path + (label or "")):
            raise InputError(f"{place}: a cell spans lines. Check its quotes.")
        if re.match(r"(https?|s3|gs)://", path):
            raise InputError(f"{place}: {path} is an address. Download it, and list the file.")
        name = Path(path.replace("\\", "/")).as_posix()
        if label is not None and found.get(name) not in (None, label):
            raise InputError(
                f"{place}: {path} is labelled both {found[name]!r} and {label!r}. Keep one of "
                "the rows."
            )
        found[name] = label or found.get(name)
    if not found:
        raise InputError(f"{file} holds no images. Add a row for each.")
    paths = _locate(list(found), file)
    return Domain(file.stem, "images", paths, list(found.values()), list(found), (file,))


def _texts(file: Path, column: Any, labels: list[str | None]) -> Domain:
    texts = ["" if cell is None else str(cell).strip() for cell in column]
    rows = [row for row, text in enumerate(texts) if text]
    if not rows:
        raise InputError(f"{file} holds no text. Add a row for each example.")
    if len(rows) < len(texts):
        log.warning("%s: left out %d row(s) with no text.", file, len(texts) - len(rows))
    return Domain(file.stem, "text", texts, labels, None, (file,)).take(rows)


def _features(file: Path, rows: Any, labels: list[str | None]) -> Domain:
    try:
        if not (isinstance(rows, np.ndarray) and rows.ndim > 1):
            rows = np.array([json.loads(row) if isinstance(row, str) else row for row in rows])
        if rows.dtype.kind in "UO":
            rows = rows.astype(np.float64)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"{file} has no column of paths or text, and its features are not rows of numbers "
            f"of one length ({error!s:.80}). Name the column with --path-column or --text-column."
        ) from None
    return Domain(file.stem, "features", as_feature_rows(rows, str(file)), labels, None, (file,))


def _side_by_side(records: Records, places: Sequence[int]) -> Any:
    columns = [records.columns[at] for at in places]
    if all(isinstance(column, np.ndarray) and column.ndim == 1 for column in columns):
        return np.stack(columns, 1)
    return zip(*columns, strict=True)


def _one_hot_labels(records: Records, places: Sequence[int]) -> list[Any] | None:
    """Return the labels of a table with a column of 0 and 1 for each class, if this is one."""
    marks = [[str(cell).removesuffix(".0") for cell in records.columns[place]] for place in places]
    if len(places) < 2 or not all(set(column) <= {"0", "1"} for column in marks):
        return None
    titles = [records.header[place] for place in places]
    return [
        [title for title, mark in zip(titles, row, strict=True) if mark == "1"]
        for row in zip(*marks, strict=True)
    ]


def read_label_file(file: Path, chosen: ColumnSettings) -> Domain:
    """Read examples from a table. With no column of labels, they are all unlabelled."""
    records = read_records(file, partial(_is_header, chosen, file))
    if not records.columns or len({len(column) for column in records.columns}) > 1:
        raise InputError(f"{file} holds no examples, or columns of different lengths. Check it.")
    place = {role: _find(records.header, role, chosen, file) for role in _TITLES}
    column = {role: records.columns[at] for role, at in place.items() if at is not None}
    rest = [
        at
        for at, title in enumerate(records.header)
        if at not in place.values() and _plain(title) not in ("", *_OWN)
    ]
    if "id" in column and not (rest or {"path", "text", "features"} & set(column)):
        column["path"] = column["id"]
    given = column.get("label")
    if given is None and {"path", "text"} & set(column):
        given = _one_hot_labels(records, rest)
    count = len(records.columns[0])
    labels: list[str | None] = [None] * count if given is None else clean_labels(given, str(file))
    if "features" in column and not (chosen.text or chosen.path):
        return _features(file, column["features"], labels)
    if "text" in column and not chosen.path:
        cells = column.get("path", ())[:20]
        if chosen.text or not any(has_image_suffix(Path(str(cell))) for cell in cells):
            return _texts(file, column["text"], labels)
    if "path" in column:
        return _images(file, records, column["path"], labels)
    if "features" in column:
        return _features(file, column["features"], labels)
    if not rest:
        raise InputError(f"{file} has no column of paths, text or features. Add one.")
    return _features(file, _side_by_side(records, rest), labels)
