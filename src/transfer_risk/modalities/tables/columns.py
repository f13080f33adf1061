"""Turn one column into features. Each kind of column has a small class, which JSON can hold.

skrub does more, but what it has fitted can be stored only as a pickle.
"""

import json
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from transfer_risk.core.arrays import EXTREME, distances_from_bulk, robust_moments
from transfer_risk.core.errors import BadRow, InputError
from transfer_risk.core.graph import Graph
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
_MONDAY = 4  # the first one after 1970 began
_INT64 = 7  # as ONNX numbers its types


def _either_way(cells: Cells, read: Callable[[bool], np.ndarray], usual: bool, wanted: str) -> Any:
    """Read a whole column in the usual spelling, or else in the other one."""
    values = read(usual)
    if np.isnan(values).any():
        other = read(not usual)
        if np.isnan(other).any():
            best = min(values, other, key=lambda found: np.isnan(found).sum())
            raise BadRow(cells.first_row(np.isnan(best)), wanted)
        values = other
    return cells.spread(values)


@dataclass(frozen=True)
class Number:
    """A value in deviations from its mean and, if the data had gaps, a mark for a gap.

    With `has_words`, a cell that is no number is a gap too. A far value is drawn in, except in the
    column that `is_time`, where a trend must stay straight.
    """

    title: str
    decimal_comma: bool = False
    mean: float = 0.0
    scale: float = 1.0
    has_gaps: bool = False
    unit: str = ""
    has_words: bool = False
    is_time: bool = False

    def values(self, cells: Cells) -> np.ndarray:
        read = partial(cells.numbers, unit=self.unit)
        if self.has_words:
            return cells.spread(read(self.decimal_comma))
        return _either_way(cells, read, self.decimal_comma, "number")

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
        gaps = graph("IsNaN", values)
        scores = graph("Div", graph("Sub", values, self.mean), self.scale)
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

    def values(self, cells: Cells) -> np.ndarray:
        return _either_way(cells, lambda _: cells.seconds(), False, "duration")


def span_of(days: np.ndarray) -> float:
    """Return the days from first to last. A date such as 9999-12-31 stands for none."""
    return float(np.ptp(days[distances_from_bulk(days) <= EXTREME]))


@dataclass(frozen=True)
class Date(Number):
    """Days since 1970 as a number, and the place in the year, the week and perhaps the day.

    A line needs each place as a wave. A tree needs it as a number, so `with_places` adds the day of
    the month, and the place in the week and the day.
    """

    day_first: bool = False
    periods: list[float] = field(default_factory=list)
    middle_year: int = 2026  # a year of two digits lies within fifty of this one
    with_places: bool = False

    def values(self, cells: Cells) -> np.ndarray:
        read = partial(cells.days, middle_year=self.middle_year)
        return _either_way(cells, read, self.day_first, "date")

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
        if not self.periods:
            return super().to_onnx(graph, values)
        remainders = graph("Mod", values, self.periods, fmod=1)
        angles = graph("Mul", remainders, 2 * np.pi / np.array(self.periods))
        waves = graph("Concat", graph("Sin", angles), graph("Cos", angles), axis=1)
        parts = [*super().to_onnx(graph, values), graph("Where", graph("IsNaN", waves), 0.0, waves)]
        if self.with_places:
            days, periods = graph("Where", graph("IsNaN", values), 0.0, values), self._short_periods
            whole = graph("Cast", graph("Floor", days), to=_INT64)
            parts.append(graph("Gather", _DAY_OF_MONTH, graph("Mod", whole, len(_CYCLE))))
            signed = graph("Mod", graph("Sub", days, float(_MONDAY)), periods, fmod=1)
            places = graph("Mod", graph("Add", signed, periods), periods, fmod=1)
            parts.append(graph("Div", places, periods))
        return parts


@dataclass(frozen=True)
class Category:
    """A mark for each common value. A blank is one of them, and a new value has none.

    `spellings` are other ways in which the data wrote those values, for the export.
    """

    title: str
    levels: list[str] = field(default_factory=list)
    spellings: list[str] = field(default_factory=list)

    def values(self, cells: Cells) -> np.ndarray:
        return cells.names()

    def fitted(self, values: np.ndarray, units: np.ndarray) -> Self:
        return replace(self, levels=_commonest(zip(values.tolist(), units.tolist(), strict=True)))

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

    def _counter(self, **options: Any) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer  # takes a second to load

        return CountVectorizer(binary=True, token_pattern=r"\w+", **options)

    def fitted(self, values: np.ndarray, units: np.ndarray) -> Self:
        split, rows = self._counter().build_analyzer(), zip(values, units.tolist(), strict=True)
        words = ((word, unit) for text, unit in rows for word in split(text))
        return replace(self, levels=_commonest(words, _MOST_WORDS))

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self._counter(vocabulary=self.levels).transform(values).toarray()

    def to_onnx(self, graph: Graph, values: str) -> list[str]:
        raise InputError(
            f"The column {self.title!r} holds free text, which cannot be exported. Train with "
            f"--ignore {shlex.quote(self.title)}."
        )


def _commonest(uses: Iterable[tuple[str, int]], most: int | None = None) -> list[str]:
    """Each use is a name and a unit. A name that few units have could identify them."""
    counts = Counter(name for name, _ in set(uses))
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


def _probe(column: Column) -> np.ndarray:
    if isinstance(column, Number):
        values = [column.mean, column.mean + column.scale, np.nan]
        return np.array(values, np.float32).astype(float)
    return np.array([column.levels[0], column.levels[-1], "a new value"], object)


def export_columns(
    columns: Sequence[Column], titles: Sequence[str], text: tuple[Graph, np.ndarray] | None
) -> tuple[Graph, np.ndarray]:
    """Numbers and dates are `features`, and the rest `categories`, in the order of `titles`.

    `text` is the graph of the table's free text and its probe's features, if it has any.
    """
    ordered = sorted(columns, key=lambda column: titles.index(column.title))
    inputs: dict[str, list[Column]] = {
        "features": [column for column in ordered if isinstance(column, Number)],
        "categories": [column for column in ordered if not isinstance(column, Number)],
    }
    inputs = {name: some for name, some in inputs.items() if some}
    probes = {name: np.column_stack(list(map(_probe, some))) for name, some in inputs.items()}
    if "features" in probes:
        probes["features"] = probes["features"].astype(np.float32)
    graph = text[0] if text else Graph.with_inputs({})
    if text:
        graph.rename_features("text_features")
    graph.add_inputs(probes)
    parts = []
    for column in columns:
        name = "features" if isinstance(column, Number) else "categories"
        values = graph("Gather", name, [inputs[name].index(column)], axis=1)
        parts += column.to_onnx(graph, values)
    wanted = [column.encode(_probe(column)) for column in columns]
    if text and not columns:  # the blank feature that stands for no column
        parts = [graph("Mul", graph("Gather", graph.features, [0], axis=1), 0.0)]
        wanted = [0 * text[1][:, :1]]
    if text:
        parts, wanted = [*parts, graph.features], [*wanted, text[1]]
    graph.features = graph("Concat", *parts, axis=1)
    for name, some in inputs.items():
        graph.facts[name] = json.dumps([column.title for column in some])
    return graph, np.hstack(wanted, dtype=np.float32)
