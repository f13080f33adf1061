"""Turn one column into features. Each kind of column has a small class, which JSON can hold.

skrub does more, but what it has fitted can be stored only as a pickle.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from transfer_risk.core.arrays import EXTREME, distances_from_bulk, robust_moments
from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.cells import GAPS
from transfer_risk.data.classes import category_name
from transfer_risk.data.units import LEAST_UNITS
from transfer_risk.modalities.tables.spelling import Cells

_LONGEST_CODE = 12
_MOST_WORDS = 100
_FARTHEST = 5.0  # deviations, which an outlier approaches but never reaches
_FARTHEST_TIME = 50.0  # deviations, so that only a date such as 9999-12-31 is drawn in
_YEAR = 365.25
LIFETIME = 30 * _YEAR  # over which few tables were recorded, but most people were born
# The calendar repeats itself every four years from 1901 to 2099.
_CYCLE = np.arange("1970-01-01", "1974-01-01", dtype="M8[D]")
_DAY_OF_MONTH = (_CYCLE - _CYCLE.astype("M8[M]")).astype(float) / 31
_DOTTED = re.compile(r"^\d\d?\.\d")
_MONDAY = 4  # the first one after 1970 began
_FLOAT, _INT64, _DOUBLE = 1, 7, 11  # as ONNX numbers its types


@dataclass(frozen=True)
class Number:
    """A value in deviations from its mean and, if the data had gaps, a mark for a gap.

    With `has_words`, a cell that is no number is a gap too. A far value is drawn in, except in the
    column that `is_time`, where a trend must stay straight. An `ambiguous` cell has another value
    in the other `spelling`. The spelling `is_settled` if the data or the user gave it.
    """

    noun: ClassVar[str] = "number"
    ambiguous: ClassVar[re.Pattern[str]] = re.compile(r"(?<![\d.,])[1-9]\d{0,2},\d{3}(?![\d.,])")
    reading: ClassVar[str] = "as thousands"
    cure: ClassVar[str] = "Say what marks the decimals, with --decimals point or --decimals comma."

    title: str
    decimal_comma: bool = False
    mean: float = 0.0
    scale: float = 1.0
    has_gaps: bool = False
    unit: str = ""
    has_words: bool = False
    is_time: bool = False
    is_settled: bool = False

    @property
    def spelling(self) -> bool:
        return self.decimal_comma

    def given_spelling(self, chosen: ColumnSettings) -> bool | None:
        return None if chosen.decimals == "auto" else chosen.decimals == "comma"

    def spelt(self, spelling: bool) -> Self:
        return replace(self, decimal_comma=spelling, is_settled=True)

    def read(self, cells: Cells, spelling: bool) -> np.ndarray:
        """Return each distinct value, or NaN where it does not fit this spelling."""
        return cells.numbers(spelling, self.unit)

    def are_new(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(values)

    def fitted(self, values: np.ndarray) -> Self:
        gaps = np.isnan(values)
        mean, scale = robust_moments(values[~gaps])
        return replace(self, mean=mean, scale=scale or 1.0, has_gaps=bool(gaps.any()))

    @property
    def width(self) -> int:
        return 1 + self.has_gaps

    def encode(self, values: np.ndarray) -> np.ndarray:
        scores = np.nan_to_num((values - self.mean) / self.scale)
        if self.is_time:
            squashed = scores.clip(-_FARTHEST_TIME, _FARTHEST_TIME)
        else:
            squashed = scores / np.sqrt(1 + (scores / _FARTHEST) ** 2)
        return np.column_stack([squashed, np.isnan(values)][: 1 + self.has_gaps])

    def to_onnx(self, graph: Graph, values: str) -> list[str]:
        return self._squashed(graph, graph("Div", graph("Sub", values, self.mean), self.scale))

    def _squashed(self, graph: Graph, scores: str) -> list[str]:
        gaps = graph("IsNaN", scores)
        scores = graph("Where", gaps, 0.0, scores)
        if self.is_time:
            squashed = graph("Clip", scores, -_FARTHEST_TIME, _FARTHEST_TIME)
        else:
            square = graph("Div", graph("Mul", scores, scores), _FARTHEST**2)
            squashed = graph("Div", scores, graph("Sqrt", graph("Add", square, 1.0)))
        return [squashed, graph("Where", gaps, 1.0, 0.0)][: 1 + self.has_gaps]


@dataclass(frozen=True)
class Duration(Number):
    """Seconds, which for a time of day count from midnight."""

    noun: ClassVar[str] = "duration"

    def read(self, cells: Cells, spelling: bool) -> np.ndarray:
        return cells.seconds()


def span_of(days: np.ndarray) -> float:
    """Return the days from first to last. A date such as 9999-12-31 stands for none."""
    return float(np.ptp(days[distances_from_bulk(days) <= EXTREME]))


@dataclass(frozen=True)
class Date(Number):
    """Days since 1970 as a number, and the place in the year, the week and perhaps the day.

    A line needs each place as a wave. A tree needs it as a number, so `with_places` adds the day of
    the month, and the place in the week and the day. Times are those of the local clock, unless an
    older model read them all in UTC. `is_utc` is None for times that named no zone.
    """

    noun: ClassVar[str] = "date"
    ambiguous: ClassVar[re.Pattern[str]] = re.compile(
        r"^0?(\d|1[0-2])[-/](?!0?\1[-/])0?(?:\d|1[0-2])[-/]\d"
    )
    reading: ClassVar[str] = "with the month first"
    cure: ClassVar[str] = "Say which comes first, with --dates day-first or --dates month-first."

    day_first: bool = False
    periods: list[float] = field(default_factory=list)
    middle_year: int = 2026  # a year of two digits lies within fifty of this one
    with_places: bool = False
    is_local: bool = False
    is_utc: bool | None = None

    @property
    def spelling(self) -> bool:
        return self.day_first

    @property
    def has_hours(self) -> bool:
        return 1.0 in self.periods

    def given_spelling(self, chosen: ColumnSettings) -> bool | None:
        return None if chosen.dates == "auto" else chosen.dates == "day-first"

    def spelt(self, spelling: bool) -> Self:
        return replace(self, day_first=spelling, is_settled=True)

    def read(self, cells: Cells, spelling: bool) -> np.ndarray:
        """Only countries that put the day first write 1.2.2024."""
        days = cells.days(spelling, self.middle_year, self.is_local)
        if not (spelling or self.is_settled) and (dotted := cells.holding(_DOTTED)).any():
            days = np.where(dotted, cells.days(True, self.middle_year, self.is_local), days)
        return days

    def fitted(self, values: np.ndarray) -> Self:
        """Within one year, a season cannot be told from a trend. A birthday gives only an age."""
        known = values[~np.isnan(values)]
        span = span_of(known)
        if span >= LIFETIME and not self.is_time:
            return super().fitted(values)
        periods = [_YEAR] * (span >= _YEAR) + [7.0] + [1.0] * bool(np.any(known % 1))
        return replace(super().fitted(values), periods=periods, with_places=True)

    @property
    def _short_periods(self) -> list[float]:
        return [period for period in self.periods if period < _YEAR]

    @property
    def width(self) -> int:
        places = (1 + len(self._short_periods)) * self.with_places
        return super().width + 2 * len(self.periods) + places

    def encode(self, values: np.ndarray) -> np.ndarray:
        angles = 2 * np.pi * values[:, None] / self.periods
        parts = [super().encode(values), np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))]
        if self.with_places:
            days = np.nan_to_num(values)[:, None]
            parts.append(_DAY_OF_MONTH[np.floor(days).astype(int) % len(_CYCLE)])
            parts.append((days - _MONDAY) % self._short_periods / self._short_periods)
        return np.hstack(parts)

    def to_onnx(self, graph: Graph, values: str) -> list[str]:
        """A float32 would round a time to 169 seconds, so the days are taken apart as float64."""
        days = graph("Cast", values, to=_DOUBLE)

        def remainders(start: float, periods: Sequence[float]) -> str:
            length = graph.exact(periods)
            signed = graph("Mod", graph("Sub", days, graph.exact(start)), length, fmod=1)
            return graph("Mod", graph("Add", signed, length), length, fmod=1)

        def ratio(above: str, below: Any) -> str:
            return graph("Cast", graph("Div", above, graph.exact(below)), to=_FLOAT)

        parts = self._squashed(graph, ratio(graph("Sub", days, graph.exact(self.mean)), self.scale))
        if not self.periods:
            return parts
        angles = ratio(remainders(0, self.periods), np.array(self.periods) / (2 * np.pi))
        waves = graph("Concat", graph("Sin", angles), graph("Cos", angles), axis=1)
        parts.append(graph("Where", graph("IsNaN", waves), 0.0, waves))
        if self.with_places:
            days = graph("Where", graph("IsNaN", days), graph.exact(0), days)
            whole = graph("Cast", remainders(0, [len(_CYCLE)]), to=_INT64)
            parts.append(graph("Gather", _DAY_OF_MONTH, whole))
            parts.append(ratio(remainders(_MONDAY, self._short_periods), self._short_periods))
        return parts


@dataclass(frozen=True)
class Category:
    """A mark for each common value. A blank is one of them, and a new value has none.

    `spellings` are other ways in which the data wrote those values, for the export.
    """

    title: str
    levels: list[str] = field(default_factory=list)
    spellings: list[str] = field(default_factory=list)

    def are_new(self, values: np.ndarray) -> np.ndarray:
        places = self._places()
        return np.array([value not in places for value in values.tolist()])

    def fitted(self, values: np.ndarray, units: np.ndarray) -> Self:
        return replace(self, levels=_commonest(values, units))

    @property
    def width(self) -> int:
        return len(self.levels)

    def _places(self) -> dict[str, int]:
        """pandas reads NA as a blank, so a gap that training never saw stands for one it did."""
        places = {level: place for place, level in enumerate(self.levels)}
        gap = places.get("", next((places[level] for level in self.levels if level in GAPS), -1))
        return dict.fromkeys(sorted(GAPS), gap) | places

    def encode(self, values: np.ndarray) -> np.ndarray:
        places = self._places()
        codes = np.array([places.get(value, -1) for value in values.tolist()])
        return codes[:, None] == np.arange(self.width)

    def to_onnx(self, graph: Graph, values: str) -> list[str]:
        places = self._places()
        codes = [level for level in self.levels if level.isdecimal()]
        padded = (code.zfill(width) for code in codes for width in range(_LONGEST_CODE + 1))
        for spelling in (*self.spellings, *padded, *(f"{code}.0" for code in codes)):
            places[spelling] = places[category_name(spelling)]
        found = graph(
            "LabelEncoder",
            values,
            domain="ai.onnx.ml",
            keys_strings=[name.encode(errors="replace") for name in places],
            values_int64s=list(places.values()),
        )
        return [graph("Where", graph("Equal", found, np.arange(self.width)), 1.0, 0.0)]


@dataclass(frozen=True)
class FreeText(Category):
    """A mark for each common word."""

    def are_new(self, values: np.ndarray) -> np.ndarray:
        return np.zeros(len(values), bool)

    def _counter(self, **options: Any) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer  # takes a second to load

        return CountVectorizer(binary=True, token_pattern=r"\w+", **options)

    def fitted(self, values: np.ndarray, units: np.ndarray) -> Self:
        rows = list(map(self._counter().build_analyzer(), values))
        words = np.array([word for row in rows for word in row], object)
        units = units.repeat(list(map(len, rows)))
        return replace(self, levels=_commonest(words, units, _MOST_WORDS))

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self._counter(vocabulary=self.levels).transform(values).toarray()

    def to_onnx(self, graph: Graph, values: str) -> list[str]:
        raise InputError(
            f"The column {self.title!r} holds free text, which cannot be exported. Train with "
            f"--ignore {shlex.quote(self.title)}."
        )


def _commonest(names: np.ndarray, units: np.ndarray, most: int | None = None) -> list[str]:
    """Each use of a name has a unit. A name that few units have could identify them."""
    codes, distinct = pd.factorize(names)
    uses = pd.unique(units * len(distinct) + codes)
    counts = dict(zip(distinct.tolist(), np.bincount(uses % max(len(distinct), 1)), strict=True))
    common = (name for name, count in counts.items() if count >= LEAST_UNITS)
    return sorted(common, key=lambda name: (-counts[name], name))[:most]


Column = Number | Category
KINDS: dict[str, Any] = {
    "number": Number,
    "date": Date,
    "duration": Duration,
    "category": Category,
    "text": FreeText,
}


def describe(column: Column) -> dict[str, Any]:
    kind = next(name for name, kind in KINDS.items() if type(column) is kind)
    return {"kind": kind, **vars(column)}


def restore(descriptions: Sequence[dict[str, Any]]) -> list[Column]:
    return [
        KINDS[one["kind"]](**{key: value for key, value in one.items() if key != "kind"})
        for one in descriptions
    ]
