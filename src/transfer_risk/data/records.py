"""Label files of every format, as named columns. A new format is one function and one line."""

import json
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from transfer_risk.core.errors import InputError, missing_extra
from transfer_risk.core.storage import read_json
from transfer_risk.data import limits
from transfer_risk.data.spreadsheet import read_sheet, read_text, unescape_cell

IsHeader = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Records:
    """Columns of equal length, and the line of each row if the file has lines."""

    header: list[str]
    columns: list[Any]
    lines: list[int] | None = None

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}" if self.lines else f"row {row + 1}"


def _from_objects(path: Path, objects: Iterable[Any], lines: list[int] | None = None) -> Records:
    rows = list(objects)
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError(f'{path} must hold objects such as {{"text": "Good", "label": "yes"}}.')
    header = list(dict.fromkeys(key for row in rows for key in row))
    return Records(header, [[row.get(key) for row in rows] for key in header], lines)


def _csv(path: Path, is_header: IsHeader) -> Records:
    header, rows = read_sheet(
        path,
        is_header,
        "the columns path and label, or text and label. Add one, as in 'path,label', or name "
        "your columns with --path-column, --text-column and --label-column",
    )
    columns = [[unescape_cell(row[place]) for _, row in rows] for place in range(len(header))]
    return Records(header, columns, [line for line, _ in rows])


def _json_lines(path: Path, _: IsHeader) -> Records:
    objects = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip():
                objects[number] = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number} is not JSON ({error}). Correct it.") from None
    return _from_objects(path, objects.values(), list(objects))


def _label_studio_task(task: Any) -> Any:
    """Flatten a task of a Label Studio export, and leave any other object as it is."""
    if not (isinstance(task, dict) and isinstance(task.get("data"), dict)):
        return task
    choices = {
        choice
        for annotation in task.get("annotations") or ()
        if not annotation.get("was_cancelled")
        for result in annotation["result"]
        for choice in result["value"].get("choices", ())
    }
    row = task["data"] | {"label": sorted(choices)}
    if isinstance(row.get("image"), str) and row["image"].startswith("/data/"):
        address = urlsplit(row["image"])
        row["image"] = parse_qs(address.query).get("d", [unquote(Path(address.path).name)])[0]
    return row


def _json(path: Path, _: IsHeader) -> Records:
    read_text(path)  # for its checks
    content = read_json(path)
    try:
        tasks = content if isinstance(content, list) else [None]
        return _from_objects(path, map(_label_studio_task, tasks))
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is not a whole Label Studio export. Export it again.") from None


def _text_list(path: Path, is_header: IsHeader) -> Records:
    """Lines of an image's path and its class number, or else a table."""
    lines = {n: text.strip() for n, text in enumerate(read_text(path).split("\n"), 1)}
    pattern = re.compile(r"(.+\.\w{3,4})(?:\s+(-?\d+))?")
    matches = {number: pattern.fullmatch(text) for number, text in lines.items() if text}
    if not all(matches.values()):
        return _csv(path, is_header)
    columns = [[match[group] for match in matches.values() if match] for group in (1, 2)]
    return Records(["path", "label"], columns, list(matches))


def _numpy(path: Path, _: IsHeader) -> Records:
    try:
        if path.suffix.lower() == ".npy":
            files = {"features": path, "label": path.with_suffix(".labels.npy")}
            arrays = {key: np.load(file, "r") for key, file in files.items() if file.exists()}
        else:
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            limits.require_size(path, limits.ARRAY_BYTES, unpacked)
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


def _parquet(path: Path, _: IsHeader) -> Records:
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
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}). Save it again.") from None
    names = [name for name in table.column_names if not name.startswith("__index_level")]
    return Records(names, [table[name].to_numpy() for name in names])


READERS: dict[str, Callable[[Path, IsHeader], Records]] = {
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json,
    ".txt": _text_list,
    ".npy": _numpy,
    ".npz": _numpy,
    ".parquet": _parquet,
}


def read_records(path: Path, is_header: IsHeader) -> Records:
    """Read a file by its suffix. Any suffix that READERS lacks is taken as CSV."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save its sheet as 'CSV UTF-8'.")
    return READERS.get(path.suffix.lower(), _csv)(path, is_header)
