"""Find the rows of a spreadsheet that sum up others."""

import logging
import re

import numpy as np

from transfer_risk.data.cells import parse_number
from transfer_risk.data.records import Records

log = logging.getLogger(__name__)

_SUMMARY = re.compile(r"(?i)(grand |sub-?)?totals?:?|sum|mean|average")
_MOST_ROWS = 10_000  # in a sheet that someone added a sum to


def _is_sum(cells: list[str], decimal_comma: bool) -> bool | None:
    numbers = [parse_number(cell, decimal_comma) for cell in cells]
    if None in numbers:
        return None
    total = np.nansum(np.array(numbers[:-1], float))
    return bool(total and np.isclose(np.array(numbers[-1], float), total, 1e-4))


def data_rows(records: Records, origin: object, decimal_comma: bool = False) -> list[int]:
    """Return the rows that are no totals. A word such as Average is a value if it is common."""
    rows = list(range(len(records.columns[0])))
    if not records.lines:
        return rows
    totals: dict[int, str] = {}
    for cells in records.columns[:2]:
        words = {word for word in set(map(str, cells)) if _SUMMARY.fullmatch(word)}
        common = {word for word in words if "tot" not in word.lower() and cells.count(word) > 1}
        totals |= {row: cells[row] for row in rows if words and str(cells[row]) in words - common}
    for row, word in totals.items():
        log.warning(
            f"{origin}, {records.place(row)}: left out the row {word!r}, which sums up others."
        )
    rows = [row for row in rows if row not in totals]
    if 3 < len(rows) <= _MOST_ROWS:
        sums = [_is_sum([cells[row] for row in rows], decimal_comma) for cells in records.columns]
        if sums.count(True) >= max(2, len(sums) - sums.count(None) - 1):
            place = records.place(rows.pop())
            log.warning(f"{origin}, {place}: left out a row that is the total of the others.")
    return rows
