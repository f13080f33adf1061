"""Find the images that a label file lists."""

import re
from functools import cache
from pathlib import Path

from transfer_risk.core.errors import InputError
from transfer_risk.data.cells import is_gap
from transfer_risk.data.folders import find_images
from transfer_risk.data.label_files import LabelFile
from transfer_risk.data.labelling_tools import file_name


def locate(names: list[str], file: Path, others: list[Path]) -> list[Path]:
    """Find images beside the file, in other folders, one folder up, or by name beside it."""
    for root in (file.parent, *others, file.absolute().parent.parent):
        if any(_is_file(root / name) for name in names):
            return [root / name for name in names]

    @cache
    def by_name(folder: Path) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in find_images(folder) if folder.is_dir() else ():
            for key in {path.name, path.stem}:
                found.setdefault(key, []).append(path)
        return found

    def search(name: str) -> Path:
        matches = by_name(file.with_suffix("")).get(name) or by_name(file.parent).get(name, [])
        if len(matches) > 1:
            raise InputError(
                f"{file}: {name} could be {matches[0]} or {matches[1]}. Write its whole path."
            )
        return matches[0] if matches else file.parent / name

    return [file.parent / name if "/" in name else search(name) for name in names]


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a cell that is too long to be a name
        return False


def rows_by_name(file: LabelFile) -> dict[str, int]:
    """Return each listed image's row. An image may be listed twice, but with one label."""
    found: dict[str, int] = {}
    for row, (cell, label) in enumerate(zip(file.cells, file.labels, strict=True)):
        path = "" if is_gap(cell) else file_name(str(cell), file.path.parent)
        place = f"{file.path}, {file.records.place(row)}"
        if not path and label is None:
            continue
        if not path:
            raise InputError(f"{place}: the label {label!r} has no path. Add it.")
        if re.search(r"[\n\0]", path + (label or "")):
            raise InputError(f"{place}: a cell spans lines. Check its quotes.")
        if re.match(r"(https?|s3|gs)://", path):
            raise InputError(f"{place}: {path} is an address. Download it, and list the file.")
        name = Path(path.replace("\\", "/")).as_posix()
        earlier = file.labels[found[name]] if name in found else None
        if label is not None and earlier not in (None, label):
            raise InputError(
                f"{place}: {path} is labelled both {earlier!r} and {label!r}. Keep one of the rows."
            )
        if earlier is None:
            found[name] = row
    if not found:
        raise InputError(f"{file.path} holds no images. Add a row for each.")
    return found


def stored_pictures(file: LabelFile) -> list[Path | bytes]:
    """Hugging Face stores an image as its `bytes`, or else its `path`."""
    pictures = []
    for row, cell in enumerate(file.cells):
        parts = cell if isinstance(cell, dict) else {"bytes": cell}
        if not (isinstance(parts.get("bytes"), bytes) or isinstance(parts.get("path"), str)):
            raise InputError(f"{file.path}, {file.records.place(row)} has no image. Remove it.")
        pictures.append(parts.get("bytes") or file.path.parent / parts["path"])
    return pictures
