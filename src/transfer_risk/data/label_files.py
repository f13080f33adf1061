"""What the columns of a label file mean: paths, text or features, and their labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.image_names import has_image_suffix
from transfer_risk.data.labels import clean_labels
from transfer_risk.data.records import Records, read_records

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


@dataclass(frozen=True)
class LabelFile:
    """A table's examples, which the columns at `places` hold in the given `role`."""

    path: Path
    records: Records
    role: str
    places: list[int]
    labels: list[str | None]

    @property
    def cells(self) -> Any:
        return self.records.columns[self.places[0]]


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


def _role_of_examples(columns: dict[str, Any], chosen: ColumnSettings) -> str | None:
    """A column that the user named comes first."""
    if "features" in columns and not (chosen.text or chosen.path):
        return "features"
    if "text" in columns and not chosen.path:
        lists_images = any(has_image_suffix(Path(str(c))) for c in columns.get("path", ())[:20])
        if chosen.text or not lists_images:
            return "text"
    return next((role for role in ("path", "features") if role in columns), None)


def read_label_file(file: Path, chosen: ColumnSettings) -> LabelFile:
    """Find the examples in a table. With no column of labels, they are all unlabelled."""
    records = read_records(file, partial(_is_header, chosen, file))
    if len({len(column) for column in records.columns}) != 1:
        raise InputError(f"{file} holds no examples, or columns of different lengths. Check it.")
    found = {role: _find(records.header, role, chosen, file) for role in _TITLES}
    places = {role: place for role, place in found.items() if place is not None}
    rest = [
        place
        for place, title in enumerate(records.header)
        if place not in places.values() and _plain(title) not in ("", *_OWN)
    ]
    if "id" in places and not (rest or {"path", "text", "features"} & set(places)):
        places["path"] = places["id"]
    columns = {role: records.columns[place] for role, place in places.items()}
    given = columns.get("label")
    if given is None and {"path", "text"} & set(columns):
        given = _one_hot_labels(records, rest)
    labels = clean_labels([None] * len(records.columns[0]) if given is None else given, str(file))
    role = _role_of_examples(columns, chosen)
    if role is None and not rest:
        raise InputError(f"{file} has no column of paths, text or features. Add one.")
    return LabelFile(file, records, role or "features", [places[role]] if role else rest, labels)
