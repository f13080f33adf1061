"""A CSV file in which one cell changes at a time, and all else stays as it was."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.csv_files import delimiter_of, read_lines
from transfer_risk.data.headers import MOST_TITLE_ROWS, Titles, find_header, plain
from transfer_risk.data.spreadsheet import csv_line, read_text

_ROLES = ("path", "text", "features", "label")


@dataclass(frozen=True)
class Entry:
    """An example's `cells` by title, and the `extras` that tell it from equal examples."""

    cells: Mapping[str, Any]
    extras: Mapping[str, Any]


class EditedFile:
    """The file's `rows`, each with the very text that it came from. Lines count from 1.

    A file that is missing or empty gets the titles of the `sample`.
    """

    def __init__(self, path: Path, columns: ColumnSettings, sample: Entry) -> None:
        self.rows: list[list[str]] = []
        self._path, self._titles = path, Titles(columns)
        self._texts: list[str] = []
        self._delimiter, self._ending, self._top = ",", "\n", 0
        if path.is_file() and (whole := read_text(path)).strip():
            self._read(whole)
        else:
            label = columns.label or "label"
            self._append([*sample.cells, *sample.extras, label, "suggested_label"])
        self._label = self.place_of("label")

    def _read(self, whole: str) -> None:
        raw = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", self._path.read_bytes().decode())
        self._delimiter = delimiter_of(self._path, whole, self._titles)
        self._ending = "\r\n" if raw[0].endswith("\r\n") else "\n"
        lines = read_lines(self._path, self._titles)
        ends = [0, *(end for end, _ in lines[:-1]), len(raw)]
        self._texts = ["".join(raw[start:end]) for start, end in pairwise(ends)]
        self.rows = [cells for _, cells in lines]
        self._top = find_header(self.rows[:MOST_TITLE_ROWS], self._titles) or 0

    @property
    def has_examples(self) -> bool:
        return any(map(any, self.rows[self._top + 1 :]))

    def content(self) -> bytes:
        return "".join(self._texts).encode(errors="replace")

    def _find(self, title: str) -> int | None:
        header = self.rows[self._top]
        place = self._titles.find(title, header, self._path, False) if title in _ROLES else None
        if place is not None:
            return place
        if title in header:
            return header.index(title)
        return next((n for n, one in enumerate(header) if plain(one) == plain(title)), None)

    def place_of(self, title: str) -> int:
        if (place := self._find(title)) is None:
            raise InputError(
                f"{self._path} has no column {title!r}. Add it, or name a new file with --output."
            )
        return place

    def _append(self, cells: list[Any]) -> None:
        if self._texts and not self._texts[-1].endswith(("\n", "\r")):
            self._texts[-1] += self._ending
        self.rows.append(list(map(str, cells)))
        self._texts.append(csv_line(cells, self._delimiter)[:-1] + self._ending)

    def _set(self, number: int, place: int, value: str) -> None:
        """Replace the text of one cell. The others keep their quotes and spaces."""
        body, mark = self._texts[number].rstrip("\r\n"), re.escape(self._delimiter)
        cells = re.findall(
            rf'(\ufeff? *"(?:[^"]|"")*"[^{mark}]*|[^{mark}]*){mark}', body + self._delimiter
        )
        if len(cells) != len(self.rows[number]):  # quotes are plain text in this file
            cells = body.split(self._delimiter)
        cells += [""] * (place + 1 - len(cells))
        cells[place] = csv_line([value], self._delimiter)[:-1] if value else ""
        self._texts[number] = self._delimiter.join(cells) + self._texts[number][len(body) :]
        self.rows[number] += [""] * (len(cells) - len(self.rows[number]))
        self.rows[number][place] = value

    def set_label(self, line: int, label: str | None) -> None:
        self._set(line - 1, self._label, label or "")

    def add(self, entry: Entry) -> int:
        """Append the example, and any column that tells it from others. Return its line."""
        for title in entry.extras:
            if self._find(title) is None:
                self._set(self._top, len(self.rows[self._top]), title)
        given = {**entry.cells, **entry.extras}
        cells = {self.place_of(title): cell for title, cell in given.items()}
        self._append([cells.get(place, "") for place in range(len(self.rows[self._top]))])
        return len(self.rows)
