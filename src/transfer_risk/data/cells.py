"""Gaps and numbers, as people type them."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from transfer_risk.core.errors import BadRow

GAPS = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "-", "?"}
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# The marks between thousands, by whether a comma marks the decimals.
_GROUPS = {False: ", '’\u00a0\u202f", True: ". '’\u00a0\u202f"}
_SPELLINGS = {
    comma: re.compile(
        rf"[<>≤≥]?=?\s?([-+]?)[$€£¥₹]?\s?(-?)([1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|\d*)"
        rf"(?:[{'.,'[comma]}](\d*))?(e[-+]?\d+)?\s?[%$€£¥₹]?"
    )
    for comma, groups in _GROUPS.items()
}
# Letters after a number are its unit. Before it, they are mostly a code, unless they are money.
_UNIT = re.compile(
    r"(?i)[^a-z]*\d\s?((?:[^\W\d]|°)[^\s)]{0,11})\)?"
    r"|[-(]?([a-z]{1,2}(?=\$)|usd|eur|gbp|chf|jpy|cny|inr|[ac][ua]d|[sdn][eko]k|kr\.?|rs\.?"
    r"|[a-z]{1,3}(?=\s?\d[\d ,.]*[.,]\d\d\)?$))[-$\s]*\d[\d ,.']*\)?"
)


def is_gap(cell: Any) -> bool:
    """None, NaN and pandas' own gaps all print as one of GAPS."""
    return str(cell).strip().casefold() in GAPS


def key_of(cell: Any) -> str | None:
    """Return the name that a cell gives, or None. A column with a gap turns 7 into 7.0."""
    return None if is_gap(cell) else str(cell).strip().removesuffix(".0")


def unit_of(cell: Any) -> str:
    """Return the letters that stand beside a number, or nothing.

    >>> unit_of("51.2 kg"), unit_of("CHF 12"), unit_of("shop 12")
    ('kg', 'chf', '')
    """
    parts = _UNIT.fullmatch(str(cell).strip())
    return (parts[1] or parts[2]).casefold() if parts else ""


def parse_number(cell: Any, decimal_comma: bool = False, unit: str = "") -> float | None:
    """Return NaN for a gap, and None for a cell that is no number in this spelling.

    Brackets make a number negative, and a limit such as <0.5 counts as that limit.

    >>> parse_number("1.234,5 €", decimal_comma=True), parse_number("1.234,5")
    (1234.5, None)
    """
    text = str(cell).strip().casefold().replace("−", "-")
    if text in GAPS:
        return math.nan
    if text in TRUTHS:
        return TRUTHS[text]
    text = text.replace(unit, "", 1).strip()
    if text.endswith(")") and text.count("(") == 1:
        text = "-" + text[:-1].replace("(", "").strip()
    parts = _SPELLINGS[decimal_comma and isinstance(cell, str)].fullmatch(text)
    if not parts or (parts[1] and parts[2]):
        return None
    sign, minus, whole, fraction, exponent = parts.groups("")
    digits = re.sub(r"\D", "", whole)
    value = float(f"{sign or minus}{digits or 0}.{fraction or 0}{exponent}")
    return value if (digits or fraction) and math.isfinite(value) else None


def spelt_numbers(texts: set[str]) -> dict[str, float | None]:
    """Read all texts in one spelling, which has a decimal comma only if more of them then fit."""
    plain = {text: parse_number(text) for text in texts}
    if None not in plain.values():
        return plain
    [(unit, _)] = Counter(map(unit_of, sorted(texts))).most_common(1)
    ways = [{text: parse_number(text, comma, unit) for text in texts} for comma in (False, True)]
    return min(ways, key=lambda way: sum(value is None for value in way.values()))


def spelt_labels(labels: set[str]) -> dict[str, float | None]:
    """Among amounts, "no" is a way to give none, and must not be taken for 0."""
    truths = {label for label in labels if label.casefold() in TRUTHS}
    return spelt_numbers(labels - truths) | dict.fromkeys(truths)


def label_values(labels: Sequence[str | None]) -> np.ndarray:
    """Return each label as a number, and NaN for none."""
    given = {label for label in labels if label is not None}
    are_truths = all(label.casefold() in TRUTHS or is_gap(label) for label in given)
    numbers = spelt_numbers(given) if are_truths else spelt_labels(given)
    if wrong := sorted(text for text, value in numbers.items() if value is None):
        raise BadRow(
            list(labels).index(wrong[0]),
            f"The label {wrong[0]!r} is no number, or is not spelt as the others are. Correct it, "
            "or give --outcome classes.",
        )
    return np.array([np.nan if label is None else numbers[label] for label in labels], float)
