"""Gaps and numbers, as people type them."""

import math
import re
from typing import Any

GAPS = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "-", "?"}
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# The marks between thousands, by whether a comma marks the decimals.
_GROUPS = {False: ", '’\u00a0\u202f", True: ". '’\u00a0\u202f"}
_SPELLINGS = {
    comma: re.compile(
        rf"([-+]?)[$€£¥]?\s?([1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|\d*)"
        rf"(?:[{'.,'[comma]}](\d*))?(e[-+]?\d+)?\s?[%$€£¥]?"
    )
    for comma, groups in _GROUPS.items()
}


def is_gap(cell: Any) -> bool:
    """None, NaN and pandas' own gaps all print as one of GAPS."""
    return str(cell).strip().casefold() in GAPS


def parse_number(cell: Any, decimal_comma: bool = False) -> float | None:
    """Return NaN for a gap, and None for a cell that is no number in this spelling.

    >>> parse_number("1.234,5 €", decimal_comma=True), parse_number("1.234,5")
    (1234.5, None)
    """
    text = str(cell).strip().casefold().replace("−", "-")
    if text in GAPS:
        return math.nan
    if text in _TRUTHS:
        return _TRUTHS[text]
    parts = _SPELLINGS[decimal_comma and isinstance(cell, str)].fullmatch(text)
    if not parts:
        return None
    sign, whole, fraction, exponent = parts.groups("")
    digits = re.sub(r"\D", "", whole)
    value = float(f"{sign}{digits or 0}.{fraction or 0}{exponent}")
    return value if (digits or fraction) and math.isfinite(value) else None
