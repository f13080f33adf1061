"""Find the row under a spreadsheet's header that gives each column's unit."""

import re

from transfer_risk.data.cells import is_gap, parse_number
from transfer_risk.data.records import Records

_SOME_ROWS = 200  # that show what a column holds
_UNIT = re.compile(r"(\W?10*\^?\d?/|(?!\W?\d)).{1,20}")  # such as kg or 1/min, and not 12 kg


def _is_number(cell: str) -> bool:
    return any(parse_number(cell, comma) is not None for comma in (False, True))


def starts_with_units(records: Records) -> bool:
    """Whether the first row has words above columns of numbers, and no column's own value."""
    if not (records.lines and records.is_start) or len(records.lines) <= 3:
        return False
    units = others = 0
    for cells in records.columns:
        first, *rest = map(str, cells[:_SOME_ROWS])
        if is_gap(first):
            continue
        if first in rest or _is_number(first) or not _UNIT.fullmatch(first):
            return False
        filled = [cell for cell in rest if not is_gap(cell)]
        is_unit = bool(filled) and all(map(_is_number, filled))
        units, others = units + is_unit, others + (not is_unit)
    # A dash stands for no unit.
    has_dash = any(cells[0] == "-" for cells in records.columns)
    return units > 1 or ((units == 1 or has_dash) and not others)
