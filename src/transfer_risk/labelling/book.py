"""The user's label file, in which one cell changes at a time and all else stays as it was."""

import os
import re
from collections import Counter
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
    csv_line,
    delimiter_of,
    read_lines,
    read_text,
    unescape_cell,
)

POOL_ROW = "pool_row"
_ROLES = ("path", "text", "features")


@dataclass(frozen=True)
class Entry:
    """An example's `cells` by title, and the `extras` that tell it from equal examples.

    `line` is its line when the file was opened, if it is one of the file's own rows.
    """

    cells: Mapping[str, Any]
    extras: Mapping[str, Any]
    line: int | None = None
    label: str | None = None


class _Sheet:
    """The file's rows, each with the very text that it came from."""

    def __init__(self, path: Path, columns: ColumnSettings, entry: Entry) -> None:
        self.text: list[str] = []
        self.rows: list[list[str]] = []
        self.delimiter, self.ending, self.top = ",", "\n", 0
        usual = Titles(columns)
        if path.is_file() and (whole := read_text(path)).strip():
            raw = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", path.read_bytes().decode())
            self.delimiter = delimiter_of(path, whole, usual)
            self.ending = "\r\n" if raw[0].endswith("\r\n") else "\n"
            lines = read_lines(path, usual)
            ends = [0, *(end for end, _ in lines[:-1]), len(raw)]
            self.text = ["".join(raw[start:end]) for start, end in pairwise(ends)]
            self.rows = [cells for _, cells in lines]
            self.top = find_header(self.rows[:MOST_TITLE_ROWS], usual) or 0
        else:
            self.append([*entry.cells, *entry.extras, columns.label or "label", "suggested_label"])
        header = self.rows[self.top]
        self.places = {plain(title): place for place, title in enumerate(header)}
        for title in (*entry.cells, "label"):
            place = usual.find(title, header, path, False) if title in (*_ROLES, "label") else None
            if place is not None:
                self.places[title] = place
            elif plain(title) not in self.places:
                raise InputError(
                    f"{path} has no column {title!r}. Add it, or name a new file with --output."
                )
        self.label = self.places["label"]

    def cell(self, number: int, place: int) -> str:
        row = self.rows[number]
        return unescape_cell(row[place].strip()) if place < len(row) else ""

    def keys(self, places: Sequence[int]) -> dict[tuple[Any, ...], int]:
        """Return each row's number by its cells and by how many equal rows came before it."""
        seen, found = Counter[tuple[str, ...]](), {}
        for number in range(self.top + 1, len(self.rows)):
            cells = tuple(self.cell(number, place) for place in places)
            found[*cells, seen[cells]] = number
            seen[cells] += 1
        return found

    def append(self, cells: list[Any]) -> None:
        if self.text and not self.text[-1].endswith(("\n", "\r")):
            self.text[-1] += self.ending
        self.rows.append(list(map(str, cells)))
        self.text.append(csv_line(cells, self.delimiter)[:-1] + self.ending)

    def set(self, number: int, place: int, value: str) -> None:
        """Replace the text of one cell. The others keep their quotes and spaces."""
        body, mark = self.text[number].rstrip("\r\n"), re.escape(self.delimiter)
        cells = re.findall(
            rf'(\ufeff? *"(?:[^"]|"")*"[^{mark}]*|[^{mark}]*){mark}', body + self.delimiter
        )
        if len(cells) != len(self.rows[number]):  # quotes are plain text in this file
            cells = body.split(self.delimiter)
        cells += [""] * (place + 1 - len(cells))
        cells[place] = csv_line([value], self.delimiter)[:-1] if value else ""
        self.text[number] = self.delimiter.join(cells) + self.text[number][len(body) :]
        self.rows[number] += [""] * (len(cells) - len(self.rows[number]))
        self.rows[number][place] = value

    def add(self, entry: Entry) -> int:
        """Append the example, and any column that it needs to be told from others."""
        for title in entry.extras:
            if plain(title) not in self.places:
                self.places[plain(title)] = len(self.rows[self.top])
                self.set(self.top, self.places[plain(title)], title)
        given = {**entry.cells, **entry.extras}
        cells = {self.places[plain(title)]: cell for title, cell in given.items()}
        self.append([cells.get(place, "") for place in range(len(self.rows[self.top]))])
        return len(self.rows) - 1


class Book:
    """The file is read again for each change, so that an edit made elsewhere is kept."""

    def __init__(self, path: Path, columns: ColumnSettings, sample: Entry) -> None:
        self.path = path
        self._arguments = path, columns, sample
        sheet = _Sheet(*self._arguments)  # a file that cannot be used is refused now
        self._titles = [title for title, place in sheet.places.items() if place != sheet.label]
        own = sheet.keys([sheet.places[title] for title in self._titles])
        self._own_keys = {number + 1: key for key, number in own.items()}

    def _numbers(self, sheet: _Sheet, entries: Sequence[Entry]) -> list[int | None]:
        """Find each example's row, even if other rows have come or gone since the start."""
        tables: dict[tuple[str, ...], dict[tuple[Any, ...], int]] = {}
        numbers = []
        for entry in entries:
            given = {plain(k): str(v).strip() for k, v in {**entry.cells, **entry.extras}.items()}
            titles, key = tuple(given), (*given.values(), 0)
            if entry.line is not None:
                titles, key = tuple(self._titles), self._own_keys[entry.line]
            if titles not in tables:
                has_all = sheet.places.keys() >= set(titles)
                tables[titles] = sheet.keys([sheet.places[t] for t in titles]) if has_all else {}
            numbers.append(tables[titles].get(key))
        return numbers

    def labels(self, entries: Sequence[Entry]) -> list[str | None]:
        """Return the label that the file gives each of these examples."""
        sheet = _Sheet(*self._arguments)
        numbers = self._numbers(sheet, entries)
        return [None if n is None else sheet.cell(n, sheet.label) or None for n in numbers]

    def count(self) -> int:
        """Return the number of labels in the file."""
        sheet = _Sheet(*self._arguments)
        return sum(bool(sheet.cell(n, sheet.label)) for n in range(sheet.top + 1, len(sheet.rows)))

    def write(self, entries: Sequence[Entry]) -> None:
        """Return only when all of the labels are on the disk. If that fails, nothing changes."""
        sheet = _Sheet(*self._arguments)
        for entry, number in zip(entries, self._numbers(sheet, entries), strict=True):
            if number is None and entry.line is not None:
                raise InputError(
                    f"Line {entry.line} of {self.path} was edited. Start `label` again."
                )
            if number is not None or entry.label is not None:
                sheet.set(number or sheet.add(entry), sheet.label, entry.label or "")
        with atomic(self.path) as partial, partial.open("wb") as file:
            file.write("".join(sheet.text).encode(errors="replace"))
            file.flush()
            os.fsync(file.fileno())
