"""What the columns of a table mean: paths, text, features or inputs, and their labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.cells import is_gap
from transfer_risk.data.headers import USUAL_TITLES, Titles, names_an_identifier, plain
from transfer_risk.data.image_names import has_image_suffix
from transfer_risk.data.labelling_tools import STUDIO_COLUMNS
from transfer_risk.data.labels import UNLABELLED_NAME, clean_labels
from transfer_risk.data.records import Records, read_records

# Columns that this library writes beside the others, and which are never inputs or classes.
_OWN = {"suggestedlabel", "probability", "row", "madein"}
_LEAST_EMBEDDING = 32  # numbered columns, among which a gap or a word is a mistake


@dataclass(frozen=True)
class LabelFile:
    """A table's examples, which the columns at `places` hold in the given `role`.

    `path` is only a name for a data frame. `label_title` is that of the column of labels.
    """

    path: Path
    records: Records
    role: str
    places: list[int]
    labels: list[str | None]
    label_title: str | None = None

    @property
    def cells(self) -> Any:
        return self.records.columns[self.places[0]]

    @property
    def row_names(self) -> list[str] | None:
        numbers = self.records.numbers
        return None if numbers is None else list(map(str, numbers))

    def column(self, title: str) -> Any:
        """Return the cells under a title, or None."""
        titles = list(map(plain, self.records.header))
        return self.records.columns[titles.index(title)] if title in titles else None

    def describe(self) -> dict[str, Any]:
        """Return which column is which."""
        header = self.records.header
        used = [header[place] for place in self.places]
        unused = [title for title in header if title not in {*used, self.label_title, ""}]
        return {"columns": used, "label_column": self.label_title, "unused_columns": unused}


def _one_hot_labels(records: Records, places: Sequence[int]) -> list[Any] | None:
    """Return the labels of a table with a column of 0 and 1 for each class, if this is one."""
    marks = [[str(cell).removesuffix(".0") for cell in records.columns[place]] for place in places]
    if len(places) < 2 or not all(set(column) <= {"0", "1"} for column in marks):
        return None
    titles = [records.header[place] for place in places]
    classes = {title for title in titles if not UNLABELLED_NAME.fullmatch(title)}
    return [
        [title for title, mark in zip(titles, row, strict=True) if mark == "1" and title in classes]
        for row in zip(*marks, strict=True)
    ]


def _role_of_examples(columns: dict[str, Any], chosen: ColumnSettings) -> str | None:
    """A column that the user named comes first."""
    if chosen.inputs:
        return None
    if "features" in columns and not (chosen.text or chosen.path):
        return "features"
    if "text" in columns and not chosen.path:
        lists_images = any(has_image_suffix(Path(str(c))) for c in columns.get("path", ())[:20])
        if chosen.text or not lists_images:
            return "text"
    return next((role for role in ("path", "features") if role in columns), None)


def _is_number(cell: Any) -> bool:
    return not is_gap(cell) and bool(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", str(cell)))


def _as_embedding(records: Records, places: list[int]) -> list[int] | None:
    """Return the places of columns such as f0, f1 and f2 by their numbers, if that is all."""
    places = [place for place in places if not names_an_identifier(records.header[place])]
    parts = [re.fullmatch(r"(\D*)(\d{1,9})", plain(records.header[place])) for place in places]
    numbers = [int(part[2]) for part in parts if part]
    if len(numbers) < len(places) or len({part[1] for part in parts if part}) != 1:
        return None
    columns = (records.columns[place] for place in places)
    if len(places) < _LEAST_EMBEDDING and not all(all(map(_is_number, one)) for one in columns):
        return None
    return [places[order] for order in np.argsort(numbers, kind="stable")]


def _question(path: Path, records: Records, rest: list[int], has_label: bool) -> int | None:
    """Return the place of the answers in a labelling tool's export, if it has just one question."""
    titles = {plain(title) for title in records.header}
    questions = list(records.questions)
    if "annotationid" in titles and not has_label:
        others = (records.header[place] for place in rest)
        questions = [title for title in others if plain(title) not in STUDIO_COLUMNS]
    if len(questions) > 1:
        raise InputError(
            f"{path} answers several questions: {', '.join(questions)}. Name the one to learn "
            "with --label-column."
        )
    return records.header.index(questions[0]) if questions and not has_label else None


def _inputs(path: Path, records: Records, rest: list[int], chosen: ColumnSettings) -> list[int]:
    ignored = set(map(plain, chosen.ignore))
    wanted = set(map(plain, chosen.inputs))
    keys = {place: plain(records.header[place]) for place in rest}
    places = [
        place for place, key in keys.items() if key not in ignored and key in (wanted or {key})
    ]
    if not places:
        needed = f"of the columns {', '.join(chosen.inputs)}" if wanted else "column of examples"
        raise InputError(f"{path} has {'none' if wanted else 'no'} {needed}. Add one.")
    return places


def interpret(path: Path, records: Records, chosen: ColumnSettings, labelled: bool) -> LabelFile:
    """Find the examples in a table. With no column of labels, they are all unlabelled."""
    if len({len(column) for column in records.columns}) != 1:
        raise InputError(f"{path} holds no examples, or columns of different lengths. Check it.")
    keys = list(map(plain, records.header))
    # The files that this library writes have the usual titles, whatever the user's have.
    demand = not {"suggestedlabel", "probability"} & set(keys)
    demands = {"label": demand and labelled and chosen.demands_label}
    found = {
        role: Titles(chosen).find(role, records.header, path, demands.get(role, demand))
        for role in USUAL_TITLES
    }
    places = {role: place for role, place in found.items() if place is not None}
    unused = {"", *_OWN} - set(map(plain, chosen.inputs))
    rest = [n for n, key in enumerate(keys) if n not in places.values() and key not in unused]
    if "id" in places and not (rest or {"path", "text", "features"} & set(places)):
        places["path"] = places["id"]
    if labelled and not chosen.label:
        question = _question(path, records, rest, "label" in places)
        places |= {} if question is None else {"label": question}
    columns = {role: records.columns[place] for role, place in places.items()}
    role = _role_of_examples(columns, chosen)
    given = columns.get("label") if labelled else None
    if given is None and labelled and role in ("path", "text"):
        given = _one_hot_labels(records, rest)
    labels: list[str | None] = [None] * len(records.columns[0])
    if given is not None:
        labels = clean_labels(given, str(path), chosen.outcome, literal="suggestedlabel" in keys)
    title = records.header[places["label"]] if "label" in places else None
    if role is not None:
        return LabelFile(path, records, role, [places[role]], labels, title)
    inputs = _inputs(path, records, rest, chosen)
    embedding = None if chosen.inputs else _as_embedding(records, inputs)
    role = "features" if embedding else "inputs"
    return LabelFile(path, records, role, embedding or inputs, labels, title)


def read_label_file(path: Path, chosen: ColumnSettings, labelled: bool = True) -> LabelFile:
    return interpret(path, read_records(path, Titles(chosen)), chosen, labelled)
