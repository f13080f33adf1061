"""Find the rows of a spreadsheet that sum up others."""

import re
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from transfer_risk.data.cells import parse_number
from transfer_risk.data.records import Records

_SUMMARY = re.compile(r"(?i)(grand |sub-?)?totals?:?|sum|mean|average")
_MOST_ROWS = 10_000  # in a sheet that someone added a sum to


def _numbers(records: Records, decimal_comma: bool) -> Iterator[np.ndarray]:
    """Yield the columns of numbers, with NaN for a gap or a word."""
    parse = cache(partial(parse_number, decimal_comma=decimal_comma))
    for cells in records.columns:
        if parse(str(cells[0])) is not None:
            yield np.array([parse(str(cell)) for cell in cells], float)


def _sums_up(row: np.ndarray, others: np.ndarray, may_be_mean: bool) -> int:
    """Return how many numbers the row has, if each is the sum or the mean of its column."""
    filled, sums = ~np.isnan(row), np.nansum(others, 0)
    means = sums / np.maximum((~np.isnan(others)).sum(0), 1)
    fits = np.isclose(row, sums, 1e-4) | (np.isclose(row, means, 1e-2) & may_be_mean)
    return int(np.count_nonzero(row[filled])) if len(others) > 1 and fits[filled].all() else 0


def _ends_in_sums(records: Records) -> bool:
    """The first column that does not add up spares reading the others."""
    sums = 0
    for column in _numbers(records, False):
        if not (np.isnan(column[-1]) or np.isclose(column[-1], np.nansum(column[:-1]), 1e-4)):
            return False
        sums += abs(column[-1]) > 0
    return sums > 1


def _totals(records: Records, named: list[int], decimal_comma: bool) -> list[int]:
    numbers = np.reshape(list(_numbers(records, decimal_comma)), (-1, len(records.columns[0]))).T
    plain = np.setdiff1d(np.arange(len(numbers)), named)
    for previous, row in zip([-1, *named], named, strict=False):
        parts = plain, plain[(previous < plain) & (plain < row)]
        has_blank = any(cells[row] == "" for cells in records.columns)
        if not any(_sums_up(numbers[row], numbers[part], has_blank) for part in parts):
            return []  # the word is a value of its column
    return named


def total_rows(records: Records) -> list[int]:
    """Return the rows whose numbers show them to be totals. A word alone is no proof."""
    rows = range(len(records.columns[0]))
    if not (records.lines and records.is_start) or not 3 < len(rows) <= _MOST_ROWS:
        return []
    starts = enumerate(zip(*records.columns[:2], strict=True))
    named = [row for row, cells in starts if any(map(_SUMMARY.fullmatch, map(str, cells)))]
    if not named:
        return [rows[-1]] if _ends_in_sums(records) else []
    return _totals(records, named, False) or _totals(records, named, True)
