"""The pieces of Markdown that a review is made of."""

from collections.abc import Iterable, Sequence

from transfer_risk.reporting.text import escape_markdown, table

_MOST_ROWS = 12  # of a table, before the rest is folded away


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escape_markdown(line)}" for line in lines)


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def short_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    first, rest = (table(header, some, True) for some in (rows[:_MOST_ROWS], rows[_MOST_ROWS:]))
    more = len(rows) - _MOST_ROWS
    return f"{first}\n\n{folded(f'{more} more', rest)}" if more > 0 else first
