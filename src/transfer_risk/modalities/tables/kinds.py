"""Decide whether a column holds numbers, dates, durations, categories or free text."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.cells import TRUTHS
from transfer_risk.data.headers import plain
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.tables.columns import (
    Category,
    Column,
    Date,
    Duration,
    FreeText,
    Number,
    restore,
)
from transfer_risk.modalities.tables.spelling import LETTERED_CODE, Cells
from transfer_risk.modalities.tables.values import cells_of, sample_of, values_of

log = logging.getLogger(__name__)

_MOSTLY = 0.9
_MANY_VALUES = 20  # among which a few words do not make a category
_LIMIT = re.compile(r"^[<>≤≥]")
_DAY_AND_MONTH = re.compile(r"^\d\d?[-/.]\d\d?[-/.]")


def _unit(parts: Sequence[Cells]) -> str:
    units = sum((cells.units() for cells in parts), Counter[str]())
    return max(units, key=units.__getitem__, default="")


def _spelling(reads: Sequence[Callable[[bool], np.ndarray]]) -> tuple[float, bool | None]:
    """Return the share of values that can be read, and the spelling, or None if either fits."""
    first, second = (np.concatenate([read(way) for read in reads]) for way in (False, True))
    failures = np.isnan(first).sum(), np.isnan(second).sum()
    share = 1 - np.mean(np.isnan(first) & np.isnan(second))
    if failures[0] == failures[1] and not np.array_equal(first, second, equal_nan=True):
        return float(share), None
    return float(share), bool(failures[1] < failures[0])


def _date(title: str, parts: Sequence[Cells]) -> tuple[Date, float, bool]:
    """Return the column, the share of its values that it reads, and whether it is in doubt."""
    year = max(parts, key=lambda cells: len(cells.values)).middle_year()
    share, day_first = _spelling([partial(cells.days, middle_year=year) for cells in parts])
    dotted = "." in str(parts[0].values[0])[:3]  # only day-first countries write 1.2.2024
    column = Date(title, day_first=day_first or dotted, middle_year=year, is_local=True)
    is_settled = any(cells.holding(_DAY_AND_MONTH).any() for cells in parts)
    column = replace(column, is_settled=is_settled, is_utc=parts[0].are_utc())
    return column, share, day_first is None and not dotted


def _number(title: str, parts: Sequence[Cells]) -> tuple[Number, float, bool]:
    """Among yes and no, a third word is a new category, which is no error."""
    if all(cells.shows_decimal_point() for cells in parts):  # this spares reading each twice
        return Number(title), 1.0, False
    unit = _unit(parts)
    share, comma = _spelling([partial(cells.numbers, unit=unit) for cells in parts])
    are_truths = all(str(value).casefold() in TRUTHS for cells in parts for value in cells.values)
    column = Number(title, bool(comma), unit=unit, has_words=share <= _MOSTLY or are_truths)
    is_settled = any("," in word for cells in parts for word in cells.words())
    return replace(column, is_settled=is_settled), share, comma is None


def _has_codes(parts: Sequence[Cells]) -> bool:
    """One such cell may be a slip in a column of numbers, but two are not."""
    words = (value for cells in parts for value in cells.words())
    return len({word for word in words if LETTERED_CODE.fullmatch(word)}) > 1


def _are_bands(parts: Sequence[Cells]) -> bool:
    """A limit among amounts is an amount, but limits alone, such as >200 and >300, name bands."""
    return all(_LIMIT.match(str(value)) for cells in parts for value in cells.values)


def _kind(title: str, parts: Sequence[Cells]) -> tuple[Column, bool]:
    """Return the column before it is fitted, and whether its spelling is in doubt."""
    if all(cells.looks_like_dates() for cells in parts):
        date, share, is_doubtful = _date(title, parts)
        if share > _MOSTLY:
            return date, is_doubtful
    if all(cells.looks_like_durations() for cells in parts):
        return Duration(title), False
    has_zeros = any(cells.has_leading_zeros() for cells in parts)
    if not (has_zeros or _has_codes(parts) or _are_bands(parts)):
        number, share, is_doubtful = _number(title, parts)
        is_varied = max(len(cells.values) for cells in parts) > _MANY_VALUES
        if share > _MOSTLY or (share > 0.5 and is_varied):
            return number, is_doubtful
    values = sum(len(cells.values) for cells in parts)
    is_varied = values > sum(cells.counts.sum() for cells in parts) / 4
    if is_varied and max(parts, key=lambda cells: len(cells.values)).are_sentences():
        return FreeText(title), False
    return Category(title), False


def _as_kind(kind: str, title: str, parts: Sequence[Cells]) -> tuple[Column, bool]:
    """Return the column as the user named it. A cell that does not fit is then an error."""
    if kind == "date":
        return _date(title, parts)[::2]
    if kind == "number":
        number, _, is_doubtful = _number(title, parts)
        return replace(number, has_words=False), is_doubtful
    plain_kinds = {"category": Category, "text": FreeText, "duration": Duration}
    return (plain_kinds[kind](title), False) if kind in plain_kinds else _kind(title, parts)


def _doubt(column: Column, parts: Sequence[Cells]) -> Iterator[str]:
    if isinstance(column, Date):
        yield (
            f"The dates in {column.title!r} could have the day or the month first, and are read "
            f"with the month first. {column.cure}"
        )
    elif any("," in str(value) for cells in parts for value in cells.values):
        yield (
            f"The commas in {column.title!r} could mark decimals or thousands, and are read as "
            f"thousands. {Number.cure}"
        )


def find_kinds(
    domains: Sequence[Dataset], given: Mapping[str, str], chosen: ColumnSettings
) -> tuple[list[Column], list[str]]:
    """Return the first table's inputs before they are fitted, and any doubts about their spelling.

    `given` has the kinds that are known already.
    """
    samples, found = list(map(sample_of, domains)), []
    for title in sorted(domains[0].items.columns, key=plain):
        if given.get(title) in ("id", "group", "ignore"):
            continue
        every = (cells_of(sample, title) for sample in samples)
        if parts := [cells for cells in every if cells is not None and len(cells.values)]:
            found.append((*_as_kind(given.get(title, ""), title, parts), parts))
        else:
            log.info("The column %r is empty, so it is left out.", title)
    commas = any(getattr(column, "decimal_comma", False) for column, *_ in found)
    columns, warnings = [], list[str]()
    for column, is_doubtful, parts in found:
        if isinstance(column, Number) and (spelling := column.given_spelling(chosen)) is not None:
            column = column.spelt(spelling)
        elif is_doubtful and commas and type(column) is Number:  # others show what a comma marks
            column = column.spelt(True)
        elif is_doubtful:
            warnings += _doubt(column, parts)
        columns.append(column)
    return columns, warnings


def read_numbers(domain: Dataset, title: str, decimal_comma: bool) -> np.ndarray:
    """Return a column that must hold numbers. A comma that could mean two things is refused."""
    cells = Cells(domain.items[title])
    unit = _unit([cells])
    if (
        len(cells.values)
        and not (decimal_comma or cells.shows_decimal_point())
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


def read_times(domains: Sequence[Dataset]) -> list[np.ndarray]:
    """Return each example's time as a number, or NaN. A label of the target must have one."""
    target, [title] = domains[0], domains[0].schema.titles("time")
    every = [cells_of(data, title) for data in domains]
    parts = [cells for cells in every if cells is not None and len(cells.values)]
    stored = [one for one in restore(target.columns) if one.title == title]
    column = stored[0] if stored else _kind(title, parts)[0] if parts else None
    if not isinstance(column, Number):
        raise InputError(
            f"The column {title!r} of {target.name} holds no dates or numbers. Check it."
        )
    times = [values_of(column, *pair) for pair in zip(domains, every, strict=True)]
    for row in np.flatnonzero(np.isnan(times[0])).tolist():
        if target.label_texts[row] is not None:
            raise InputError(f"{target.place_of(row)} has no {title!r}. Fill it in.")
    return times
