"""Tables of every format, as named columns. A new format is one function and one line."""

import json
import math
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.jobs import progress
from transfer_risk.data import limits
from transfer_risk.data.csv_files import csv_pieces
from transfer_risk.data.headers import Titles
from transfer_risk.data.records import Records, joined_records, object_records, row_records
from transfer_risk.data.spreadsheet import read_sheet, read_text

_LEAST_START = 10_001  # rows of a file's first block. A sheet with totals has fewer.
_PARQUET_CELLS = 1_000_000  # of a block


def _csv(path: Path, titles: Titles) -> Records:
    limits.require_size(path, limits.TABLE_BYTES)
    return joined_records(list(csv_pieces(path, titles)))


def _excel(path: Path, titles: Titles) -> Records:
    try:
        _require_unpacked_size(path, limits.TABLE_BYTES)
        rows = read_sheet(path)
    except InputError:
        raise
    except Exception as error:  # zipfile and the XML parser raise many types on damaged data
        raise InputError(f"{path} is not a whole workbook ({error}). Save it again.") from None
    return row_records(path, rows, titles)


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


@contextmanager
def _parquet_file(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield file
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}). Save it again.") from None


def _arrow_records(table: Any) -> Records:
    import pyarrow

    names = [name for name in table.column_names if not name.startswith("__index_level")]
    # As an array, a categorical column would fill its gaps, and a time would lose its zone.
    columns = [
        column.to_pylist()
        if pyarrow.types.is_dictionary(column.type) or getattr(column.type, "tz", None)
        else column.to_numpy(zero_copy_only=False)
        for column in table.select(names).columns
    ]
    return _with_class_names(Records(names, columns), table.schema.metadata or {})


def _parquet(path: Path, _: Titles) -> Records:
    with _parquet_file(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.require_size(path, limits.ARRAY_BYTES, sum(g.total_byte_size for g in groups))
        return _arrow_records(file.read())


def _parquet_blocks(path: Path) -> Iterator[Records]:
    with _parquet_file(path) as file:
        rows, size = file.metadata.num_rows, max(1, _PARQUET_CELLS // (len(file.schema) or 1))
        tables = file.iter_batches(size) if rows > size else [file.read()]
        start = 0
        for table in progress(tables, path.name, math.ceil(rows / size)):
            numbers = range(start, start + len(table)) if start else None
            yield replace(_arrow_records(table), numbers=numbers, is_start=not start)
            start += len(table)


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
WORKBOOKS = (".xls", ".ods", ".numbers")  # which have no reader


def _reader_of(path: Path) -> Callable[[Path, Titles], Records]:
    """Any suffix that READERS lacks is taken as CSV."""
    if path.suffix.lower() in WORKBOOKS:
        raise InputError(f"{path} is a workbook. Save its sheet as .xlsx, or as 'CSV UTF-8'.")
    return READERS.get(path.suffix.lower(), _csv)


def read_records(path: Path, titles: Titles) -> Records:
    return _reader_of(path)(path, titles)


def _csv_blocks(path: Path, titles: Titles) -> Iterator[Records]:
    pieces, start = csv_pieces(path, titles), []
    for piece in pieces:
        start.append(piece)
        if sum(len(one.columns[0]) for one in start) >= _LEAST_START:
            break
    yield joined_records(start)
    start.clear()
    yield from (replace(piece, is_start=False) for piece in pieces if len(piece.columns[0]))


def record_blocks(path: Path, titles: Titles) -> Iterator[Records]:
    """Yield a CSV or Parquet file of any length in blocks, and any other file whole."""
    reader = _reader_of(path)
    if reader is _csv:
        return _csv_blocks(path, titles)
    return _parquet_blocks(path) if reader is _parquet else iter([reader(path, titles)])
