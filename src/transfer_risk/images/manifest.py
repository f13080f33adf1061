"""A CSV manifest of paths and labels, as a spreadsheet saves it."""

import csv
import io
import re
from pathlib import Path

from transfer_risk.core.errors import InputError

_PATH_HEADERS = ("path", "filepath", "imagepath", "file", "filename", "image")
_LABEL_HEADERS = ("label", "class", "classname", "category")


def _column(row: list[str], headers: tuple[str, ...], manifest: Path) -> int | None:
    names = [re.sub(r"[\W_]", "", cell).casefold() for cell in row]
    for header in headers:
        if names.count(header) > 1:
            raise InputError(f"{manifest} has two columns named {header}. Rename one of them.")
        if header in names:
            return names.index(header)
    return None


def _rows(manifest: Path) -> list[tuple[int, str, str]]:
    """Return (line, path, label) below the header, whose separator is that of the file."""
    try:
        text = manifest.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{manifest} is neither a folder nor UTF-8 text. If it is a manifest, save it as "
            "'CSV UTF-8'."
        ) from None
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for header in reader:
            path = _column(header, _PATH_HEADERS, manifest)
            label = _column(header, _LABEL_HEADERS, manifest)
            if path is None or label is None:
                continue
            rows = []
            for row in reader:
                if any(cell.strip() for cell in row[len(header) :]):
                    raise InputError(
                        f"{manifest}, line {reader.line_num}: more cells than the header has. "
                        f"Put quotes around any value that holds {delimiter!r}."
                    )
                if row != header:
                    cells = [cell.strip() for cell in row] + [""] * len(header)
                    rows.append((reader.line_num, cells[path], cells[label]))
            return rows
    raise InputError(
        f"{manifest} has no header row with the columns path and label. Add one, as in "
        "'path,label', or give a folder of images."
    )


def read_manifest(manifest: Path) -> list[tuple[str, str | None]]:
    """Return (path, label) pairs. Paths are relative to the manifest; a blank label is None."""
    try:
        rows = _rows(manifest)
    except csv.Error as error:
        raise InputError(f"{manifest} is not valid CSV ({error}). Check its quotes.") from None
    labels: dict[str, str] = {}
    for line, path, label in rows:
        if not path and not label:
            continue
        if not path:
            raise InputError(f"{manifest}, line {line}: the label {label!r} has no path. Add it.")
        if "\n" in path + label:
            raise InputError(f"{manifest}, line {line}: a cell spans lines. Check its quotes.")
        name = Path(path.replace("\\", "/")).as_posix()
        if labels.setdefault(name, label) != label:
            raise InputError(
                f"{manifest}, line {line}: {path} is labelled both {labels[name]!r} and "
                f"{label!r}. Keep one of the rows."
            )
    return [(name, label or None) for name, label in labels.items()]
