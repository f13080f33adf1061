"""Write rows in the format that a file's name asks for. Any other name gets a CSV."""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError, missing_extra
from transfer_risk.core.storage import write_bytes
from transfer_risk.data.spreadsheet import csv_text

Table = list[dict[str, Any]]
_UNWRITTEN = (".npy", ".npz", ".xls", ".ods", ".numbers", ".feather", ".pkl", ".gz", ".zip")
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_575, 32_767  # Excel's limits
_EXACT = 10**15  # the whole numbers that it keeps every digit of


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _separated(delimiter: str, rows: Table, titles: Sequence[str]) -> bytes:
    return _encoded(csv_text(rows, titles, delimiter))


def _json(rows: Table, _: Sequence[str]) -> bytes:
    return _encoded(json.dumps(rows, indent=2) + "\n")


def _json_lines(rows: Table, _: Sequence[str]) -> bytes:
    return _encoded("".join(json.dumps(row) + "\n" for row in rows))


def _workbook(rows: Table, titles: Sequence[str]) -> bytes:
    from openpyxl import Workbook  # slow to load
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(rows) > _SHEET_ROWS or any(
        len(str(c)) > _CELL_CHARACTERS for r in rows for c in r.values()
    ):
        raise InputError(
            "That is more rows, or a longer text, than a workbook holds. Write a .csv."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        """Text is marked as such, so that it is never run as a formula."""
        if value == "" or not (isinstance(value, str) or abs(value or 0) >= _EXACT):
            return None if value == "" else value
        text = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
        marked = WriteOnlyCell(sheet, text)
        marked.data_type = "s"
        return marked

    for values in (titles, *(row.values() for row in rows)):
        sheet.append(list(map(cell, values)))
    book.save(content := io.BytesIO())
    return content.getvalue()


def _parquet(rows: Table, titles: Sequence[str]) -> bytes:
    import pyarrow
    import pyarrow.parquet

    def column(cells: list[Any]) -> Any:
        try:
            return pyarrow.array(cells)
        except (pyarrow.ArrowException, OverflowError):  # identifiers of several kinds
            return pyarrow.array([None if cell is None else str(cell) for cell in cells])

    table = pyarrow.table({title: column([row[title] for row in rows]) for title in titles})
    pyarrow.parquet.write_table(table, content := io.BytesIO())
    return content.getvalue()


TABLE_FORMATS: dict[str, Callable[[Table, Sequence[str]], bytes]] = {
    ".csv": partial(_separated, ","),
    ".tsv": partial(_separated, "\t"),
    ".xlsx": _workbook,
    ".parquet": _parquet,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
}


def require_table_format(path: Path | None) -> None:
    """Check the suffix before the work."""
    suffix = path.suffix.lower() if path else ""
    if suffix in _UNWRITTEN:
        raise InputError(f"Cannot write a table as {path}. End it with {', '.join(TABLE_FORMATS)}.")
    if suffix == ".parquet" and find_spec("pyarrow") is None:
        raise missing_extra(f"Writing {path}", "parquet")


def write_table(path: Path, rows: Sequence[Mapping[str, Any]], titles: Sequence[str]) -> None:
    def plain(cell: Any) -> Any:
        """A float32 keeps its short spelling."""
        if isinstance(cell, np.floating):
            return float(str(cell))
        return cell.item() if isinstance(cell, np.generic) else cell

    table = [{title: plain(row[title]) for title in titles} for row in rows]
    write_bytes(path, TABLE_FORMATS.get(path.suffix.lower(), TABLE_FORMATS[".csv"])(table, titles))
