"""The first sheet of a workbook, with each cell as a spreadsheet shows it."""

import re
import zipfile
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError

# openpyxl's streaming reader reports neither of these.
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NO_VALUE = re.compile(rb'<c r="(\w+)"(?![^>]*"str")[^>]*><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>')


def _text(cell: Any) -> str:
    if type(cell.value) in (int, float) and cell.number_format.split(";")[0].endswith("0%"):
        return f"{100 * cell.value:.12g}%"
    return "" if cell.value is None else str(cell.value)


def _rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # the size that a file states can be too small, or far too large
    rows = []
    for cells in sheet.iter_rows():
        rows.append(list(map(_text, cells)))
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


def read_sheet(path: Path) -> list[list[str]]:
    """Return the rows of the first visible sheet that has any."""
    import openpyxl  # slow to load

    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    try:
        shown = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        sheet, rows = next(((s, r) for s in shown if any(r := _rows(s))), (book.worksheets[0], []))
    finally:
        book.close()
    with zipfile.ZipFile(path) as archive:
        source = archive.read(sheet._worksheet_path)
    if formula := _NO_VALUE.search(source):
        raise InputError(
            f"{path}, cell {formula[1].decode()}: the formula has no saved value. Open the "
            "workbook in a spreadsheet, and save it again."
        )
    _fill_merged(rows, _MERGED.findall(source))
    return rows
