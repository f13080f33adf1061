"""Tables in which users' names stay text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tabulate import tabulate


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}%"


def printable(text: str) -> str:
    """Replace control characters, which could rewrite a terminal or break a row."""
    return "".join(letter if letter.isprintable() or letter == " " else "�" for letter in text)


def escape_markdown(text: str) -> str:
    # An underscore inside a word has no meaning, and is common in names.
    return re.sub(r"[\\`*\[\]<>|$~&@]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], markdown: bool = False) -> str:
    clean = escape_markdown if markdown else printable
    cells = [[clean(cell) for cell in row] for row in rows]
    style = "github" if markdown else "simple"
    return tabulate(cells, [clean(cell) for cell in header], style, disable_numparse=True)


def _inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if risky and not re.fullmatch(r"[+-]?\d+(\.\d+)?", cell) else cell


def csv_text(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_inert(row[column]) for column in columns] for row in rows)
    return text.getvalue()
