"""A CSV manifest of paths and labels, as a spreadsheet saves it."""

import re
from pathlib import Path

from transfer_risk.data.spreadsheet import read_sheet
from transfer_risk.errors import InputError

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


def read_manifest(manifest: Path) -> list[tuple[str, str | None]]:
    """Return (path, label) pairs. Paths are relative to the manifest; a blank label is None."""

    def columns(row: list[str]) -> list[int]:
        found = (_column(row, headers, manifest) for headers in (_PATH_HEADERS, _LABEL_HEADERS))
        return [column for column in found if column is not None]

    header, rows = read_sheet(
        manifest,
        lambda row: len(columns(row)) == 2,
        "the columns path and label. Add one, as in 'path,label', or give a folder of images",
    )
    path_column, label_column = columns(header)
    labels: dict[str, str] = {}
    for line, row in rows:
        path, label = row[path_column], row[label_column]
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
