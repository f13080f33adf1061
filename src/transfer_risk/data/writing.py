"""Write rows in the format that a file's name asks for. Any other name gets a CSV."""

import json
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import atomic
from transfer_risk.data.spreadsheet import csv_lines

Block = Mapping[str, Sequence[Any]]  # the cells of some rows, by their titles
_UNWRITTEN = (".npy", ".npz", ".xls", ".ods", ".numbers", ".feather", ".pkl", ".gz", ".zip")
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_575, 32_767  # Excel's limits
_EXACT = 10**15  # the whole numbers that it keeps every digit of


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def rows_of(block: Block) -> Iterator[dict[str, Any]]:
    return (dict(zip(block, row, strict=True)) for row in zip(*block.values(), strict=True))


def _separated(delimiter: str, file: BinaryIO, blocks: Iterable[Block]) -> None:
    for number, block in enumerate(blocks):
        if not number:
            file.write(_encoded(csv_lines([[title] for title in block], delimiter)))
        file.write(_encoded(csv_lines(block.values(), delimiter)))


def _json_list(file: BinaryIO, blocks: Iterable[Block], margin: str = "") -> None:
    start = "["
    for rows in filter(None, (list(rows_of(block)) for block in blocks)):
        inner = json.dumps(rows, indent=2)[1:-2]
        file.write(_encoded(start + textwrap.indent(inner, margin)))
        start = ","
    file.write(_encoded("[]" if start == "[" else f"\n{margin}]"))


def _json(file: BinaryIO, blocks: Iterable[Block]) -> None:
    _json_list(file, blocks)
    file.write(b"\n")


def _json_lines(file: BinaryIO, blocks: Iterable[Block]) -> None:
    for block in blocks:
        file.write(_encoded("".join(json.dumps(row) + "\n" for row in rows_of(block))))


def _workbook(file: BinaryIO, blocks: Iterable[Block]) -> None:
    from openpyxl import Workbook  # slow to load
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    titles, rows = list[str](), list[tuple[Any, ...]]()
    for block in blocks:
        titles, more = list(block), list(zip(*block.values(), strict=True))
        rows += more
        if len(rows) > _SHEET_ROWS or any(len(str(c)) > _CELL_CHARACTERS for r in more for c in r):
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

    for values in (titles, *rows):
        sheet.append(list(map(cell, values)))
    book.save(file)


def _parquet(file: BinaryIO, blocks: Iterable[Block]) -> None:
    """The first block sets each column's type."""
    import pyarrow
    import pyarrow.parquet

    def column(cells: Sequence[Any]) -> Any:
        try:
            found = pyarrow.array(cells)
        except (pyarrow.ArrowException, OverflowError):  # identifiers of several kinds
            found = pyarrow.array([None if cell is None else str(cell) for cell in cells])
        return found.cast(pyarrow.string()) if found.null_count == len(found) else found

    with ExitStack() as stack:
        writer = None
        for block in blocks:
            table = pyarrow.table({title: column(cells) for title, cells in block.items()})
            if writer is None:
                writer = stack.enter_context(pyarrow.parquet.ParquetWriter(file, table.schema))
            try:
                writer.write_table(table.cast(writer.schema))
            except pyarrow.ArrowInvalid as error:
                problem = f"A column turns from numbers to words ({error})."
                raise InputError(f"{problem} Parquet cannot hold that. Write a .csv.") from None


TABLE_FORMATS: dict[str, Callable[[BinaryIO, Iterable[Block]], None]] = {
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
    if path and path.suffix.lower() in _UNWRITTEN:
        raise InputError(f"Cannot write a table as {path}. End it with {', '.join(TABLE_FORMATS)}.")


def write_blocks(path: Path, blocks: Iterable[Block]) -> None:
    """Write each block as it comes. If a later one fails, no file is left."""
    with atomic(path) as unfinished, unfinished.open("wb") as file:
        TABLE_FORMATS.get(path.suffix.lower(), TABLE_FORMATS[".csv"])(file, blocks)


def write_json_object(
    path: Path, key: str, blocks: Iterable[Block], facts: Callable[[], dict[str, Any]]
) -> None:
    """Write the rows under the `key`, and then the `facts` that are known once they are done."""
    with atomic(path) as unfinished, unfinished.open("wb") as file:
        file.write(_encoded(f"{{\n  {json.dumps(key)}: "))
        _json_list(file, blocks, "  ")
        file.write(_encoded(f",{json.dumps(facts(), indent=2, allow_nan=False)[1:]}\n"))


def write_table(path: Path, rows: Sequence[Mapping[str, Any]], titles: Sequence[str]) -> None:
    def plain(cell: Any) -> Any:
        """A float32 keeps its short spelling."""
        if isinstance(cell, np.floating):
            return float(str(cell))
        return cell.item() if isinstance(cell, np.generic) else cell

    write_blocks(path, [{title: [plain(row[title]) for row in rows] for title in titles}])
