"""CSV files as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.data import limits

Lines = list[tuple[int, list[str]]]

_MOST_TITLE_ROWS = 100
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def read_text(path: Path, limit: int = limits.TABLE_BYTES) -> str:
    limits.require_size(path, limit)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, or as 'CSV UTF-8'.")
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{path} is only a Git LFS pointer. Run `git lfs pull`.")
    return text


def _lines(path: Path, text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            # An open quote swallows the rest of the file, line end included.
            if strict and row and "\n" in row[-1] and text.endswith(f'"{row[-1]}'):
                raise csv.Error("a quote is never closed")
            cells = [cell.strip().strip("\ufeff\u200b") for cell in row]
            if any(cells) and not (len(cells) == 1 and re.fullmatch(r"```\w*", cells[0])):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV ({error}). Check its quotes.") from None


def read_sheet(
    path: Path, is_header: Callable[[list[str]], bool], wanted: str
) -> tuple[list[str], Lines]:
    """Return the header, and (line number, cells) for each row below it.

    The separator is the one under which a header appears. `wanted` describes that header.
    """
    text, headers = read_text(path), {}
    for delimiter in ",;\t|":
        top = islice(_lines(path, text, delimiter, False), _MOST_TITLE_ROWS)
        if found := next((line for line in top if is_header(line[1])), None):
            headers[delimiter] = found
    if not headers:
        raise InputError(f"{path} has no header row with {wanted}.")
    delimiter = max(headers, key=lambda mark: len(headers[mark][1]))
    (start, header), rows = headers[delimiter], []
    for line, row in _lines(path, text, delimiter, True):
        if line <= start or row == header:
            continue
        if any(row[len(header) :]):
            raise InputError(
                f"{path}, line {line}: more cells than the header has. Put quotes around any "
                f"value that holds {delimiter!r}."
            )
        rows.append((line, row[: len(header)] + [""] * (len(header) - len(row))))
    return header, rows


def escape_cell(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and _FORMULA.match(cell)
    return f"'{cell}" if risky and not re.fullmatch(r"[+-]?\d+(\.\d+)?", cell) else cell


def unescape_cell(cell: str) -> str:
    """Undo `escape_cell`, so that the files which this library writes can be read again."""
    return cell[1:] if cell.startswith("'") and escape_cell(cell[1:]) == cell else cell


def csv_text(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([escape_cell(row[column]) for column in columns] for row in rows)
    return text.getvalue()
