"""Tables of every format, as named columns. A new format is one function and one line."""

import json
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError, missing_extra
from transfer_risk.data import limits
from transfer_risk.data.headers import MOST_TITLE_ROWS, Titles, find_header, plain, title_words
from transfer_risk.data.labelling_tools import prodigy_row, studio_rows
from transfer_risk.data.spreadsheet import read_lines, read_sheet, read_text, unescape_cell

_INVISIBLE = "\ufeff\u200b"


@dataclass(frozen=True)
class Records:
    """Columns of equal length, and each row's line as a spreadsheet shows it, if it has one.

    `numbers` count the rows from 0, empty ones included, if some were empty. `questions` are
    the columns of a labelling tool's export that could each be the label.
    """

    header: list[str]
    columns: list[Any]
    lines: list[int] | None = None
    numbers: list[int] | None = None
    questions: Sequence[str] = ()
    index: np.ndarray | None = None  # of a data frame

    def without_first(self) -> "Records":
        """Leave out a file's first row. The others keep their numbers."""
        numbers = self.numbers or range(len(self.columns[0]))
        columns, lines = [cells[1:] for cells in self.columns], self.lines and self.lines[1:]
        return replace(self, columns=columns, lines=lines, numbers=list(numbers[1:]))

    def place(self, row: int) -> str:
        if self.index is not None:
            return f"index {self.index[row]}"
        return f"line {self.lines[row]}" if self.lines else f"row {row}"


def _clean(cells: Sequence[str]) -> list[str]:
    cleaned = list(map(str.strip, cells))
    if re.search(f"['{_INVISIBLE}]", "".join(cleaned)):
        return [unescape_cell(cell.strip(_INVISIBLE)) for cell in cleaned]
    return cleaned


def row_records(path: Path, given: list[list[str]], titles: Titles) -> Records:
    """Find the header, and leave out empty rows and the headers of files that were joined."""
    start = find_header(given[:MOST_TITLE_ROWS], titles)
    if start is None:
        raise InputError(
            f"{path} has no header row. Add one that names the columns, as in 'path,label', or "
            "name yours with --path-column, --text-column and --label-column."
        )
    header = _clean(given[start])
    width = len(header)
    keys = list(map(plain, header))
    rows: list[list[str]] = []
    kept: list[int] = []
    numbers: list[int] = []
    repeats = 0
    words = title_words(header)
    for number, row in enumerate(given[start + 1 :]):
        line = start + number + 2
        if not "".join(row).strip():
            continue
        if plain(row[0]) == keys[0] and list(map(plain, row)) == keys:
            repeats += 1
            continue
        if len(words.intersection(row)) > max(1, len(row) / 2):
            raise InputError(
                f"{path}, line {line} is a second header, which differs from the first. Give the "
                "two parts as two files, or make their columns alike."
            )
        if "".join(row[width:]).strip():
            raise InputError(
                f"{path}, line {line}: more cells than the header has. Put quotes around any "
                "value that holds the separator."
            )
        rows.append(row if len(row) == width else (row + [""] * width)[:width])
        kept.append(line)
        numbers.append(number - repeats)
    columns = [_clean(cells) for cells in zip(*rows, strict=True)] or [[] for _ in header]
    has_gaps = bool(numbers) and numbers[-1] >= len(numbers)
    return Records(header, columns, kept, numbers if has_gaps else None)


def _csv(path: Path, titles: Titles) -> Records:
    return row_records(path, [row for _, row in read_lines(path, titles)], titles)


def _excel(path: Path, titles: Titles) -> Records:
    try:
        _require_unpacked_size(path, limits.TABLE_BYTES)
        rows = read_sheet(path)
    except InputError:
        raise
    except Exception as error:  # zipfile and the XML parser raise many types on damaged data
        raise InputError(f"{path} is not a whole workbook ({error}). Save it again.") from None
    return row_records(path, rows, titles)


def object_records(path: Path, rows: Any, lines: list[int] | None = None) -> Records:
    if not (isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows)):
        raise InputError(f'{path} must hold objects such as {{"text": "Good", "label": "yes"}}.')
    questions: list[str] = []
    try:
        if rows and all(isinstance(row.get("data"), dict) for row in rows):
            rows, questions = studio_rows(rows)
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is not a whole Label Studio export. Export it again.") from None
    rows = list(map(prodigy_row, rows))
    header = list(dict.fromkeys(key for row in rows for key in row))
    columns = [[row.get(key) for row in rows] for key in header]
    return Records(header, columns, lines, questions=questions)


def _json_lines(path: Path, _: Titles) -> Records:
    objects = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip():
                objects[number] = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number} is not JSON ({error}). Correct it.") from None
    return object_records(path, list(objects.values()), list(objects))


def _pandas_rows(content: dict[str, Any]) -> Any:
    """Return the rows of a frame that pandas wrote as one object, in any of its layouts."""
    import pandas as pd  # slow to load

    try:
        if {"schema", "data"} <= content.keys():
            return content["data"]
        if {"columns", "data"} <= content.keys():
            return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
        if all(map(str.isdecimal, content)):
            return list(content.values())
        return pd.DataFrame(content, dtype=object).to_dict("records")
    except (ValueError, TypeError):
        return content


def _json(path: Path, titles: Titles) -> Records:
    text = read_text(path)
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):  # JSON Lines often go by this suffix
        return _json_lines(path, titles)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Restore or remake it.") from None
    return object_records(path, _pandas_rows(content) if isinstance(content, dict) else content)


def _text_list(path: Path, titles: Titles) -> Records:
    """Lines of an image's path and its class number, fastText's lines, or else a table."""
    lines = {n: text.strip() for n, text in enumerate(read_text(path).split("\n"), 1)}
    lines = {number: text for number, text in lines.items() if text}
    mark = re.compile(r"(?<!\S)__label__(\S+)\s*")
    if any(map(mark.search, lines.values())):
        texts = [mark.sub("", text) for text in lines.values()]
        labels = [mark.findall(text) for text in lines.values()]
        return Records(["text", "label"], [texts, labels], list(lines))
    matches = [re.fullmatch(r"(.+\.\w{3,4})(?:\s+(-?\d+))?", text) for text in lines.values()]
    if not all(matches):
        return _csv(path, titles)
    columns = [[match[group] for match in matches if match] for group in (1, 2)]
    return Records(["path", "label"], columns, list(lines))


def _require_unpacked_size(path: Path, limit: int) -> None:
    with zipfile.ZipFile(path) as archive:
        limits.require_size(path, limit, sum(member.file_size for member in archive.infolist()))


def _numpy(path: Path, _: Titles) -> Records:
    try:
        if path.suffix.lower() == ".npy":
            files = {"features": path, "label": path.with_suffix(".labels.npy")}
            arrays = {key: np.load(file, "r") for key, file in files.items() if file.exists()}
        else:
            _require_unpacked_size(path, limits.ARRAY_BYTES)
            with np.load(path) as stored:
                arrays = {key: np.asarray(value) for key, value in stored.items()}
    except InputError:
        raise
    except Exception as error:  # NumPy and zipfile raise many types on damaged data
        raise InputError(
            f"{path} cannot be read as NumPy arrays ({error}). Save numbers and strings with "
            "numpy.savez; arrays of Python objects are pickles, which are never loaded."
        ) from None
    aliases = {"x": "features", "arr_0": "features", "y": "label", "arr_1": "label"}
    arrays = {aliases.get(key.lower(), key): value for key, value in arrays.items() if value.ndim}
    return Records(list(arrays), list(arrays.values()))


def _with_class_names(records: Records, metadata: Mapping[bytes, bytes]) -> Records:
    """Hugging Face keeps the names of class numbers in the schema, and -1 means no label."""
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    columns = list(records.columns)
    for place, title in enumerate(records.header):
        feature = features.get(title)
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            names = dict(enumerate(feature["names"]))
            columns[place] = [names.get(number) for number in columns[place]]
    return replace(records, columns=columns)


def _parquet(path: Path, _: Titles) -> Records:
    try:
        import pyarrow
        import pyarrow.parquet
    except ModuleNotFoundError:
        raise missing_extra(f"Reading {path}", "parquet") from None
    try:
        file = pyarrow.parquet.ParquetFile(path)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.require_size(path, limits.ARRAY_BYTES, sum(g.total_byte_size for g in groups))
        table = file.read()
        names = [name for name in table.column_names if not name.startswith("__index_level")]
        # As an array, a categorical column would fill its gaps, and a time would lose its zone.
        columns = [
            column.to_pylist()
            if pyarrow.types.is_dictionary(column.type) or getattr(column.type, "tz", None)
            else column.to_numpy()
            for column in table.select(names).columns
        ]
        return _with_class_names(Records(names, columns), table.schema.metadata or {})
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}). Save it again.") from None


READERS: dict[str, Callable[[Path, Titles], Records]] = {
    ".csv": _csv,
    ".tsv": _csv,
    ".xlsx": _excel,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json,
    ".txt": _text_list,
    ".npy": _numpy,
    ".npz": _numpy,
    ".parquet": _parquet,
}


def read_records(path: Path, titles: Titles) -> Records:
    """Read a file by its suffix. Any suffix that READERS lacks is taken as CSV."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save its sheet as .xlsx, or as 'CSV UTF-8'.")
    return READERS.get(path.suffix.lower(), _csv)(path, titles)


def is_frame(data: Any) -> bool:
    """Whether this is a data frame of pandas or Polars."""
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def frame_records(frame: Any) -> Records:
    if len(set(frame.columns)) < len(frame.columns):
        raise InputError("The data frame has two columns of one name. Rename one of them.")
    # As an array, a time of Polars would lose its zone.
    columns = [
        one.to_list() if getattr(one.dtype, "time_zone", None) else one.to_numpy()
        for one in (frame[title] for title in frame.columns)
    ]
    index = np.asarray(frame.index.to_flat_index(), object) if hasattr(frame, "index") else None
    return Records(list(map(str, frame.columns)), columns, index=index)
