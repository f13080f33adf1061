"""Columns of numbers from a CSV file or a mapping."""

import logging
import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.core.errors import InputError
from transfer_risk.data.classes import class_key, class_keys
from transfer_risk.data.spreadsheet import read_sheet

log = logging.getLogger(__name__)

Table = str | Path | Mapping[str, ArrayLike]
Columns = dict[str, np.ndarray]

_SUMMARY = re.compile(r"(?i)(grand |sub-?)?totals?:?|sum|mean|average")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?"}


def _number(cell: str, decimal_comma: bool) -> float:
    if cell.casefold() in _MISSING:
        return math.nan
    if decimal_comma and "." in cell:
        raise ValueError
    return float((cell.replace(",", ".") if decimal_comma else cell).replace("−", "-"))


def _read_csv(
    path: Path, label: str, ignored: Collection[str], decimal_comma: bool
) -> list[tuple[str, ArrayLike]]:
    header, rows = read_sheet(
        path,
        lambda row: len(row) > 1 and class_key(label) in class_keys(row),
        f"a column {label!r} and at least one other. Check --label",
    )
    # Before any column is ignored, since the word is often in a column of names.
    for line, row in rows:
        if word := next((cell for cell in row[:2] if _SUMMARY.fullmatch(cell)), None):
            log.warning("%s, line %d: left out the row %r, which sums up others.", path, line, word)
    rows = [(n, row) for n, row in rows if not any(map(_SUMMARY.fullmatch, row[:2]))]
    columns: list[tuple[str, ArrayLike]] = []
    for position, name in enumerate(header):
        if not name and any(row[position] for _, row in rows):
            log.warning("%s: column %d has no name, so it is left out.", path, position + 1)
        if not name or class_key(name) in ignored:
            continue
        values = []
        for line, row in rows:
            try:
                values.append(_number(row[position], decimal_comma))
            except ValueError:
                cure = f"Write plain numbers, or leave the column out with --ignore {name!r}."
                if re.fullmatch(r"[-+]?\d*,\d+", row[position]):
                    cure = "If commas mark decimals, pass --decimal-comma. If not, remove them."
                raise InputError(
                    f"{path}, line {line}: {row[position]!r} in {name!r} is not a number. {cure}"
                ) from None
        columns.append((name, values))
    numbers = np.array([values for _, values in columns]).reshape(len(columns), len(rows))
    sums = np.nansum(numbers[:, :-1], 1)
    if len(rows) > 3 and np.sum(np.isclose(numbers[:, -1], sums, 1e-4) & (sums != 0)) >= max(
        2, len(sums) - 1
    ):
        log.warning(
            "%s, line %d: left out a row that is the total of the others.", path, rows[-1][0]
        )
        return [(name, values[:-1]) for (name, _), values in zip(columns, numbers, strict=True)]
    return columns


def read_columns(
    table: Table, name: str, label: str, ignore: Collection[str], decimal_comma: bool
) -> Columns:
    """Return float columns by the key of their name. A missing value is NaN."""
    ignored = set(class_keys(list(ignore)))
    if isinstance(table, str | Path):
        name, given = str(table), _read_csv(Path(table).expanduser(), label, ignored, decimal_comma)
    else:
        given = [(str(key), values) for key, values in table.items()]
    columns: Columns = {}
    for title, values in given:
        if (key := class_key(title)) in ignored:
            continue
        if key in columns:
            raise InputError(f"{name} has two columns named {title!r}. Rename one of them.")
        try:
            columns[key] = np.asarray(values, dtype=np.float64)
        except (TypeError, ValueError):
            raise InputError(f"{name}: {title!r} is not numeric. Ignore that column.") from None
        if np.isinf(columns[key]).any():
            raise InputError(f"{name}: {title!r} holds an infinite value. Remove that row.")
    if class_key(label) not in columns:
        raise InputError(f"{name} has no column {label!r} to predict. Check the label.")
    if {values.shape for values in columns.values()} != {(columns[class_key(label)].size,)}:
        raise InputError(f"The columns of {name} differ in shape. Give each one value a row.")
    return columns
