"""Decide what each column of a task's tables holds."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from transfer_risk.core.errors import InputError
from transfer_risk.data.headers import names_an_identifier, plain
from transfer_risk.modalities.domain import Domain
from transfer_risk.modalities.tables.columns import (
    BadCell,
    Category,
    Column,
    Date,
    FreeText,
    Number,
)
from transfer_risk.modalities.tables.spelling import Cells

log = logging.getLogger(__name__)

_MOST_ROWS = 5000  # of each table, to decide on
_MOSTLY = 0.9
_LEAST_ROWS = 20  # before distinct values alone mark an identifier


def cells_of(frame: pd.DataFrame, title: str) -> Cells | None:
    """Titles match whatever their letter case and punctuation, unless that makes two alike."""
    if title not in frame.columns:
        alike = [other for other in frame.columns if plain(other) == plain(title)]
        if len(alike) != 1:
            return None
        title = alike[0]
    return Cells(frame[title])


def values_of(column: Column, domain: Domain, cells: Cells | None) -> np.ndarray:
    """Return what the column reads in each row. A table that lacks it has only gaps."""
    if cells is None:
        cells = Cells(pd.Series(np.full(len(domain), np.nan)))
    try:
        return column.values(cells)
    except BadCell as error:
        cell = cells.values[cells.codes[error.row]]
        raise InputError(
            f"{domain.name}, row {domain.name_of(error.row)} (counted from 0 below the header): "
            f"{cell!r} in the column {column.title!r} is no {error}. Correct it or leave it "
            f"blank, or train with --ignore {column.title!r}."
        ) from None


def _is_identifier(title: str, parts: Sequence[Cells]) -> bool:
    largest = max(parts, key=lambda cells: cells.counts.sum())
    rows = largest.counts.sum()
    if len(largest.values) < _MOSTLY * rows:
        return False
    if names_an_identifier(title):
        return True
    if rows < _LEAST_ROWS or largest.looks_like_dates():
        return False
    numbers = largest.numbers(False)
    if not np.isnan(numbers).any():
        return bool(not (numbers % 1).any() and (np.diff(numbers) == np.diff(numbers[:2])).all())
    words = np.isnan(numbers) & np.isnan(largest.numbers(True))
    return words.mean() > _MOSTLY and not any(" " in str(value) for value in largest.values)


def _spelling(reads: Sequence[Callable[[bool], np.ndarray]]) -> tuple[float, bool | None]:
    """Return the share of values that can be read, and the spelling, or None if either fits."""
    first, second = (np.concatenate([read(way) for read in reads]) for way in (False, True))
    failures = np.isnan(first).sum(), np.isnan(second).sum()
    share = 1 - np.mean(np.isnan(first) & np.isnan(second))
    if failures[0] == failures[1] and not np.array_equal(first, second, equal_nan=True):
        return float(share), None
    return float(share), bool(failures[1] < failures[0])


def _kind(title: str, parts: Sequence[Cells]) -> tuple[Column, bool]:
    """Return the column before it is fitted, and whether its spelling is in doubt."""
    if all(cells.looks_like_dates() for cells in parts):
        share, day_first = _spelling([cells.days for cells in parts])
        if share > _MOSTLY:
            dotted = "." in str(parts[0].values[0])[:3]  # only day-first countries write 1.2.2024
            return Date(title, day_first=day_first or dotted), day_first is None and not dotted
    if not any(cells.has_leading_zeros() for cells in parts):
        share, comma = _spelling([cells.numbers for cells in parts])
        if share > _MOSTLY:
            return Number(title, bool(comma)), comma is None
    texts = [str(value) for cells in parts for value in cells.values[:500]]
    varied = sum(len(cells.values) for cells in parts) > sum(c.counts.sum() for c in parts) / 4
    if varied and np.mean([len(text.split()) for text in texts]) > 3:
        return FreeText(title), False
    return Category(title), False


def _settle(column: Column, parts: Sequence[Cells], commas: bool) -> Column:
    """Other columns show what a comma marks. A doubt that remains is reported."""
    if isinstance(column, Date):
        log.warning(
            f"The dates in {column.title!r} could have the day or the month first, and are read "
            "with the month first. Write them as 2024-01-31 if that is wrong."
        )
    elif commas:
        return Number(column.title, decimal_comma=True)
    elif any("," in str(value) for cells in parts for value in cells.values):
        log.warning(
            f"The commas in {column.title!r} could mark decimals or thousands, and are read as "
            "thousands. Write decimals with a point if that is wrong."
        )
    return column


def fit_columns(domains: Sequence[Domain]) -> list[Column]:
    """Return the first table's columns that can be used, fitted on all of the tables."""
    samples = [
        domain.take(np.sort(np.random.default_rng(0).permutation(len(domain))[:_MOST_ROWS]))
        for domain in domains
    ]
    found = {}
    for title in sorted(domains[0].items.columns, key=plain):
        every = list(map(partial(cells_of, title=title), (sample.items for sample in samples)))
        parts = [cells for cells in every if cells is not None and len(cells.values)]
        top = [cells_of(domain.items.iloc[:_MOST_ROWS], title) for domain in domains]
        if not parts:
            log.info("The column %r is empty, so it is left out.", title)
        elif _is_identifier(title, [cells for cells in top if cells is not None]):
            log.warning("The column %r numbers or names the rows, so it is left out.", title)
        else:
            found[title] = (*_kind(title, parts), parts, every)
    commas = any(getattr(column, "decimal_comma", False) for column, *_ in found.values())
    columns = []
    for column, doubtful, parts, every in found.values():
        column = _settle(column, parts, commas) if doubtful else column
        values = [values_of(column, *pair) for pair in zip(samples, every, strict=True)]
        columns.append(column.fitted(np.concatenate(values)))
    if not columns:
        raise InputError(f"{domains[0].name} has no column to learn from. Add one.")
    return columns
