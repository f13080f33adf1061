"""CSV files as spreadsheets save them."""

import csv
import io
from collections.abc import Callable
from pathlib import Path

from transfer_risk.errors import InputError

Lines = list[tuple[int, list[str]]]


def _lines(path: Path, text: str, delimiter: str) -> Lines:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV ({error}). Check its quotes.") from None
    return [(line, row) for line, row in rows if any(row)]


def read_sheet(
    path: Path, is_header: Callable[[list[str]], bool], wanted: str
) -> tuple[list[str], Lines]:
    """Return the header, and (line number, cells) for each row below it.

    The separator is the one under which a header appears. `wanted` describes that header.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    for delimiter in ",;\t|":
        lines = iter(_lines(path, text, delimiter))
        if header := next((row for _, row in lines if is_header(row)), None):
            break
    else:
        raise InputError(f"{path} has no header row with {wanted}.")
    rows = []
    for line, row in lines:
        if any(row[len(header) :]):
            raise InputError(
                f"{path}, line {line}: more cells than the header has. Put quotes around any "
                f"value that holds {delimiter!r}."
            )
        if row != header:
            rows.append((line, row + [""] * (len(header) - len(row))))
    return header, rows
