"""A table as named columns, from rows of cells, from objects or from a data frame."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.data.headers import MOST_TITLE_ROWS, Titles, find_header, plain, title_words
from transfer_risk.data.labelling_tools import prodigy_row, studio_rows
from transfer_risk.data.spreadsheet import unescape_cell
from transfer_risk.data.text_columns import TextColumn, joined_cells

_INVISIBLE = "\ufeff\u200b"


@dataclass(frozen=True)
class Records:
    """Columns of equal length, and each row's line as a spreadsheet shows it, if it has one.

    `numbers` count the rows from 0, empty ones included, if some were empty. `questions` are
    the columns of a labelling tool's export that could each be the label.
    """

    header: list[str]
    columns: list[Any]
    lines: Sequence[int] | None = None
    numbers: Sequence[int] | None = None
    questions: Sequence[str] = ()
    index: np.ndarray | None = None  # of a data frame
    is_start: bool = True  # of its file, where a later block is not

    def without_first(self) -> "Records":
        """Leave out a file's first row. The others keep their numbers."""
        numbers = self.numbers or range(len(self.columns[0]))
        columns, lines = [cells[1:] for cells in self.columns], self.lines and self.lines[1:]
        return replace(self, columns=columns, lines=lines, numbers=list(numbers[1:]))

    def place(self, row: int) -> str:
        if self.index is not None:
            return f"index {self.index[row]}"
        if self.lines:
            return f"line {self.lines[row]}"
        return f"row {self.numbers[row] if self.numbers else row}"


def _clean(cells: Sequence[str]) -> list[str]:
    cleaned = list(map(str.strip, cells))
    if re.search(f"['{_INVISIBLE}]", "".join(cleaned)):
        return [unescape_cell(cell.strip(_INVISIBLE)) for cell in cleaned]
    return cleaned


def _may_need_cleaning(column: TextColumn) -> bool:
    """Only a space, an apostrophe or a letter beyond ASCII can be at an end that `_clean` cuts."""
    codes = np.frombuffer(column.array.buffers()[2] or b"", np.int8)
    return bool(np.any((codes <= ord(" ")) | (codes == ord("'"))))


class RowReader:
    """Turns a file's rows into records, a piece at a time.

    It finds the header, and leaves out empty rows and the headers of files that were joined.
    """

    def __init__(self, path: Path, titles: Titles) -> None:
        self._path, self._titles = path, titles
        self.header: list[str] = []
        self._line, self._number = 0, 0  # of the last row, and of the next

    def _after_header(self, given: list[list[str]]) -> list[list[str]]:
        start = find_header(given[:MOST_TITLE_ROWS], self._titles)
        if start is None:
            raise InputError(
                f"{self._path} has no header row. Add one that names the columns, as in "
                "'path,label', or name yours with --path-column, --text-column and --label-column."
            )
        self.header, self._line = _clean(given[start]), start + 1
        return given[start + 1 :]

    def of_rows(self, given: list[list[str]]) -> Records:
        given = given if self.header else self._after_header(given)
        width, keys = len(self.header), list(map(plain, self.header))
        words = title_words(self.header)
        rows, lines, numbers = [], [], []
        for row in given:
            self._line += 1
            if not "".join(row).strip():
                self._number += 1
                continue
            if plain(row[0]) == keys[0] and list(map(plain, row)) == keys:
                continue
            if len(words.intersection(row)) > max(1, len(row) / 2):
                raise InputError(
                    f"{self._path}, line {self._line} is a second header, which differs from the "
                    "first. Give the two parts as two files, or make their columns alike."
                )
            if "".join(row[width:]).strip():
                raise InputError(
                    f"{self._path}, line {self._line}: more cells than the header has. Put quotes "
                    "around any value that holds the separator."
                )
            rows.append(row if len(row) == width else (row + [""] * width)[:width])
            lines.append(self._line)
            numbers.append(self._number)
            self._number += 1
        columns = [_clean(cells) for cells in zip(*rows, strict=True)] or [[] for _ in keys]
        return Records(self.header, columns, lines, _unless_plain(numbers))

    def are_plain(self, columns: list[TextColumn]) -> bool:
        """Whether `of_rows` would keep every one of these rows, as none is empty or a header."""
        import pyarrow
        from pyarrow import compute

        # A row that is empty, or that repeats the header, shows that in each of its cells.
        arrays = [column.array for column in columns]
        for keys in ([""] * len(arrays), map(plain, self.header)):
            rows = None
            for array, key in zip(arrays, keys, strict=True):
                pattern = r"[\W_]*".join(["^", *re.sub("[^a-z0-9]", "", key), "$"])
                cells = array if rows is None else array.take(rows)
                fits = np.flatnonzero(compute.match_substring_regex(cells, f"(?i){pattern}"))
                rows = fits if rows is None else rows[fits]
                if not len(rows):
                    break
            else:
                return False
        words = pyarrow.array(sorted(title_words(self.header)), arrays[0].type)
        # Most cells of a second header are titles, so one of the first half is.
        some = arrays[: (len(arrays) + 1) // 2]
        rows = np.flatnonzero(np.any([compute.is_in(array, words) for array in some], 0))
        titles = np.sum([compute.is_in(array.take(rows), words) for array in arrays], 0)
        return not np.any(titles > max(1, len(arrays) / 2))

    def of_columns(self, columns: list[TextColumn]) -> Records:
        count, line, number = len(columns[0]), self._line + 1, self._number
        self._line, self._number = self._line + count, number + count
        cleaned = [one.mapped(_clean) if _may_need_cleaning(one) else one for one in columns]
        numbers = _unless_plain(range(number, number + count))
        return Records(self.header, cleaned, range(line, line + count), numbers)


def _unless_plain(numbers: Sequence[int]) -> Sequence[int] | None:
    return numbers if numbers and numbers[-1] >= len(numbers) else None


def row_records(path: Path, given: list[list[str]], titles: Titles) -> Records:
    return RowReader(path, titles).of_rows(given)


def joined_records(pieces: Sequence[Records]) -> Records:
    """Return the pieces of a file as one."""
    if len(pieces) == 1:
        return pieces[0]
    parts = zip(*(piece.columns for piece in pieces), strict=True)
    lines = [line for piece in pieces for line in piece.lines or ()]
    numbers = [n for piece in pieces for n in piece.numbers or range(len(piece.columns[0]))]
    return Records(pieces[0].header, list(map(joined_cells, parts)), lines, _unless_plain(numbers))


def object_records(path: Path, rows: Any, lines: list[int] | None = None) -> Records:
    if not (isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows)):
        raise InputError(f'{path} must hold objects such as {{"text": "Good", "label": "yes"}}.')
    questions: list[str] = []
    try:
        if rows and all(isinstance(row.get("data"), dict) for row in rows):
            rows, questions = studio_rows(rows)
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is not a whole Label Studio export. Export it again.") from None
    rows = list(map(prodigy_row, rows))
    header = list(dict.fromkeys(key for row in rows for key in row))
    columns = [[row.get(key) for row in rows] for key in header]
    return Records(header, columns, lines, questions=questions)


def is_frame(data: Any) -> bool:
    """Whether this is a data frame of pandas or Polars."""
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def frame_records(frame: Any) -> Records:
    if len(set(frame.columns)) < len(frame.columns):
        raise InputError("The data frame has two columns of one name. Rename one of them.")
    # As an array, a time of Polars would lose its zone.
    columns = [
        one.to_list() if getattr(one.dtype, "time_zone", None) else one.to_numpy()
        for one in (frame[title] for title in frame.columns)
    ]
    index = np.asarray(frame.index.to_flat_index(), object) if hasattr(frame, "index") else None
    return Records(list(map(str, frame.columns)), columns, index=index)
