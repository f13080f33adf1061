"""Fit a table's columns on all the domains: the numbers' scales and the categories' values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from transfer_risk.core.arrays import EXTREME, distances_from_bulk
from transfer_risk.data.classes import category_name
from transfer_risk.data.units import LEAST_UNITS
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.tables.columns import Category, Column, Number
from transfer_risk.modalities.tables.spelling import Cells
from transfer_risk.modalities.tables.values import cells_of, sample_of, values_of

_LEVELS = 40, 1000  # the least and the most that are allowed to one column
_MOST_MARKS = 100_000_000  # rows × categories, over all columns
_LEAST_VALUES = 20  # before one can be said to lie far from the others


def _odd_cell(column: Number, domain: Dataset, cells: Cells, values: np.ndarray) -> Iterator[str]:
    known = np.flatnonzero(~np.isnan(values))
    odd = np.flatnonzero(np.isnan(values) & (cells.codes >= 0))
    problem = "is no number as most of the others are, so such cells count as blank"
    if not len(odd) and len(known) >= _LEAST_VALUES:
        odd = known[distances_from_bulk(values[known]) > EXTREME]
        odd = odd[: len(odd) * (2 * len(odd) < len(known))]  # what most rows have is no oddity
        problem = "lies very far from the others. If it stands for no value, leave it blank"
    if len(odd):
        cell = cells.cell(odd[0])
        yield f"{domain.place_of(odd[0])}: {cell} in the column {column.title!r} {problem}."


def _fit_number(column: Number, samples: Sequence[Dataset]) -> tuple[Column, list[str]]:
    parts, warnings = [], list[str]()
    for sample in samples:
        cells = cells_of(sample, column.title)
        parts.append(values_of(column, sample, cells))
        if cells is not None:
            warnings += _odd_cell(column, sample, cells, parts[-1])
    return column.fitted(np.concatenate(parts)), warnings


def _fit_category(
    column: Category, domains: Sequence[Dataset], most: int
) -> tuple[Column, list[str]]:
    """Every row is counted, since a sample would miss the rarer values."""
    every = [cells_of(domain, column.title) for domain in domains]
    values = [values_of(column, *pair) for pair in zip(domains, every, strict=True)]
    units = np.concatenate([domain.about["unit"] for domain in domains])
    column, title = column.fitted(np.concatenate(values), units), f"The column {column.title!r}"
    if not column.width:
        return column, [f"{title} is left out, since no value is in {LEAST_UNITS} unrelated rows."]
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
    domains: Sequence[Dataset], unfitted: Sequence[Column]
) -> tuple[list[Column], list[str]]:
    """Return the columns that give any feature, and the warnings."""
    samples = list(map(sample_of, domains))
    cells = sum(map(len, domains)) * sum(type(column) is Category for column in unfitted)
    most = int(np.clip(_MOST_MARKS / max(cells, 1), *_LEVELS))
    columns, warnings = [], []
    for column in unfitted:
        if isinstance(column, Number):
            fitted, more = _fit_number(column, samples)
        else:
            fitted, more = _fit_category(column, domains, most)
        columns += [fitted] * bool(fitted.width)
        warnings += more
    return columns, warnings
