"""A few statistics of each column, whose means show a change. Each lies between 0 and 1."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from transfer_risk.core.arrays import robust_moments
from transfer_risk.modalities.tables.columns import Category, Column, Date, Number

Kind = Literal["gaps", "new values", "far", "level", "spread", "share"]
_FAR = 4.0  # deviations
_MOST_LEVELS = 10  # of a category, whose shares are watched


@dataclass(frozen=True)
class Reading:
    """A column's values in some rows, and which of those rows are blank."""

    column: Column
    values: np.ndarray
    is_blank: np.ndarray

    @property
    def is_amount(self) -> bool:
        """New rows always have later dates, so those say nothing."""
        column = self.column
        return isinstance(column, Number) and not (isinstance(column, Date) or column.is_time)

    def moments(self) -> tuple[float, float]:
        known = self.values[~np.isnan(self.values)] if self.is_amount else np.empty(0)
        return robust_moments(known) if len(known) else (0.0, 0.0)


@dataclass(frozen=True)
class Statistic:
    """`values` are NaN for the rows that it says nothing of. A share is that of one `name`."""

    place: int  # of its column
    kind: Kind
    values: np.ndarray
    name: str = ""


def statistics(readings: Sequence[Reading], moments: np.ndarray) -> Iterator[Statistic]:
    """`moments` are those of the training rows, so both sides are measured alike."""
    for place, (one, (centre, deviation)) in enumerate(zip(readings, moments, strict=True)):
        column, unless_blank = one.column, np.where(one.is_blank, np.nan, 1.0)
        yield Statistic(place, "gaps", 1.0 * one.is_blank)
        yield Statistic(place, "new values", unless_blank * column.are_new(one.values))
        if isinstance(column, Number) and one.is_amount:
            scores = (one.values - centre) / (deviation or column.scale)
            yield Statistic(place, "far", np.where(np.isnan(scores), np.nan, np.abs(scores) > _FAR))
            yield Statistic(place, "level", (1 + np.tanh(scores)) / 2)
            yield Statistic(place, "spread", np.tanh(np.abs(scores)))
        for name in column.levels[:_MOST_LEVELS] if type(column) is Category else ():
            yield Statistic(place, "share", unless_blank * (one.values == name), name)
