"""What the columns of a table mean: paths, text, features or inputs, and their labels."""

import logging
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.cells import is_gap
from transfer_risk.data.folders import has_image_suffix
from transfer_risk.data.headers import (
    USUAL_TITLES,
    Titles,
    hints_at_identifier,
    names_an_identifier,
    plain,
)
from transfer_risk.data.labelling_tools import STUDIO_COLUMNS
from transfer_risk.data.labels import UNLABELLED_NAME, clean_labels
from transfer_risk.data.records import Records

log = logging.getLogger(__name__)

_BESIDE_EXAMPLES = ("domain", "pool_row")
_LEAST_EMBEDDING = 32  # numbered columns, among which a gap or a word is a mistake


@dataclass(frozen=True)
class LabelFile:
    """A table's examples, which the columns at `places` hold in the given `role`.

    `path` is only a name for a data frame. `roles` has the place of each other column that is used.
    The `others` are no part of an example, but the schema may find a group or an identifier there.
    """

    path: Path
    records: Records
    role: str
    places: list[int]
    labels: list[str | None]
    roles: dict[str, int] = field(default_factory=dict)
    others: Sequence[int] = ()

    @property
    def label_title(self) -> str | None:
        return self.records.header[self.roles["label"]] if "label" in self.roles else None

    @property
    def about(self) -> dict[str, np.ndarray]:
        """What is known of each row beside its content, as a Dataset holds it."""
        records = self.records
        found = {k: records.columns[self.roles[k]] for k in _BESIDE_EXAMPLES if k in self.roles}
        found["file"] = [str(self.path)] * len(self.labels)
        found |= {"line": records.lines, "index": records.index}
        return {k: np.fromiter(cells, object) for k, cells in found.items() if cells is not None}

    @property
    def beside(self) -> dict[str, np.ndarray]:
        header, columns = self.records.header, self.records.columns
        return {header[place]: np.fromiter(columns[place], object) for place in self.others}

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
        titles = {role: header[place] for role, place in self.roles.items()}
        return {"columns": used, "titles": titles, "unused_columns": unused}


def verdicts_on_classes(file: LabelFile) -> Iterator[str]:
    """Labels of true and false may only say whether the class in another column is right."""
    labels = {label.casefold() for label in set(file.labels) if label}
    if file.role == "inputs" or not labels or not labels <= {"true", "false"}:
        return
    for place in file.others:
        cells, title = file.records.columns[place], file.records.header[place]
        names = {str(cell) for cell in cells if not is_gap(cell)}
        if 1 < len(names) <= len(cells) / 2 and not names_an_identifier(title):
            yield (
                f"{file.path}: the classes are taken to be true and false, and {title!r} is not "
                "used. If they say whether that column's class is right, keep only the true rows "
                f"and give --label-column {shlex.quote(title)}."
            )
            return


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


def _as_embedding(records: Records, places: list[int], chosen: ColumnSettings) -> list[int] | None:
    """Return the places of columns such as f0, f1 and f2 by their numbers, if that is all."""
    roles = {title for title, kind in chosen.kinds.items() if kind in ("id", "group", "ignore")}
    if chosen.inputs or len(roles) < len(chosen.kinds):
        return None
    named = set(map(plain, [*roles, chosen.id or "", chosen.group or ""]))

    def is_beside(title: str) -> bool:
        return names_an_identifier(title) or hints_at_identifier(title) or plain(title) in named

    places = [place for place in places if not is_beside(records.header[place])]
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


def _own_columns(keys: list[str]) -> dict[str, int]:
    """Return the places of the columns that this library wrote, which are never inputs."""
    in_sheet = "suggestedlabel" in keys
    titles = {
        "suggestion": ["suggestedlabel"],
        "probability": ["suggestedprobability", *["probability"] * in_sheet],
        "pool_row": ["poolrow", *["row"] * in_sheet],
        "origin": ["madein"] * in_sheet,
    }
    found = {role: [title for title in some if title in keys] for role, some in titles.items()}
    return {role: keys.index(some[0]) for role, some in found.items() if some}


def _distinct(cells: Any) -> int:
    return len(set(map(str, cells)))


def _label_twins(path: Path, records: Records, chosen: ColumnSettings) -> list[int]:
    """Return the columns that could each be the label, with the one to take first."""
    usual = USUAL_TITLES["label"].split()
    excluded = set(map(plain, [*chosen.inputs, *chosen.ignore]))
    keys = {n: key for n, key in enumerate(map(plain, records.header)) if key not in excluded}
    places = [n for title in usual for n, key in keys.items() if key == title]
    names = [n for n, key in keys.items() if re.sub("(name|text|id)$", "", key) in usual]
    if not places:
        return []
    first = records.columns[places[0]]

    def says_the_same(place: int) -> bool:
        cells = records.columns[place]
        return _distinct(first) == _distinct(cells) == _distinct(zip(first, cells, strict=True))

    twins = list(filter(says_the_same, dict.fromkeys([*places, *names])))
    rivals = [
        n
        for n in places
        if n not in twins and keys[n] != "category" and _distinct(records.columns[n]) > 1
    ]
    if rivals:
        raise InputError(
            f"{path} has the columns {records.header[places[0]]!r} and "
            f"{records.header[rivals[0]]!r}, and either could be the label. Name one with "
            "--label-column (columns.label in params.yaml)."
        )
    return sorted(twins, key=lambda place: any(map(_is_number, records.columns[place][:50])))


def _places(path: Path, records: Records, chosen: ColumnSettings, labelled: bool) -> dict[str, int]:
    """Return the place of each column that its title gives a role."""
    keys = set(map(plain, records.header))
    # The files that this library writes have the usual titles, whatever the user's have.
    theirs = not ("suggestedlabel" in keys or {"probability", "label"} <= keys)
    demands = {"path": theirs and chosen.is_strict, "text": theirs and chosen.is_strict}
    demands["label"] = theirs and labelled and chosen.is_strict
    found = {
        role: Titles(chosen).find(role, records.header, path, demands.get(role, False))
        for role in USUAL_TITLES
    }
    return {role: place for role, place in found.items() if place is not None}


def interpret(path: Path, records: Records, chosen: ColumnSettings, labelled: bool) -> LabelFile:
    """Find the examples in a table. With no column of labels, they are all unlabelled."""
    if len({len(column) for column in records.columns}) != 1:
        raise InputError(f"{path} holds no examples, or columns of different lengths. Check it.")
    keys = list(map(plain, records.header))
    own, places, twins = _own_columns(keys), _places(path, records, chosen, labelled), []
    if labelled and not (chosen.label or own) and (twins := _label_twins(path, records, chosen)):
        places["label"] = twins[0]
    # The schema decides on these, once it has seen every domain.
    undecided = {role: places.pop(role) for role in ("id", "group", "time") if role in places}
    taken = {*twins, *own.values(), *places.values()}
    studio = STUDIO_COLUMNS if "annotationid" in keys else ()
    kept = [key not in studio or n in undecided.values() for n, key in enumerate(keys)]
    rest = [n for n, key in enumerate(keys) if key and n not in taken and kept[n]]
    if rest == [undecided.get("id")] and not {"path", "text", "features"} & set(places):
        places["path"] = undecided["id"]
    if labelled and not chosen.label:
        open_places = [n for n in rest if n not in undecided.values()]
        question = _question(path, records, open_places, "label" in places)
        places |= {} if question is None else {"label": question}
        rest = [place for place in rest if place != question]
    columns = {role: records.columns[place] for role, place in places.items()}
    role = _role_of_examples(columns, chosen)
    given = columns.get("label") if labelled else None
    if given is None and labelled and role in ("path", "text"):
        given = _one_hot_labels(records, [n for n in rest if n not in undecided.values()])
    labels: list[str | None] = [None] * len(records.columns[0])
    if given is not None:
        labels = clean_labels(given, str(path), chosen.outcome, literal="suggestion" in own)
    roles = own | places
    titles = (records.header[place] for place in rest if place not in undecided.values())
    unused = [title for title in titles if not names_an_identifier(title)]
    if role == "text" and unused and "label" in places and any(labels) and not (own or studio):
        log.info(
            f"{path}: to learn from {unused[0]!r} too, name it and the text with --input-column."
        )
    if role is not None:
        return LabelFile(path, records, role, [places[role]], labels, roles, rest)
    inputs = _inputs(path, records, [n for n in rest if keys[n] not in studio], chosen)
    embedding = _as_embedding(records, inputs, chosen)
    role, inputs = ("features", embedding) if embedding else ("inputs", inputs)
    others = sorted(set(rest) - set(inputs))
    return LabelFile(path, records, role, inputs, labels, roles, others)
