"""Read a column's cells as numbers, dates, durations or names, however they are spelt."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from transfer_risk.data.cells import is_gap, key_of, parse_number, unit_of
from transfer_risk.data.classes import category_name

_PLAIN = re.compile(r"[-+.\deE]*")
_PADDED = re.compile(r"0\d+")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T].*)?"
    r"|(\d\d?[ -][A-Za-z]{3,9}|[A-Za-z]{3,9}\.? \d\d?),?[ -]\d\d(\d\d)?( \d\d?:.*)?"
    r"|[A-Za-z]{3,9}([ -]\d{4}|-\d\d)|\d{4}[-/]\d\d|\d\d?/\d{4}"
)
_SHORT_YEAR = re.compile(
    r"^(\d\d?[-/. ](?:\d\d?|[A-Za-z]+),?[-/. ]|[A-Za-z]+\.? \d\d?,? |[A-Za-z]+-)(\d\d)(?=$|[ T])"
)
_DURATION = re.compile(r"(?i)(-?\d+ days?,? \+?)?\d+:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?")
# A clock time, and then its zone: Z, +02:00, CET, GMT+2 or Europe/Paris, perhaps with a remark.
_ZONED = re.compile(
    r"(?i)(\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m(?![a-y]))?+)\s*"
    r"((?:[a-z]+/[\w/]+|[a-z]{1,5})?\s*(?:[-+]\d\d?(?::?\d\d)?)?)\s*(?:[\[(].*[\])])?$"
)
_UTC = re.compile(r"(?i)(z|utc?|gmt)?\s*([-+]0+(:00)?)?")
_WHOLE_YEAR = re.compile(r"(?<!\d)(?<!:\d\d\.)\d{4}(?!\d)")
# pandas 2 holds only the years 1678 to 2261. The calendar repeats after 400 of them.
_FIRST_YEAR, _ERA_YEARS, _ERA_DAYS = 1800, 400, 146_097
LETTERED_CODE = re.compile(r"^[A-Za-z]\d+(\.\d+)?$")  # such as the diagnosis V57
_LATEST_MIDDLE = 2035  # a fixed year, so that no result moves with the clock


def _scalar(cell: Any) -> Any:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return cell if np.isscalar(cell) else str(cell)


class Cells:
    """A column as its distinct `values`, gaps aside, since each need be read only once.

    `spellings` also hold words such as NA, which are gaps among numbers but may be a category.
    """

    def __init__(self, column: pd.Series) -> None:
        self.kind = column.dtype.kind
        if self.kind == "O" and not pd.api.types.is_string_dtype(column):
            column = column.map(_scalar, na_action="ignore").astype(object)
        self._spelt, self.spellings = pd.factorize(column)
        if self.kind == "O":  # Arrow's strings are slow to walk
            self.spellings = self.spellings.astype(object)
        filled = np.ones(len(self.spellings), bool)
        self._plain = self.kind in "fiub"
        if self.kind == "O" and not _PLAIN.fullmatch("".join(map(str, self.spellings.tolist()))):
            filled = np.array([not is_gap(value) for value in self.spellings], bool)
        elif self.kind == "O":
            filled = ~self.spellings.isin(["", "-"])
            self._plain = True
        self.values = self.spellings[filled]
        self.codes = np.r_[np.where(filled, filled.cumsum() - 1, -1), -1][self._spelt]
        self.counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    def spread(self, results: Any, gap: Any = np.nan) -> np.ndarray:
        """Return a result for each row, given one for each distinct value."""
        return np.append(results, gap)[self.codes]

    def first_row(self, among: np.ndarray) -> int:
        return int(np.flatnonzero(self.spread(among, False))[0])

    def cell(self, row: int) -> Any:
        value = self.values[self.codes[row]]
        return value.item() if isinstance(value, np.number | np.bool_) else value

    def holding(self, pattern: re.Pattern[str]) -> np.ndarray:
        """Mark the distinct values in which the pattern is found."""
        if self.kind != "O":
            return np.zeros(len(self.values), bool)
        return np.array([bool(pattern.search(str(value))) for value in self.values.tolist()], bool)

    def numbers(self, decimal_comma: bool, unit: str = "") -> np.ndarray:
        """Return each distinct value, or NaN where it is no number in this spelling."""
        if self.kind in "fiub" or (self._plain and not decimal_comma):
            found = np.array(pd.to_numeric(self.values, errors="coerce"), float)
            return np.where(np.isfinite(found), found, np.nan)
        return np.array([parse_number(value, decimal_comma, unit) for value in self.values], float)

    def units(self) -> Counter[str]:
        return Counter(() if self._plain else map(unit_of, self.values[:500]))

    def keys(self) -> list[str]:
        return [str(key_of(value)) for value in self.values]

    def words(self) -> list[str]:
        """Return the distinct values, unless all are plain numbers."""
        return [] if self._plain or self.kind in "Mm" else list(map(str, self.values))

    def are_whole_numbers(self) -> bool:
        return self._plain and not np.any(self.numbers(False) % 1 != 0)

    def are_sentences(self) -> bool:
        return bool(np.mean([len(str(value).split()) for value in self.values[:500]]) > 3)

    def is_measured(self) -> bool:
        """Whether the cells are amounts, times or free text, as no name of a row or a group is."""
        if not len(self.values):
            return False
        if self.kind in "Mm" or (self.kind == "O" and self.looks_like_dates()):
            return True
        if self._plain:
            return bool(np.any(self.numbers(False) % 1 > 0))
        if self.looks_like_durations() or self.are_sentences():
            return True
        some, [(unit, _)] = self.values[:200], self.units().most_common(1)
        amounts = [
            any(parse_number(value, comma, unit) is not None for comma in (False, True))
            for value in some
        ]
        return bool(np.mean(amounts) > 0.5)

    def has_leading_zeros(self) -> bool:
        some = map(str, self.values[:2000].tolist())
        return self.kind == "O" and any(map(_PADDED.fullmatch, some))

    def shows_decimal_point(self) -> bool:
        """Whether all are plain numbers, of which one cannot be read with a decimal comma."""
        misfits = (parse_number(value, True) is None for value in self.values)
        is_plain = self.kind == "O" and self._plain and not np.isnan(self.numbers(False)).any()
        return is_plain and any(misfits)

    def _mostly(self, pattern: re.Pattern[str]) -> bool:
        some = self.values[:200]
        return sum(bool(pattern.fullmatch(str(value))) for value in some) > 0.9 * len(some)

    def looks_like_dates(self) -> bool:
        return self.kind == "M" or self._mostly(_DATE)

    def looks_like_durations(self) -> bool:
        return self.kind == "m" or self._mostly(_DURATION)

    def middle_year(self) -> int:
        """Return the decade around which the years lie. Two digits go round a circle."""
        texts = pd.Series(self.values[:2000].astype(str))
        if len(short := texts.str.extract(_SHORT_YEAR)[1].dropna().astype(int)):
            middle = 50 / np.pi * np.angle(np.exp(1j * np.pi / 50 * short.to_numpy()).mean())
            return int(round(_LATEST_MIDDLE - (_LATEST_MIDDLE - middle) % 100, -1))
        whole = texts.str.extract(r"(\d{4})")[0].dropna().astype(int)
        return int(round(whole.median(), -1)) if len(whole) else _LATEST_MIDDLE

    def are_utc(self) -> bool | None:
        """Whether the times are all in UTC, or None if they name no zone."""
        found = (_ZONED.search(str(value)) for value in self.values[:2000])
        zones = {parts[2].strip() for parts in found if parts} - {""}
        return all(map(_UTC.fullmatch, zones)) if zones else None

    def days(self, day_first: bool, middle_year: int, is_local: bool = True) -> np.ndarray:
        """Return each distinct value as days since 1970, or NaN where it is no such date."""

        def whole_year(parts: re.Match[str]) -> str:
            return f"{parts[1]}{middle_year - 50 + (int(parts[2]) - middle_year + 50) % 100}"

        def parse(texts: pd.Series, dayfirst: bool) -> np.ndarray:
            options = {"format": "mixed", "errors": "coerce", "utc": True, "dayfirst": dayfirst}
            dates = pd.to_datetime(texts, **options).dt.tz_localize(None).to_numpy("M8[s]")
            return (dates - np.datetime64(0, "s")) / np.timedelta64(1, "D")

        def in_range(text: str) -> tuple[str, int]:
            """Return the date in a year that pandas holds, and the eras that it was moved by."""
            text = _SHORT_YEAR.sub(whole_year, _ZONED.sub(r"\1", text) if is_local else text)
            year = _WHOLE_YEAR.search(text)
            eras, rest = divmod(int(year[0]) - _FIRST_YEAR, _ERA_YEARS) if year else (0, 0)
            return _WHOLE_YEAR.sub(str(_FIRST_YEAR + rest), text, 1) if eras else text, eras

        moved = [in_range(str(value)) for value in self.values.tolist()]
        texts = pd.Series([text for text, _ in moved], dtype=object)
        parts = texts.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
        # pandas would swap the day and the month of a cell that does not fit, without a word.
        texts, is_plain = texts.where(~(parts[int(day_first)] > 12)), parts[0].isna()
        days = np.fmax(parse(texts.where(is_plain), False), parse(texts.mask(is_plain), day_first))
        return days + _ERA_DAYS * np.array([eras for _, eras in moved])

    def seconds(self) -> np.ndarray:
        """Return each distinct duration or time of day, or NaN where it is none."""
        texts = pd.Series([str(value).lower() for value in self.values], dtype=object)
        clock = texts.str.replace(r" ?[ap]m$", "", regex=True)
        clock = clock.where(clock.str.count(":") != 1, clock + ":00")
        spans = pd.to_timedelta(clock.where(clock.str.contains(":")), errors="coerce")
        seconds, noon = spans.dt.total_seconds(), 12 * 3600
        seconds = seconds.mask(texts.str.endswith("m"), seconds % noon)
        return (seconds + noon * texts.str.endswith("pm")).to_numpy(float)

    def names(self) -> np.ndarray:
        """Return each row's category, which is empty for a blank."""
        return np.array([*map(category_name, self.spellings), ""], object)[self._spelt]
