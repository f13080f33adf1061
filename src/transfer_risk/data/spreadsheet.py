"""Text files and workbooks as spreadsheets save them, and CSV that they can safely open."""

import csv
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.data import limits

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
# openpyxl's streaming reader reports neither of these.
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NO_VALUE = re.compile(rb'<c r="(\w+)"(?![^>]*"str")[^>]*><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>')
_FORMULA_VALUE = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*><f[^<]*(?:</f>)?<v>([^<]*)</v>')
_WANTS_CALCULATION = re.compile(rb'fullCalcOnLoad="(1|true)"')
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # in a number's format


def text_pieces(path: Path, first: int, size: int) -> Iterator[str]:
    """Yield whole lines, about so many characters at a time."""
    not_text = InputError(f"{path} is not UTF-8 text. Save it as UTF-8, or as 'CSV UTF-8'.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(first) + file.readline()
            if text.startswith("version https://git-lfs"):
                raise InputError(f"{path} is only a Git LFS pointer. Run `git lfs pull`.")
            while text:
                if "\0" in text:
                    raise not_text
                yield text
                text = file.read(size) + file.readline()
    except UnicodeDecodeError:
        raise not_text from None


def read_text(path: Path, limit: int = limits.TABLE_BYTES) -> str:
    limits.require_size(path, limit)
    return "".join(text_pieces(path, -1, -1))


def escape_cell(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and _FORMULA.match(cell)
    return f"'{cell}" if risky and not re.fullmatch(r"[+-]?\d+(\.\d+)?", cell) else cell


def unescape_cell(cell: str) -> str:
    """Undo `escape_cell`, so that the files which this library writes can be read again."""
    return cell[1:] if cell.startswith("'") and escape_cell(cell[1:]) == cell else cell


def _escaped(cells: Sequence[Any]) -> Iterable[Any]:
    has_text = any(issubclass(kind, str) for kind in set(map(type, cells)))
    is_risky = has_text and any(escape_cell(cell) != cell for cell in set(map(str, cells)))
    return map(escape_cell, cells) if is_risky else cells


def csv_lines(columns: Iterable[Sequence[Any]], delimiter: str = ",") -> str:
    """The writer quotes only the line ends that it uses, so it is given both and one is cut."""
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter)
    writer.writerows(zip(*map(_escaped, columns), strict=True))
    return "".join([line[:-2] + "\n" for line in lines])


def csv_line(cells: Iterable[Any], delimiter: str = ",") -> str:
    return csv_lines(([cell] for cell in cells), delimiter)


def csv_text(rows: Sequence[Mapping[str, Any]], titles: Sequence[str]) -> str:
    return csv_lines([title, *(row[title] for row in rows)] for title in titles)


@cache
def _is_percentage(number_format: str) -> bool:
    return "%" in _LITERAL.sub("", number_format).split(";")[0]


def _shown(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float) and _is_percentage(cell.number_format):
        return f"{100 * value:.12g}%"
    if isinstance(value, str) and "_x" in value:
        from openpyxl.utils.escape import unescape

        return re.sub(r"\r\n?", "\n", unescape(value))
    return "" if value is None else str(value)


def _sheet_rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # the size that a file states can be too small, or far too large
    rows = []
    for cells in sheet.iter_rows():
        rows.append(list(map(_shown, cells)))
        while rows[-1] and not rows[-1][-1]:
            rows[-1].pop()
    return rows


def _fill_merged(rows: list[list[str]], ranges: list[bytes]) -> None:
    """A cell that is merged down its column belongs to each of those rows."""
    from openpyxl.utils import range_boundaries

    for column, top, _, bottom in (range_boundaries(text.decode()) for text in ranges):
        if top <= len(rows) and column <= len(rows[top - 1]):
            for row in filter(any, rows[top:bottom]):
                row += [""] * (column - len(row))
                row[column - 1] = rows[top - 1][column - 1]


def _uncomputed(sheet: bytes, workbook: bytes) -> str | None:
    """Return the first cell of a formula that has no value.

    XlsxWriter stores 0 for each, and asks for a calculation when the workbook is opened.
    """
    if empty := _NO_VALUE.search(sheet):
        return empty[1].decode()
    formulas = _FORMULA_VALUE.findall(sheet) if _WANTS_CALCULATION.search(workbook) else []
    computed = {column for column, _, value in formulas if value != b"0"}
    return next(((col + row).decode() for col, row, _ in formulas if col not in computed), None)


def read_sheet(path: Path) -> list[list[str]]:
    """Return the rows of the first visible sheet that has any."""
    import openpyxl  # slow to load

    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    try:
        shown = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        sheet, rows = next(
            ((s, r) for s in shown if any(r := _sheet_rows(s))), (book.worksheets[0], [])
        )
    finally:
        book.close()
    with zipfile.ZipFile(path) as archive:
        source = archive.read(sheet._worksheet_path)
        facts = b"".join(archive.read(n) for n in archive.namelist() if n.endswith("/workbook.xml"))
    if formula := _uncomputed(source, facts):
        raise InputError(
            f"{path}, cell {formula}: the formula has no saved value. Open the "
            "workbook in a spreadsheet, calculate it, and save it again."
        )
    _fill_merged(rows, _MERGED.findall(source))
    return rows
