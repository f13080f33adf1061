"""Columns of numbers from a file, a frame or a mapping, for `regress`."""

import logging
import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.cells import parse_number
from transfer_risk.data.classes import class_key, class_keys
from transfer_risk.data.headers import Titles
from transfer_risk.data.records import is_frame, read_records
from transfer_risk.data.totals import data_rows

log = logging.getLogger(__name__)

Table = str | Path | Mapping[str, ArrayLike]
Columns = dict[str, np.ndarray]


def _read_file(
    path: Path, label: str, ignored: Collection[str], decimal_comma: bool
) -> list[tuple[str, ArrayLike]]:
    records = read_records(path, Titles(ColumnSettings(label=label)))
    if len({len(cells) for cells in records.columns}) != 1:
        raise InputError(f"{path} holds no table. Check it.")
    rows = data_rows(records, path, decimal_comma)
    columns: list[tuple[str, ArrayLike]] = []
    for position, (name, cells) in enumerate(zip(records.header, records.columns, strict=True)):
        if not name and any(cells):
            log.warning("%s: column %d has no name, so it is left out.", path, position + 1)
        if not name or class_key(name) in ignored:
            continue
        # A comma is never guessed at here, since the flag says what it marks.
        values = [
            None
            if "," in str(cells[row]) and not decimal_comma
            else parse_number(cells[row], decimal_comma)
            for row in rows
        ]
        if None in values:
            row = rows[values.index(None)]
            cure = (
                f"Write plain numbers, or leave the column out with --ignore {shlex.quote(name)}."
            )
            if re.fullmatch(r"[-+]?\d*,\d+", str(cells[row])):
                cure = "If commas mark decimals, pass --decimal-comma. If not, remove them."
            raise InputError(
                f"{path}, {records.place(row)}: {cells[row]!r} in {name!r} is not a number. {cure}"
            )
        columns.append((name, np.array(values, float)))
    return columns


def read_columns(
    table: Table, name: str, label: str, ignore: Collection[str], decimal_comma: bool
) -> Columns:
    """Return float columns by the key of their name. A missing value is NaN."""
    ignored = set(class_keys(list(ignore)))
    if isinstance(table, str | Path):
        name, given = (
            str(table),
            _read_file(Path(table).expanduser(), label, ignored, decimal_comma),
        )
    else:
        titles = table.columns if is_frame(table) else table  # type: ignore[attr-defined]
        given = [(str(title), table[title]) for title in titles]
    columns: Columns = {}
    for title, values in given:
        key = class_key(title)
        if key in ignored:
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
