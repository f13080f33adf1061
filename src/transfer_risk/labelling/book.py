"""The user's label file, in which one cell changes at a time and all else stays as it was."""

import csv
import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.core.storage import atomic
from transfer_risk.data.headers import MOST_TITLE_ROWS, Titles, find_header, plain
from transfer_risk.data.spreadsheet import (
    delimiter_of,
    escape_cell,
    read_lines,
    read_text,
    unescape_cell,
)

_ROLES = ("path", "text", "features", "label")


@dataclass(frozen=True)
class Entry:
    """An example's `cells` by title, and other `spellings` of them that the file may have."""

    cells: Mapping[str, Any]
    label: str | None
    spellings: tuple[str, ...] = ()


def _key(cells: Sequence[Any]) -> tuple[str, ...]:
    return tuple(str(cell).strip() for cell in cells)


class _Sheet:
    """The file's rows, each with the very text that it came from."""

    def __init__(self, path: Path, columns: ColumnSettings, titles: Sequence[str]) -> None:
        self.text, self.rows = [], []
        self.delimiter, self.ending, self.top = ",", "\n", 0
        usual = Titles(columns)
        if path.is_file() and read_text(path).strip():
            raw = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", path.read_bytes().decode())
            self.delimiter = delimiter_of(path, read_text(path), usual)
            self.ending = "\r\n" if raw[0].endswith("\r\n") else "\n"
            lines = read_lines(path, usual)
            ends = [0, *(end for end, _ in lines[:-1]), len(raw)]
            self.text = ["".join(raw[start:end]) for start, end in pairwise(ends)]
            self.rows = [cells for _, cells in lines]
            self.top = find_header(self.rows[:MOST_TITLE_ROWS], usual) or 0
        else:
            self.append([*titles, columns.label or "label", "suggested_label"])
        header = self.rows[self.top]
        keys = list(map(plain, header))
        places = {}
        for title in (*titles, "label"):
            place = usual.find(title, header, path, False) if title in _ROLES else None
            if place is None and plain(title) not in keys:
                raise InputError(
                    f"{path} has no column {title!r}. Add it, or name a new file with --output."
                )
            places[title] = keys.index(plain(title)) if place is None else place
        self.label = places.pop("label")
        self.places = list(places.values())
        self.width = len(header)

    def _line(self, cells: list[Any]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self.delimiter).writerow(cells)
        return line.getvalue()[:-2] + self.ending

    def append(self, cells: list[Any]) -> None:
        if self.text and not self.text[-1].endswith(("\n", "\r")):
            self.text[-1] += self.ending
        self.rows.append(cells)
        self.text.append(self._line(cells))

    def index(self) -> dict[tuple[str, ...], list[int]]:
        found: dict[tuple[str, ...], list[int]] = {}
        for number in range(self.top + 1, len(self.rows)):
            cells = self.rows[number]
            cells += [""] * (self.width - len(cells))
            key = _key([unescape_cell(cells[place]) for place in self.places])
            found.setdefault(key, []).append(number)
        return found

    def relabel(self, number: int, label: str) -> None:
        self.rows[number][self.label] = escape_cell(label)
        self.text[number] = self._line(self.rows[number])


class Book:
    """The file is read again for each change, so that an edit made elsewhere is kept."""

    def __init__(self, path: Path, columns: ColumnSettings, titles: Sequence[str]) -> None:
        self.path = path
        self._arguments = path, columns, titles
        _Sheet(*self._arguments)  # a file that cannot be used is refused now

    def labels(self, entries: Sequence[Entry]) -> list[str | None]:
        """Return the label that the file gives each of these examples."""
        sheet = _Sheet(*self._arguments)
        index = sheet.index()
        found = ([sheet.rows[n][sheet.label] for n in _find(index, entry)] for entry in entries)
        return [unescape_cell(max(labels, default="").strip()) or None for labels in found]

    def write(self, entries: Sequence[Entry]) -> None:
        """Return only when all of the labels are on the disk. If that fails, nothing changes."""
        sheet = _Sheet(*self._arguments)
        index = sheet.index()
        for entry in entries:
            numbers = _find(index, entry)
            if not numbers and entry.label is not None:
                cells = dict(zip(sheet.places, map(escape_cell, entry.cells.values()), strict=True))
                sheet.append([cells.get(place, "") for place in range(sheet.width)])
                numbers = index[_key(list(entry.cells.values()))] = [len(sheet.rows) - 1]
            for number in numbers:
                sheet.relabel(number, entry.label or "")
        with atomic(self.path) as partial, partial.open("wb") as file:
            file.write("".join(sheet.text).encode(errors="replace"))
            file.flush()
            os.fsync(file.fileno())


def _find(index: dict[tuple[str, ...], list[int]], entry: Entry) -> list[int]:
    keys = {_key(list(entry.cells.values())), *((spelling,) for spelling in entry.spellings)}
    return [number for key in keys for number in index.get(key, [])]
