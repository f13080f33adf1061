"""CSV files and workbooks, as spreadsheets save them."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.data import limits
from transfer_risk.data.headers import MOST_TITLE_ROWS, Titles, find_header

Lines = list[tuple[int, list[str]]]
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
# openpyxl's streaming reader reports neither of these.
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NO_VALUE = re.compile(rb'<c r="(\w+)"(?![^>]*"str")[^>]*><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>')
_FORMULA_VALUE = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*><f[^<]*(?:</f>)?<v>([^<]*)</v>')
_WANTS_CALCULATION = re.compile(rb'fullCalcOnLoad="(1|true)"')
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # in a number's format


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


def _parse(path: Path, text: str, **dialect: Any) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    reader = csv.reader(io.StringIO(text), skipinitialspace=True, **dialect)
    ended = 0
    try:
        for row in reader:
            ended = reader.line_num
            if len(row) != 1 or not row[0].startswith("```"):  # a fence from a chat or a page
                yield ended, row
    except csv.Error as error:
        raise InputError(
            f"{path}, line {ended + 1} is not valid CSV ({error}). Check its quotes."
        ) from None


def delimiter_of(path: Path, text: str, titles: Titles) -> str:
    """Return the separator under which the header is widest."""

    def width(delimiter: str) -> tuple[int, int]:
        top = islice(_parse(path, text[:10_000_000], delimiter=delimiter), MOST_TITLE_ROWS)
        rows = [row for _, row in top]
        place = find_header(rows, titles)
        if place is None:
            return 0, 0
        return titles.count_known(rows[place]), len(rows[place])

    return max(",;\t|", key=width)


def _refuse_swallowed_rows(path: Path, text: str, lines: Lines, delimiter: str) -> None:
    """Two stray quotes make one valid cell of the rows between them, labels and all."""
    raw = text.split("\n")
    known = {cell for _, row in lines for cell in enumerate(row) if cell[1]}
    for (start, _), (end, row) in pairwise(lines):
        parts = [line.split(delimiter) for line in raw[start:end]]
        if len(parts) > 1 and len(row) > 1 and all(len(part) == len(row) for part in parts):
            columns = enumerate(zip(*parts, strict=True))
            if any(all((place, cell) in known for cell in cells) for place, cells in columns):
                raise InputError(
                    f"{path}, line {start + 1}: a quote opens a cell that swallows the rows up to "
                    f"line {end}. Remove the quote, or double it and quote the whole cell."
                )


def read_lines(path: Path, titles: Titles) -> Lines:
    """Return each row's cells, after the number of the line that it ends on."""
    text = read_text(path)
    delimiter = delimiter_of(path, text, titles)
    lines = list(_parse(path, text, delimiter=delimiter))
    if any("\n" in "".join(row) for _, row in lines):
        # A stray quote swallows the rows after it. Scripts often write TSV with no quoting.
        tabs = {line.count("\t") for line in text.split("\n") if line.strip()}
        if delimiter == "\t" and len(tabs) == 1:
            return list(_parse(path, text, delimiter=delimiter, quoting=csv.QUOTE_NONE))
        lines = list(_parse(path, text, delimiter=delimiter, strict=True))
        _refuse_swallowed_rows(path, text, lines, delimiter)
    return lines


def escape_cell(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and _FORMULA.match(cell)
    return f"'{cell}" if risky and not re.fullmatch(r"[+-]?\d+(\.\d+)?", cell) else cell


def unescape_cell(cell: str) -> str:
    """Undo `escape_cell`, so that the files which this library writes can be read again."""
    return cell[1:] if cell.startswith("'") and escape_cell(cell[1:]) == cell else cell


def csv_line(cells: Iterable[Any], delimiter: str = ",") -> str:
    """The writer quotes only the line ends that it uses, so it is given both and one is cut."""
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter, lineterminator="\r\n").writerow(map(escape_cell, cells))
    return line.getvalue()[:-2] + "\n"


def csv_text(
    rows: Iterable[Mapping[str, Any]], columns: Sequence[str], delimiter: str = ","
) -> str:
    lines = (csv_line((row[column] for column in columns), delimiter) for row in rows)
    return csv_line(columns, delimiter) + "".join(lines)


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
