"""Categories of many values, in the forms that trees and linear models are quick on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from transfer_risk.data.units import dealt

_PRIOR_ROWS = 10  # that a value's effect is shrunk by, towards none
_PARTS = 5


@dataclass(frozen=True)
class WideCategories:
    """Of `width` features, each of the `spans` holds the marks of one category's values."""

    width: int
    spans: tuple[slice, ...] = ()

    @property
    def plain(self) -> np.ndarray:
        """The places of all other features."""
        is_plain = np.ones(self.width, bool)
        for span in self.spans:
            is_plain[span] = False
        return np.flatnonzero(is_plain)

    def places(self, features: np.ndarray) -> list[np.ndarray]:
        """Return, for each category, the place of each row's mark, or -1 if it has none."""
        rows, found = np.arange(len(features)), []
        for span in self.spans:
            places = span.start + features[:, span].argmax(1)
            found.append(np.where(features[rows, places] > 0, places, -1))
        return found

    def sparse(self, plain: np.ndarray, marks: list[np.ndarray], gains: np.ndarray) -> Any:
        """Return rows with these `plain` features, and with its gain at each of their `marks`."""
        from scipy.sparse import csr_array  # takes a third of a second to load

        marked = np.column_stack(marks)
        places = np.c_[np.tile(self.plain, (len(plain), 1)), marked.clip(0)].astype(np.int32)
        values = np.c_[plain, gains[marked] * (marked >= 0)].astype(np.float32)
        starts = np.arange(len(plain) + 1) * places.shape[1]
        return csr_array((values.ravel(), places.ravel(), starts), (len(plain), self.width))


def _effects(places: np.ndarray, gaps: np.ndarray, worth: np.ndarray, width: int) -> np.ndarray:
    """Return each place's mean gap. A last row of zeros serves the rows that have no mark."""
    known = places >= 0
    sums = [np.bincount(places[known], (worth * one)[known], width + 1) for one in gaps.T]
    counts = np.bincount(places[known], worth[known], width + 1)
    return np.column_stack(sums) / (counts[:, None] + _PRIOR_ROWS)


@dataclass(frozen=True)
class Narrowed:
    """Rows in which each wide category is replaced by its value's mean effect on the outcome.

    A new row's `points` are its `plain` features, and then its features times `effects`. Each row
    here has the effects that other units show, or a tree would read its label from them.
    """

    points: np.ndarray
    plain: np.ndarray
    effects: np.ndarray

    @classmethod
    def of(
        cls,
        wide: WideCategories,
        features: np.ndarray,
        gaps: np.ndarray,
        units: np.ndarray,
        worth: np.ndarray,
    ) -> Self:
        """`gaps` are the rows' outcomes less the usual one, shaped (n, K)."""
        if not wide.spans:
            return cls(features, np.empty(0, int), np.empty((0, 0), np.float32))
        hidden = [np.isin(units, part) for part in dealt(units, _PARTS)]
        columns, effects = [features[:, wide.plain]], []
        for places in wide.places(features):
            effects.append(_effects(places, gaps, worth, wide.width)[:-1])
            columns.append(np.empty(gaps.shape))
            for rows in hidden:
                others = _effects(places, gaps, worth * ~rows, wide.width)
                columns[-1][rows] = others[places[rows]]
        points = np.hstack(columns, dtype=np.float32)
        return cls(points, wide.plain, np.hstack(effects, dtype=np.float32))
