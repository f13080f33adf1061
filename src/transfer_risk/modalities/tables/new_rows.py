"""Read the rows that a model is to answer. No row's values depend on the rows beside it."""

from collections.abc import Iterator, Sequence

import numpy as np

from transfer_risk.core.errors import BadRow, InputError
from transfer_risk.core.tally import Tally
from transfer_risk.core.wording import counted, some_of
from transfer_risk.data.headers import plain
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.tables.columns import Column, Date, Number
from transfer_risk.modalities.tables.spelling import Cells
from transfer_risk.modalities.tables.values import (
    TwoSpellings,
    cells_for,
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


def _with_misfits(column: Number, cells: Cells, tally: Tally) -> np.ndarray:
    """A cell that fits only the other spelling puts those that fit both in doubt, in any block."""
    try:
        values = read_cells(column, cells, is_strict=True)
    except BadRow as error:
        values = read_cells(column, cells)
        tally.misfits.setdefault(column.title, cells.cell(error.row))
    if column.title in tally.misfits:
        other = column.read(cells, not column.spelling)
        if (doubts := np.abs(column.read(cells, column.spelling) - other) > 0).any():
            raise TwoSpellings(-1, cells.first_row(doubts), other)
    return values


def new_values(column: Column, data: Dataset, cells: Cells, tally: Tally) -> np.ndarray:
    column, is_strict = _as_given(column, data)
    if _is_ignored(column, data):
        cells = gaps_for(data)
    try:
        if isinstance(column, Number) and not (is_strict or column.has_words):
            return _with_misfits(column, cells, tally)
        return read_cells(column, cells, is_strict)
    except TwoSpellings as error:
        assert isinstance(column, Number)
        odd = tally.misfits[column.title] if error.row < 0 else cells.cell(error.row)
        raise InputError(
            f"{data.place_of(error.doubt)}: {cells.cell(error.doubt)!r} in the column "
            f"{column.title!r} can be read in two ways, and {odd!r} is not spelt as the model "
            f"expects. {column.cure}"
        ) from None
    except BadRow as error:
        raise misfit(column, data, cells, error.row) from None


def _doubts(column: Number, data: Dataset, cells: Cells, tally: Tally) -> Iterator[str]:
    title, firsts = column.title, tally.firsts
    is_open = not (column.is_settled or column.spelling or ("doubt", title) in firsts)
    if is_open and (doubts := cells.holding(column.ambiguous)).any():
        row = cells.first_row(doubts)
        firsts["doubt", title] = f"{data.place_of(row)}: {cells.cell(row)!r}"
    if doubt := firsts.get(("doubt", title)):
        yield (
            f"{doubt} in the column {title!r} can be read in two ways, and is read "
            f"{column.reading}. {column.cure}"
        )
    rows = tally.add(("rows", title), len(data))
    blanks = tally.add(("blanks", title), np.sum(cells.codes < 0)) / rows
    if not column.has_gaps and blanks > _MANY_BLANKS and rows >= _LEAST_ROWS:
        yield (
            f"{title!r} is blank in {blanks:.0%} of {data.name}, and never was in training. "
            "The model takes it at its mean."
        )
    differs = isinstance(column, Date) and {column.is_utc, cells.are_utc()} == {False, True}
    if tally.add(("zones", title), differs):
        yield (
            f"Of the times in {title!r} and those that the model learnt from, only one side "
            "is in UTC. Hours are read from the clock as it is written, so convert them."
        )


def read_new_rows(
    columns: Sequence[Column], data: Dataset, tally: Tally
) -> tuple[list[np.ndarray], list[str]]:
    """Return each column's features, and warnings. A column that is to be ignored is blank."""
    features, warnings, news = [], list[str](), []
    for stored in columns:
        column, title = _as_given(stored, data)[0], stored.title
        if data.title_like(title) is None or _is_ignored(column, data):
            cells = gaps_for(data)
            warnings.append(f"The model uses {title!r}, which is taken as blank.")
        elif title in tally.misfits:  # only as text can a plain number show a second reading
            cells = cells_of(data, title) or gaps_for(data)
        else:
            cells = cells_for(column, data)
        values = new_values(column, data, cells, tally)
        features.append(column.encode(values))
        if isinstance(column, Number):
            warnings += _doubts(column, data, cells, tally)
        if len(new := np.flatnonzero(column.are_new(values) & (cells.codes >= 0))):
            tally.firsts.setdefault(("new", title), cells.cell(new[0]))
        if count := tally.add(("new", title), len(new)):
            example = f"such as {tally.firsts['new', title]!r:.40}"
            news.append(f"{title!r} in {counted(count, 'row')}, {example}")
    if news:
        warnings.append(
            f"{data.name} has values that the model does not know, and does without: "
            f"{some_of(news, 3, '; ')}."
        )
    return features, warnings
