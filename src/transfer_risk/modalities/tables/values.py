"""Read a table's cells as a column's values, in a spelling that leaves no cell in doubt."""

import shlex

import numpy as np
import pandas as pd

from transfer_risk.core.errors import BadRow, InputError
from transfer_risk.data.text_columns import plain_numbers
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.tables.columns import Column, Number
from transfer_risk.modalities.tables.spelling import LETTERED_CODE, Cells

_MOST_ROWS = 5000  # of each table, to decide on


def sample_of(data: Dataset) -> Dataset:
    return data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS]))


def cells_of(data: Dataset, name: str, rows: slice = slice(None)) -> Cells | None:
    if (title := data.title_like(name)) is None:
        return None
    if title in data.beside:
        return Cells(pd.Series(data.beside[title][rows], dtype=object))
    return Cells(data.items[title].iloc[rows])


def cells_for(column: Column, data: Dataset) -> Cells:
    """Return a column's cells, or gaps if the table lacks it. Plain numbers are read at once."""
    title = data.title_like(column.title)
    if type(column) is Number and not column.decimal_comma and title not in (None, *data.beside):
        texts = data.items[title].array
        is_long = isinstance(texts, pd.arrays.ArrowStringArray)
        if is_long and (numbers := plain_numbers(texts)) is not None:
            return Cells(pd.Series(numbers))
    return cells_of(data, column.title) or gaps_for(data)


def gaps_for(data: Dataset) -> Cells:
    return Cells(pd.Series(np.full(len(data), np.nan)))


class TwoSpellings(BadRow):
    """The `row` fits only the `other` values, under which the row in `doubt` would change."""

    def __init__(self, row: int, doubt: int, other: np.ndarray) -> None:
        super().__init__(row, "It is spelt unlike the others.")
        self.doubt, self.other = doubt, other


def read_cells(column: Column, cells: Cells, is_strict: bool = False) -> np.ndarray:
    """Read each cell by itself: in the column's spelling, or unless that `is_strict`, the other."""
    if not isinstance(column, Number):
        return cells.names()
    values = column.read(cells, column.spelling)
    if np.isnan(values).any() and not is_strict:
        other = column.read(cells, not column.spelling)
        misfits, doubts = np.isnan(values) & ~np.isnan(other), np.abs(values - other) > 0
        if misfits.any() and doubts.any() and not column.has_words:
            raise TwoSpellings(cells.first_row(misfits), cells.first_row(doubts), other)
        values = np.where(misfits, other, values)
    if np.isnan(values).any() and not column.has_words:
        # Codes can be numbers in all the rows that were seen, so one with a letter is just new.
        is_code = cells.holding(LETTERED_CODE) & (type(column) is Number)
        if (wrong := np.isnan(values) & ~is_code).any():
            raise BadRow(cells.first_row(wrong), "")
    return cells.spread(values)


def misfit(column: Column, data: Dataset, cells: Cells, row: int) -> InputError:
    assert isinstance(column, Number)
    return InputError(
        f"{data.place_of(row)}: {cells.cell(row)!r} in the column {column.title!r} is no "
        f"{column.noun}. Correct it or leave it blank, or leave the column out with --ignore "
        f"{shlex.quote(column.title)}."
    )


def _file_by_file(column: Column, data: Dataset, files: np.ndarray) -> np.ndarray:
    values = np.empty(len(data))
    for file in range(files.max() + 1):
        rows = np.flatnonzero(files == file)
        values[rows] = values_of(column, data.take(rows))
    return values


def values_of(column: Column, data: Dataset, cells: Cells | None = None) -> np.ndarray:
    """Read a column to learn from, in which each file may have its own spelling.

    A table that lacks the column has only gaps. Give the `cells` if they are at hand.
    """
    cells = cells or cells_for(column, data)
    try:
        return read_cells(column, cells)
    except TwoSpellings as error:
        files = pd.factorize(data.about.get("file", np.zeros(1)), use_na_sentinel=False)[0]
        if files.any():
            return _file_by_file(column, data, files)
        if np.isnan(error.other).any():
            raise misfit(column, data, cells, error.row) from None
        return cells.spread(error.other)
    except BadRow as error:
        raise misfit(column, data, cells, error.row) from None
