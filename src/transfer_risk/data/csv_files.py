"""Read a CSV file a piece at a time.

Python's reader says what a file means. Arrow's is many times as quick, and takes the pieces on
which the two must agree: those with one whole row on each line.
"""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.core.jobs import progress
from transfer_risk.data import limits
from transfer_risk.data.headers import MOST_TITLE_ROWS, Titles, find_header
from transfer_risk.data.records import Records, RowReader
from transfer_risk.data.spreadsheet import read_text, text_pieces
from transfer_risk.data.text_columns import TextColumn

Lines = list[tuple[int, list[str]]]
FIRST_PIECE, PIECE = 2**19, 2**22  # characters. The first shows the header and the separator.


def _parse(
    path: Path, lines: Iterable[str], before: int = 0, **dialect: Any
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row after the line that it ends on. The file has so many lines `before` these."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    reader = csv.reader(lines, skipinitialspace=True, **dialect)
    ended = 0
    try:
        for row in reader:
            ended = reader.line_num
            if len(row) != 1 or not row[0].startswith("```"):  # a fence from a chat or a page
                yield ended, row
    except csv.Error as error:
        raise InputError(
            f"{path}, line {before + ended + 1} is not valid CSV ({error}). Check its quotes."
        ) from None


def delimiter_of(path: Path, text: str, titles: Titles) -> str:
    """Return the separator under which the header is widest."""

    def width(delimiter: str) -> tuple[int, int]:
        lines = io.StringIO(text[: limits.CELL_CHARACTERS])
        rows = [row for _, row in islice(_parse(path, lines, delimiter=delimiter), MOST_TITLE_ROWS)]
        place = find_header(rows, titles)
        if place is None:
            return 0, 0
        return titles.count_known(rows[place]), len(rows[place])

    return max(",;\t|", key=width)


def _is_unquoted(path: Path) -> bool:
    """Scripts often write TSV with no quoting, where a stray quote would swallow the next rows."""

    def lines() -> Iterator[str]:
        return (line for text in text_pieces(path, PIECE, PIECE) for line in io.StringIO(text))

    kinds = {(line.count("\t"), '"' in line) for line in lines() if line.strip()}
    if len({tabs for tabs, _ in kinds}) != 1 or not any(has_quote for _, has_quote in kinds):
        return False
    return any("\n" in "".join(row) for _, row in _parse(path, lines(), delimiter="\t"))


@dataclass(frozen=True)
class _Dialect:
    path: Path
    delimiter: str
    is_quoted: bool

    @classmethod
    def of(cls, path: Path, start: str, titles: Titles) -> "_Dialect":
        delimiter = delimiter_of(path, start, titles)
        return cls(path, delimiter, not (delimiter == "\t" and _is_unquoted(path)))

    def parse(self, text: str, before: int, strict: bool = False) -> Lines:
        quoting = csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE
        options = {"delimiter": self.delimiter, "quoting": quoting, "strict": strict}
        return list(_parse(self.path, io.StringIO(text), before, **options))

    def lines(self, text: str, before: int = 0, is_last: bool = True) -> tuple[Lines, str]:
        """Return the rows, and the text of a last one that may go on in the next piece."""
        lines, rest = self.parse(text, before), ""
        if not is_last and lines and "\n" in "".join(lines[-1][1]):
            lines.pop()
            rest = text.split("\n", lines[-1][0] if lines else 0)[-1]
            text = text[: len(text) - len(rest)]
        if any("\n" in "".join(row) for _, row in lines):
            lines = self.parse(text, before, strict=True)
            self._refuse_swallowed_rows(text, lines, before)
        return lines, rest

    def _refuse_swallowed_rows(self, text: str, lines: Lines, before: int) -> None:
        """Two stray quotes make one valid cell of the rows between them, labels and all."""
        raw = text.split("\n")
        known = {cell for _, row in lines for cell in enumerate(row) if cell[1]}
        for (start, _), (end, row) in pairwise([(0, [])] * bool(before) + lines):
            parts = [line.split(self.delimiter) for line in raw[start:end]]
            if len(parts) > 1 and len(row) > 1 and all(len(part) == len(row) for part in parts):
                columns = enumerate(zip(*parts, strict=True))
                if any(all((place, cell) in known for cell in cells) for place, cells in columns):
                    raise InputError(
                        f"{self.path}, line {before + start + 1}: a quote opens a cell that "
                        f"swallows the rows up to line {before + end}. Remove the quote, or double "
                        "it and quote the whole cell."
                    )

    def columns(self, text: str, width: int) -> list[TextColumn] | None:
        """Return the cells as Arrow reads them, or None if Python's reader might differ."""
        import pyarrow.csv

        has_late_quote = f'{self.delimiter} "' in text or '  "' in text or '\n "' in "\n" + text
        if width < 2 or has_late_quote or len(text) > limits.CELL_CHARACTERS:
            return None
        content, names = text.encode(), list(map(str, range(width)))
        reading = {"use_threads": False, "block_size": len(content) + 1, "column_names": names}
        parsing = {"delimiter": self.delimiter, "quote_char": self.is_quoted and '"'}
        types = dict.fromkeys(names, pyarrow.large_string())
        try:
            table = pyarrow.csv.read_csv(
                pyarrow.BufferReader(content),
                pyarrow.csv.ReadOptions(**reading),
                pyarrow.csv.ParseOptions(**parsing, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
            )
        except pyarrow.ArrowInvalid:
            return None
        columns = [TextColumn(column.combine_chunks()) for column in table.columns]
        if len(table) != text.count("\n") + (text[-1] != "\n"):
            return None
        return None if any("\n" in column[-1] for column in columns) else columns


def read_lines(path: Path, titles: Titles) -> Lines:
    """Return each row's cells, after the number of the line that it ends on."""
    text = read_text(path)
    return _Dialect.of(path, text, titles).lines(text)[0]


def csv_pieces(path: Path, titles: Titles) -> Iterator[Records]:
    """Yield a file's rows in order. Only one piece of it is in memory at a time."""
    count = 1 + math.ceil((path.stat().st_size - FIRST_PIECE) / PIECE)
    texts = iter(progress(text_pieces(path, FIRST_PIECE, PIECE), path.name, count))
    text, before = next(texts, ""), 0
    dialect, reader = _Dialect.of(path, text, titles), RowReader(path, titles)
    while True:
        following, rest = next(texts, ""), ""
        columns = dialect.columns(text, len(reader.header)) if reader.header else None
        if columns and reader.are_plain(columns):
            yield reader.of_columns(columns)
        else:
            lines, rest = dialect.lines(text, before, is_last=not following)
            if lines or not following:
                yield reader.of_rows([row for _, row in lines])
        if not following:
            return
        before += text.count("\n") - rest.count("\n")
        text = rest + following
