"""Read a column's cells as numbers, dates or names, however they are spelt."""

import logging
import re
from typing import Any

import numpy as np
import pandas as pd

from transfer_risk.data.cells import is_gap, parse_number
from transfer_risk.data.classes import class_key

log = logging.getLogger(__name__)

_PLAIN = re.compile(r"[-+.\deE]*")
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T].*)?")
_WORDED_DATE = re.compile(r"(\d\d?[ -][A-Za-z]{3,9}|[A-Za-z]{3,9}\.? \d\d?),?[ -]\d\d(\d\d)?")


class Cells:
    """A column as its distinct `values`, gaps aside, since each need be read only once."""

    def __init__(self, column: pd.Series) -> None:
        self.kind = column.dtype.kind
        if self.kind == "O" and not pd.api.types.is_string_dtype(column):
            column = column.map(lambda cell: cell if np.isscalar(cell) else str(cell))
        codes, values = pd.factorize(column)
        filled = np.ones(len(values), bool)
        self._plain = self.kind in "fiub"
        if self.kind == "O" and not self._is_plain(values):
            filled = np.array([not is_gap(value) for value in values], bool)
        elif self.kind == "O":
            filled = ~values.isin(["", "-"])
            self._plain = True
        self.values = values[filled]
        self.codes = np.r_[np.where(filled, filled.cumsum() - 1, -1), -1][codes]
        self.counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    @staticmethod
    def _is_plain(values: Any) -> bool:
        return bool(_PLAIN.fullmatch("".join(map(str, values.tolist()))))

    def spread(self, results: Any, gap: Any = np.nan) -> np.ndarray:
        """Return a result for each row, given one for each distinct value."""
        return np.append(results, gap)[self.codes]

    def first_row(self, among: np.ndarray) -> int:
        return int(np.flatnonzero(self.spread(among, False))[0])

    def numbers(self, decimal_comma: bool) -> np.ndarray:
        """Return each distinct value, or NaN where it is no number in this spelling."""
        if self.kind in "fiub" or (self._plain and not decimal_comma):
            found = np.array(pd.to_numeric(self.values, errors="coerce"), float)
            return np.where(np.isfinite(found), found, np.nan)
        return np.array([parse_number(value, decimal_comma) for value in self.values], float)

    def has_leading_zeros(self) -> bool:
        return self.kind == "O" and any(re.fullmatch(r"0\d+", str(v)) for v in self.values[:2000])

    def looks_like_dates(self) -> bool:
        some = [str(value) for value in self.values[:200]]
        hits = sum(bool(_DATE.fullmatch(text) or _WORDED_DATE.fullmatch(text)) for text in some)
        return self.kind == "M" or hits > 0.9 * len(some)

    def days(self, day_first: bool) -> np.ndarray:
        """Return each distinct value as days since 1970, or NaN where it is no such date."""
        texts = pd.Series(self.values.astype(str))
        parts = texts.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
        # pandas would swap the day and the month of a cell that does not fit, without a word.
        texts = texts.where(~(parts[int(day_first)] > 12))
        dates = pd.to_datetime(
            texts.where(parts[0].isna()), format="mixed", errors="coerce", utc=True
        )
        others = texts.where(parts[0].notna())
        dates = dates.fillna(
            pd.to_datetime(others, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
        )
        return ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)

    def names(self) -> list[str]:
        """Return each distinct value as a category. A spreadsheet turns the code 007 into 7."""
        keys = (class_key(str(value)) for value in self.values)
        return [re.sub(r"^0*(\d+)(\.0)?$", r"\1", key) for key in keys]
