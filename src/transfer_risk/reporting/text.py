"""Tables in which users' names stay text."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

from transfer_risk.core.wording import printable


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}%"


def span(interval: Sequence[float]) -> str:
    return f"{100 * interval[0]:.0f} to {100 * interval[1]:.0f}%"


def amount(value: float | None) -> str:
    """Return a measured number to three figures, or in full if it is large."""
    return "-" if value is None else f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def amounts(interval: Sequence[float]) -> str:
    return " to ".join(map(amount, interval))


def expectation(accuracy: float | None, error: float | None, interval: Sequence[float]) -> str:
    if accuracy is None:
        return f"an error of about {amount(error)} ({amounts(interval)})"
    return f"about {accuracy:.0%} accuracy ({span(interval)})"


def baseline_text(accuracy: float | None, baseline: float | None) -> str:
    """Return the end of a sentence on an accuracy or, if that is None, on an error."""
    if baseline is None:
        return ""
    if accuracy is None:
        return f", where always giving the mean has {amount(baseline)}"
    return f", where always giving the commonest class has {baseline:.0%}"


def method_title(method: str) -> str:
    return "the paper's head" if method == "head" else "a stack of plain learners"


def points(change: float | None) -> str:
    return "-" if change is None else f"{round(100 * change, 1) + 0:+.1f}"


def change_cells(old: float | None, new: float | None) -> list[str]:
    change = "-" if old is None or new is None else f"{new - old:+.4f}"
    return [number(old, 4), number(new, 4), change]


def escape_markdown(text: str) -> str:
    # An underscore inside a word has no meaning, and is common in names.
    return re.sub(r"[\\`*\[\]<>|$~&@]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], markdown: bool = False) -> str:
    clean = escape_markdown if markdown else printable
    cells = [[clean(cell) for cell in row] for row in rows]
    style = "github" if markdown else "simple"
    return tabulate(cells, [clean(cell) for cell in header], style, disable_numparse=True)
