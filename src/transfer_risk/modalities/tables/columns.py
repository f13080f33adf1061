"""Turn one column into features. Each kind of column has a small class, which JSON can hold.

skrub does more, but what it has fitted can be stored only as a pickle.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.modalities.tables.spelling import Cells

_MOST_LEVELS = 40
_MOST_WORDS = 100
_FARTHEST = 5.0  # deviations, which an outlier approaches but never reaches
_YEAR = 365.25


class BadCell(InputError):
    def __init__(self, row: int, wanted: str) -> None:
        super().__init__(wanted)
        self.row = row


def _either_way(cells: Cells, read: Callable[[bool], np.ndarray], usual: bool, wanted: str) -> Any:
    """Read a whole column in the usual spelling, or else in the other one."""
    values = read(usual)
    if np.isnan(values).any():
        other = read(not usual)
        if np.isnan(other).any():
            best = min(values, other, key=lambda found: np.isnan(found).sum())
            raise BadCell(cells.first_row(np.isnan(best)), wanted)
        values = other
    return cells.spread(values)


@dataclass(frozen=True)
class Number:
    """A value in deviations from its mean and, if the data had gaps, a mark for a gap."""

    title: str
    decimal_comma: bool = False
    mean: float = 0.0
    scale: float = 1.0
    has_gaps: bool = False

    def values(self, cells: Cells) -> np.ndarray:
        return _either_way(cells, cells.numbers, self.decimal_comma, "number")

    def fitted(self, values: np.ndarray) -> Self:
        gaps = np.isnan(values)
        known = values[~gaps]
        scale = float(known.std()) or 1.0
        return replace(self, mean=float(known.mean()), scale=scale, has_gaps=bool(gaps.any()))

    @property
    def width(self) -> int:
        return 1 + self.has_gaps

    def encode(self, values: np.ndarray) -> np.ndarray:
        scores = np.nan_to_num((values - self.mean) / self.scale)
        squashed = scores / np.sqrt(1 + (scores / _FARTHEST) ** 2)
        return np.column_stack([squashed, np.isnan(values)][: 1 + self.has_gaps])

    def to_onnx(self, graph: Graph, values: str) -> list[str]:
        gaps = graph("IsNaN", values)
        scores = graph("Div", graph("Sub", values, self.mean), self.scale)
        scores = graph("Where", gaps, 0.0, scores)
        square = graph("Div", graph("Mul", scores, scores), _FARTHEST**2)
        squashed = graph("Div", scores, graph("Sqrt", graph("Add", square, 1.0)))
        return [squashed, graph("Where", gaps, 1.0, 0.0)][: 1 + self.has_gaps]


@dataclass(frozen=True)
class Date(Number):
    """Days since 1970 as a number, and the place in the year, the week and perhaps the day."""

    day_first: bool = False
    periods: list[float] = field(default_factory=list)

    def values(self, cells: Cells) -> np.ndarray:
        return _either_way(cells, cells.days, self.day_first, "date")

    def fitted(self, values: np.ndarray) -> Self:
        has_times = bool(np.nanmax(values % 1) > 0)
        return replace(super().fitted(values), periods=[_YEAR, 7.0, 1.0][: 2 + has_times])

    @property
    def width(self) -> int:
        return super().width + 2 * len(self.periods)

    def encode(self, values: np.ndarray) -> np.ndarray:
        angles = 2 * np.pi * values[:, None] / self.periods
        waves = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))
        return np.hstack([super().encode(values), waves])

    def to_onnx(self, graph: Graph, values: str) -> list[str]:
        remainders = graph("Mod", values, self.periods, fmod=1)
        angles = graph("Mul", remainders, 2 * np.pi / np.array(self.periods))
        waves = graph("Concat", graph("Sin", angles), graph("Cos", angles), axis=1)
        return [*super().to_onnx(graph, values), graph("Where", graph("IsNaN", waves), 0.0, waves)]


@dataclass(frozen=True)
class Category:
    """A mark for each common value. A gap is one of them, and a new value has none."""

    title: str
    levels: list[str] = field(default_factory=list)

    def values(self, cells: Cells) -> np.ndarray:
        return cells.spread(np.array(cells.names(), object), "")

    def fitted(self, values: np.ndarray) -> Self:
        return replace(self, levels=_commonest(Counter(values.tolist()), _MOST_LEVELS))

    @property
    def width(self) -> int:
        return len(self.levels)

    def encode(self, values: np.ndarray) -> np.ndarray:
        places = {level: place for place, level in enumerate(self.levels)}
        codes = np.array([places.get(value, -1) for value in values.tolist()])
        return codes[:, None] == np.arange(self.width)

    def to_onnx(self, graph: Graph, values: str) -> list[str]:
        levels = np.array([level.encode(errors="replace") for level in self.levels], object)
        return [graph("Where", graph("Equal", values, levels), 1.0, 0.0)]


@dataclass(frozen=True)
class FreeText(Category):
    """A mark for each common word."""

    def _counter(self, **options: Any) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer  # takes a second to load

        return CountVectorizer(binary=True, token_pattern=r"\w+", **options)

    def fitted(self, values: np.ndarray) -> Self:
        split = self._counter().build_analyzer()
        counts = Counter(word for text in values.tolist() for word in set(split(text)))
        return replace(self, levels=_commonest(counts, _MOST_WORDS))

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self._counter(vocabulary=self.levels).transform(values).toarray()

    def to_onnx(self, graph: Graph, values: str) -> list[str]:
        raise InputError(
            f"The column {self.title!r} holds free text, which cannot be exported. Train with "
            f"--ignore {self.title!r}."
        )


def _commonest(counts: Counter[str], most: int) -> list[str]:
    return sorted(counts, key=lambda name: (-counts[name], name))[:most]


Column = Number | Category
KINDS: dict[str, Any] = {"number": Number, "date": Date, "category": Category, "text": FreeText}


def describe(column: Column) -> dict[str, Any]:
    kind = next(name for name, kind in KINDS.items() if type(column) is kind)
    return {"kind": kind, **vars(column)}


def restore(descriptions: Sequence[dict[str, Any]]) -> list[Column]:
    return [
        KINDS[one["kind"]](**{key: value for key, value in one.items() if key != "kind"})
        for one in descriptions
    ]
