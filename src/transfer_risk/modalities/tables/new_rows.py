"""Read the rows that a model is to answer. No row's values depend on the rows beside it."""

from collections.abc import Iterator, Sequence

import numpy as np

from transfer_risk.core.errors import BadRow, InputError
from transfer_risk.core.wording import counted, some_of
from transfer_risk.data.headers import plain
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.tables.columns import Column, Date, Number
from transfer_risk.modalities.tables.spelling import Cells
from transfer_risk.modalities.tables.values import (
    TwoSpellings,
    cells_of,
    gaps_for,
    misfit,
    read_cells,
)

_MANY_BLANKS = 0.2  # of the rows
_LEAST_ROWS = 10


def _is_ignored(column: Column, data: Dataset) -> bool:
    return plain(column.title) in map(plain, data.decoding.settings.columns.ignore)


def _as_given(column: Column, data: Dataset) -> tuple[Column, bool]:
    """Return the column in the spelling that the user gave, and whether there is one."""
    if not isinstance(column, Number):
        return column, False
    given = column.given_spelling(data.decoding.settings.columns)
    return (column, False) if given is None else (column.spelt(given), True)


def new_values(column: Column, data: Dataset, cells: Cells) -> np.ndarray:
    column, is_strict = _as_given(column, data)
    if _is_ignored(column, data):
        cells = gaps_for(data)
    try:
        return read_cells(column, cells, is_strict)
    except TwoSpellings as error:
        assert isinstance(column, Number)
        raise InputError(
            f"{data.place_of(error.doubt)}: {cells.cell(error.doubt)!r} in the column "
            f"{column.title!r} can be read in two ways, and {cells.cell(error.row)!r} is not "
            f"spelt as the model expects. {column.cure}"
        ) from None
    except BadRow as error:
        raise misfit(column, data, cells, error.row) from None


def _doubts(column: Number, data: Dataset, cells: Cells) -> Iterator[str]:
    if (
        not (column.is_settled or column.spelling)
        and (doubts := cells.holding(column.ambiguous)).any()
    ):
        row = cells.first_row(doubts)
        yield (
            f"{data.place_of(row)}: {cells.cell(row)!r} in the column {column.title!r} can be read "
            f"in two ways, and is read {column.reading}. {column.cure}"
        )
    blanks = np.mean(cells.codes < 0)
    if not column.has_gaps and blanks > _MANY_BLANKS and len(data) >= _LEAST_ROWS:
        yield (
            f"{column.title!r} is blank in {blanks:.0%} of {data.name}, and never was in training. "
            "The model takes it at its mean."
        )
    if isinstance(column, Date) and {column.is_utc, cells.are_utc()} == {False, True}:
        yield (
            f"Of the times in {column.title!r} and those that the model learnt from, only one side "
            "is in UTC. Hours are read from the clock as it is written, so convert them."
        )


def read_new_rows(columns: Sequence[Column], data: Dataset) -> tuple[list[np.ndarray], list[str]]:
    """Return each column's features, and warnings. A column that is to be ignored is blank."""
    features, warnings, news = [], list[str](), []
    for stored in columns:
        column, cells = _as_given(stored, data)[0], cells_of(data, stored.title)
        if cells is None or _is_ignored(column, data):
            cells = gaps_for(data)
            warnings.append(f"The model uses {column.title!r}, which is taken as blank.")
        values = new_values(column, data, cells)
        features.append(column.encode(values))
        if isinstance(column, Number):
            warnings += _doubts(column, data, cells)
        if len(new := np.flatnonzero(column.are_new(values) & (cells.codes >= 0))):
            example = f"such as {cells.cell(new[0])!r:.40}"
            news.append(f"{column.title!r} in {counted(len(new), 'row')}, {example}")
    if news:
        warnings.append(
            f"{data.name} has values that the model does not know, and does without: "
            f"{some_of(news, 3, '; ')}."
        )
    return features, warnings
