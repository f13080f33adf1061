"""How alike the rows are that share a value, in a table's other columns and in their labels."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from transfer_risk.core.arrays import spaced
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.tables.spelling import Cells
from transfer_risk.modalities.tables.values import cells_of

_MOST_ROWS = 3000
_MOST_PAIRS = 200
_LEAST_PAIRS = 5
# These are the gap between two rows of a pair, over that between two rows taken at random.
_STEADY = 0.25
_FIXED = 0.02
_ALIKE = 0.5
_CLEARLY = 3  # standard errors
_VARIED = 0.05  # the gap at random, below which a column is nearly one value


class _Places:
    """Columns in which a number is its rank from 0 to 1, and any other value has a code."""

    def __init__(self, columns: Sequence[Cells]) -> None:
        self.is_number = np.zeros(len(columns), bool)
        self.values = np.zeros((len(columns[0].codes) if columns else 0, len(columns)), np.float32)
        for place, cells in enumerate(columns):
            numbers = cells.numbers(False)
            self.is_number[place] = not np.isnan(numbers).any()
            ranks = pd.Series(cells.spread(numbers)).rank(pct=True).fillna(0.5)
            self.values[:, place] = ranks if self.is_number[place] else cells.codes

    def gaps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        gaps = np.abs(self.values[first] - self.values[second])
        return np.where(self.is_number, gaps, gaps > 0)

    def ratios(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return each column's gap within the pairs over that at random, or NaN if it has none."""
        others = np.random.default_rng(0).permutation(second)
        at_random = self.gaps(first, others).mean(0)
        return self.gaps(first, second).mean(0) / np.where(at_random > _VARIED, at_random, np.nan)


def _inputs(data: Dataset) -> list[str]:
    return list(data.items.columns) if data.modality.has_columns else []


def _places(data: Dataset, titles: Sequence[str]) -> _Places:
    return _Places([Cells(data.items[title]) for title in titles])


class Likeness:
    """Judges the columns of one set, on a sample of its rows."""

    def __init__(self, data: Dataset) -> None:
        self._data = data.take(np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS])
        self._titles = _inputs(data)
        self._places = _places(self._data, self._titles)

    def _pairs(self, title: str) -> tuple[np.ndarray, np.ndarray]:
        """Return rows that repeat a value, and for each the first row that has it."""
        cells = cells_of(self._data, title)
        assert cells is not None
        _, first, kinds = np.unique(cells.codes, return_index=True, return_inverse=True)
        repeats = (first[kinds] != np.arange(len(kinds))) & (cells.codes >= 0)
        rows = spaced(np.flatnonzero(repeats), _MOST_PAIRS)
        return rows, first[kinds[rows]]

    def recognises(self, title: str, by_few: bool) -> bool:
        """Whether the other columns tell which value a row has, as they tell a person.

        A place shows in its latitude and longitude too. So it takes most of the columns, or if it
        may be done `by_few`, two that never change.
        """
        rows, firsts = self._pairs(title)
        if len(rows) < _LEAST_PAIRS or not self._titles:
            return False
        ratios = self._places.ratios(rows, firsts)
        ratios[np.equal(self._titles, title)] = np.nan
        steady = ratios < _STEADY
        is_most = steady.sum() >= max(2, np.isfinite(ratios).sum() / 2)
        if not (is_most or (by_few and np.sum(ratios < _FIXED) >= 2)):
            return False
        people = np.unique(firsts)
        gaps = [self._places.gaps(rows, np.array([one]))[:, steady].sum(1) for one in people]
        return bool(np.mean(people[np.argmin(gaps, 0)] == firsts) > 0.5)

    def shares_label(self, title: str) -> bool:
        rows, firsts = self._pairs(title)
        labels = _Places([Cells(pd.Series(self._data.label_texts, dtype=object))])
        return len(rows) >= _LEAST_PAIRS and bool(labels.ratios(rows, firsts)[0] < _ALIKE)


def words_tell_label(data: Dataset, title: str) -> bool:
    """Whether rows that share a word in this column are nearer in their labels than others are."""
    rows = [row for row, label in enumerate(data.label_texts) if label is not None]
    some = data.take(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])
    if (cells := cells_of(some, title)) is None:
        return False
    rows_with = defaultdict(list)
    for row, name in enumerate(cells.names()):
        for word in sorted(set(re.findall(r"[^\W\d]+", name))):
            rows_with[word].append(row)
    pairs = [
        pair for rows in rows_with.values() for pair in zip(rows[::2], rows[1::2], strict=False)
    ]
    if len(pairs) < _LEAST_PAIRS:
        return False
    labels = _Places([Cells(pd.Series(some.label_texts, dtype=object))])
    first, second = np.unique(pairs, axis=0).T
    at_random = labels.gaps(*np.random.default_rng(0).integers(len(some), size=(2, _MOST_ROWS)))
    lead = at_random.mean() - labels.gaps(first, second).mean()
    return bool(lead > _CLEARLY * at_random.std() / np.sqrt(len(first)))


def are_alike(first: Dataset, second: Dataset, without: str) -> bool:
    """Whether two tables' rows, taken side by side, are the same cases by their other columns."""
    titles = [title for title in _inputs(first) if title in _inputs(second) and title != without]
    if len(first) < _LEAST_PAIRS or not titles:
        return False
    rows = spaced(np.arange(len(first)), _MOST_PAIRS)
    both = pd.concat([data.items[titles].take(rows) for data in (first, second)])
    places, ours = _Places([Cells(both[title]) for title in titles]), np.arange(len(rows))
    ratios = places.ratios(ours, ours + len(rows))
    return bool(np.sum(ratios < _ALIKE) > np.isfinite(ratios).sum() / 2)
