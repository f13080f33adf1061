"""Find the rows of a spreadsheet that sum up others."""

import re
from functools import cache, partial

import numpy as np

from transfer_risk.data.cells import parse_number
from transfer_risk.data.records import Records

_SUMMARY = re.compile(r"(?i)(grand |sub-?)?totals?:?|sum|mean|average")
_MOST_ROWS = 10_000  # in a sheet that someone added a sum to


def _numbers(records: Records, decimal_comma: bool) -> np.ndarray:
    """Return the columns of numbers, with NaN for a gap or a word."""
    parse = cache(partial(parse_number, decimal_comma=decimal_comma))
    texts = (list(map(str, cells)) for cells in records.columns)
    columns = [list(map(parse, cells)) for cells in texts if parse(cells[0]) is not None]
    return np.array(columns, float).reshape(-1, len(records.columns[0])).T


def _sums_up(row: np.ndarray, others: np.ndarray, may_be_mean: bool) -> int:
    """Return how many numbers the row has, if each is the sum or the mean of its column."""
    filled, sums = ~np.isnan(row), np.nansum(others, 0)
    means = sums / np.maximum((~np.isnan(others)).sum(0), 1)
    fits = np.isclose(row, sums, 1e-4) | (np.isclose(row, means, 1e-2) & may_be_mean)
    return int(np.count_nonzero(row[filled])) if len(others) > 1 and fits[filled].all() else 0


def _last_is_largest(records: Records, decimal_comma: bool) -> bool:
    """A quick look that spares reading every number. A sum is mostly beyond the rows before it."""
    ends = [[parse_number(cell, decimal_comma) for cell in cells[-4:]] for cells in records.columns]
    sizes = [np.abs(np.array(row, float)) for row in ends if row[-1] is not None]
    return 2 * sum(not (row[:-1] > row[-1]).any() for row in sizes) >= len(sizes)


def _totals(records: Records, named: list[int], decimal_comma: bool) -> list[int]:
    if not (named or _last_is_largest(records, decimal_comma)):
        return []
    numbers = _numbers(records, decimal_comma)
    if not named:
        return [len(numbers) - 1] if _sums_up(numbers[-1], numbers[:-1], False) > 1 else []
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
    first = records.columns[:2]
    named = [row for row in rows if any(_SUMMARY.fullmatch(str(cells[row])) for cells in first)]
    return _totals(records, named, False) or (_totals(records, named, True) if named else [])
