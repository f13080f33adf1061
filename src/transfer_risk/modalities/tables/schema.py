"""Decide what each column of a task's tables holds."""

import logging
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from transfer_risk.core.arrays import EXTREME, distances_from_bulk
from transfer_risk.core.errors import BadRow, InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.headers import NO_GROUP, names_an_identifier, plain
from transfer_risk.data.label_files import LEAST_GROUPS
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.tables.columns import (
    LEAST_ROWS,
    Category,
    Column,
    Date,
    Duration,
    FreeText,
    Number,
)
from transfer_risk.modalities.tables.spelling import Cells, category_name

log = logging.getLogger(__name__)

_MOST_ROWS = 5000  # of each table, to decide on
_MOST_LEVELS = 1000  # of one column
_MOST_MARKS = 100_000_000  # rows × categories, over all columns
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


def values_of(column: Column, domain: Dataset, cells: Cells | None) -> np.ndarray:
    """Return what the column reads in each row. A table that lacks it has only gaps."""
    if cells is None:
        cells = Cells(pd.Series(np.full(len(domain), np.nan)))
    try:
        return column.values(cells)
    except BadRow as error:
        cell = cells.values[cells.codes[error.row]]
        raise InputError(
            f"{domain.place_of(error.row)}: {cell!r} in the column {column.title!r} is no {error}. "
            f"Correct it or leave it blank, or leave the column out with --ignore "
            f"{shlex.quote(column.title)}."
        ) from None


def _unit(parts: Sequence[Cells]) -> str:
    units = sum((cells.units() for cells in parts), Counter[str]())
    return max(units, key=units.__getitem__, default="")


def _is_identifier(title: str, parts: Sequence[Cells], chosen: ColumnSettings) -> bool:
    largest = max(parts, key=lambda cells: cells.counts.sum())
    rows = largest.counts.sum()
    if len(largest.values) < _MOSTLY * rows:
        is_wanted = chosen.group == NO_GROUP or plain(title) in map(plain, chosen.inputs)
        return names_an_identifier(title) and len(largest.values) >= LEAST_GROUPS and not is_wanted
    if names_an_identifier(title):
        return True
    if rows < _LEAST_ROWS or largest.looks_like_dates() or largest.looks_like_durations():
        return False
    unit = _unit([largest])
    numbers = largest.numbers(False, unit)
    if not np.isnan(numbers).any():
        return bool(not (numbers % 1).any() and (np.diff(numbers) == np.diff(numbers[:2])).all())
    words = np.isnan(numbers) & np.isnan(largest.numbers(True, unit))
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
        year = max(parts, key=lambda cells: len(cells.values)).middle_year()
        share, day_first = _spelling([partial(cells.days, middle_year=year) for cells in parts])
        if share > _MOSTLY:
            dotted = "." in str(parts[0].values[0])[:3]  # only day-first countries write 1.2.2024
            column = Date(title, day_first=day_first or dotted, middle_year=year)
            return column, day_first is None and not dotted
    if all(cells.looks_like_durations() for cells in parts):
        return Duration(title), False
    if not any(cells.has_leading_zeros() for cells in parts):
        unit = _unit(parts)
        share, comma = _spelling([partial(cells.numbers, unit=unit) for cells in parts])
        if share > _MOSTLY or (share > 0.5 and max(len(c.values) for c in parts) > _LEAST_ROWS):
            return Number(title, bool(comma), unit=unit, has_words=share <= _MOSTLY), comma is None
    texts = [str(value) for cells in parts for value in cells.values[:500]]
    varied = sum(len(cells.values) for cells in parts) > sum(c.counts.sum() for c in parts) / 4
    if varied and np.mean([len(text.split()) for text in texts]) > 3:
        return FreeText(title), False
    return Category(title), False


def _doubt(column: Column, parts: Sequence[Cells]) -> Iterator[str]:
    if isinstance(column, Date):
        yield (
            f"The dates in {column.title!r} could have the day or the month first, and are read "
            "with the month first. Write them as 2024-01-31 if that is wrong."
        )
    elif any("," in str(value) for cells in parts for value in cells.values):
        yield (
            f"The commas in {column.title!r} could mark decimals or thousands, and are read as "
            "thousands. Write decimals with a point if that is wrong."
        )


def _odd_cell(column: Number, domain: Dataset, cells: Cells, values: np.ndarray) -> Iterator[str]:
    known = np.flatnonzero(~np.isnan(values))
    odd = np.flatnonzero(np.isnan(values) & (cells.codes >= 0))
    problem = "is no number as most of the others are, so such cells count as blank"
    if not len(odd) and len(known) >= _LEAST_ROWS:
        odd = known[distances_from_bulk(values[known]) > EXTREME]
        problem = "lies very far from the others. If it stands for no value, leave it blank"
    if len(odd):
        cell = cells.values[cells.codes[odd[0]]]
        yield f"{domain.place_of(odd[0])}: {cell} in the column {column.title!r} {problem}."


def _fit_number(column: Number, samples: Sequence[Dataset]) -> tuple[Column, list[str]]:
    parts, warnings = [], list[str]()
    for sample in samples:
        cells = cells_of(sample.items, column.title)
        parts.append(values_of(column, sample, cells))
        if cells is not None:
            warnings += _odd_cell(column, sample, cells, parts[-1])
    return column.fitted(np.concatenate(parts)), warnings


def _fit_category(
    column: Category, domains: Sequence[Dataset], most: int
) -> tuple[Column, list[str]]:
    """Every row is counted, since a sample would miss the rarer values."""
    every = [cells_of(domain.items, column.title) for domain in domains]
    values = [values_of(column, *pair) for pair in zip(domains, every, strict=True)]
    column, title = column.fitted(np.concatenate(values)), f"The column {column.title!r}"
    if not column.width:
        return column, [f"{title} is left out, since no value is in {LEAST_ROWS} rows."]
    if type(column) is not Category:
        return column, []
    levels = set(column.levels[:most])
    seen = {str(value).lower() for cells in every if cells is not None for value in cells.spellings}
    spellings = sorted(text for text in seen - levels if category_name(text) in levels)
    warning = (
        f"{title} has {column.width} categories, and only the {most} commonest are used. Merge "
        "some of them to use the rest."
    )
    fitted = replace(column, levels=column.levels[:most], spellings=spellings)
    return fitted, [warning] * (column.width > most)


def fit_columns(
    domains: Sequence[Dataset], chosen: ColumnSettings
) -> tuple[list[Column], list[str]]:
    """Return the first table's usable columns, fitted on all of the tables, and any warnings."""
    samples = [
        domain.take(np.sort(np.random.default_rng(0).permutation(len(domain))[:_MOST_ROWS]))
        for domain in domains
    ]
    found, warnings = [], []
    for title in sorted(domains[0].items.columns, key=plain):
        every = (cells_of(sample.items, title) for sample in samples)
        parts = [cells for cells in every if cells is not None and len(cells.values)]
        top = [cells_of(domain.items.iloc[:_MOST_ROWS], title) for domain in domains]
        if not parts:
            log.info("The column %r is empty, so it is left out.", title)
        elif _is_identifier(title, [cells for cells in top if cells is not None], chosen):
            warnings.append(f"The column {title!r} numbers or names the rows, so it is left out.")
        else:
            found.append((*_kind(title, parts), parts))
    commas = any(getattr(column, "decimal_comma", False) for column, *_ in found)
    cells_of_categories = sum(map(len, domains)) * sum(type(one[0]) is Category for one in found)
    most = int(np.clip(_MOST_MARKS / max(cells_of_categories, 1), 40, _MOST_LEVELS))
    columns = []
    for column, doubtful, parts in found:
        if doubtful and commas and type(column) is Number:  # other columns show what a comma marks
            column = replace(column, decimal_comma=True)
        elif doubtful:
            warnings += _doubt(column, parts)
        if isinstance(column, Number):
            column, more = _fit_number(column, samples)
        else:
            column, more = _fit_category(column, domains, most)
        columns += [column] * bool(column.width)
        warnings += more
    if not columns:
        problem = f"{domains[0].name} has no column to learn from. Add one, or more rows."
        raise InputError(" ".join([problem, *warnings]))
    return columns, warnings


def read_numbers(domain: Dataset, title: str, decimal_comma: bool) -> np.ndarray:
    """Return a column that must hold numbers. A comma that could mean two things is refused."""
    cells = Cells(domain.items[title])
    unit = _unit([cells])
    if (
        len(cells.values)
        and not decimal_comma
        and _spelling([partial(cells.numbers, unit=unit)])[1] is None
    ):
        unsure = cells.numbers(False, unit) != cells.numbers(True, unit)
        for row in np.flatnonzero(cells.spread(unsure, False)).tolist():
            if "," in str(cell := domain.items[title].iat[row]):
                raise InputError(
                    f"{domain.place_of(row)}: the comma of {cell!r} in {title!r} could mark "
                    "decimals or thousands. Pass --decimal-comma, or remove it."
                )
    return values_of(Number(title, decimal_comma, unit=unit), domain, cells)


def read_times(domain: Dataset) -> np.ndarray:
    """Return each example's time as a number. A labelled example must have one."""
    title = str(domain.title_of("time"))
    cells = Cells(pd.Series(domain.about["time"], dtype=object))
    column = _kind(title, [cells])[0] if len(cells.values) else None
    if not isinstance(column, Number):
        raise InputError(
            f"The column {title!r} of {domain.name} holds no dates or numbers. Check it."
        )
    times = values_of(column, domain, cells)
    for row in np.flatnonzero(np.isnan(times)).tolist():
        if domain.label_texts[row] is not None:
            raise InputError(f"{domain.place_of(row)} has no {title!r}. Fill it in.")
    return times
