"""Check the paths to write to before the work, so that no input and no label is lost."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.core.storage import require_writable
from transfer_risk.data.formats import READERS, record_blocks
from transfer_risk.data.headers import Titles, plain

_AFTER_OUR_LABELS = (["probability"], ["low"], ["f0"])  # in the files of `predict` and `embed`
_EMBEDDED = ["features", "label", "name"]  # the arrays of `embed`


def _refuse_labelled_array(path: Path) -> None:
    """The labels of X.npy lie in X.labels.npy, and each file is lost without the other."""
    if path.name.lower().endswith(".labels.npy") or path.with_suffix(".labels.npy").is_file():
        raise InputError(f"{path} is the name of labels, or of their features. Give another name.")


def _is_filled(path: Path) -> bool:
    blocks = record_blocks(path, Titles(ColumnSettings()))
    first = next(blocks)
    keys = list(map(plain, first.header))
    place = Titles(ColumnSettings()).find("label", first.header, path, False)
    if keys == _EMBEDDED or place is None:
        return keys != _EMBEDDED
    if "suggestedlabel" not in keys and keys[place + 1 :][:1] in _AFTER_OUR_LABELS:
        return False
    cells = (cell for records in chain([first], blocks) for cell in records.columns[place])
    return any(cell is not None and str(cell).strip() for cell in cells)


def refuse_filled(path: Path) -> None:
    """Refuse to replace a file with labels that a person gave. Our own results may be replaced."""
    if path.suffix.lower() == ".npy":
        _refuse_labelled_array(path)
        return
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open("rb") as file:
        start = file.read(200).lstrip().lower()
    if re.match(rb'<!doctype html>|\{\s*"predictions"', start):
        return
    try:
        is_filled = _is_filled(path)
    except InputError as error:
        raise InputError(
            f"{path} cannot be read, so it may hold labels. Give another name. {error}"
        ) from None
    if is_filled:
        raise InputError(f"{path} holds labels or data, which would be lost. Give another name.")


def output_paths(
    inputs: Sequence[Path], *paths: str | Path | None, may_hold_labels: bool = False
) -> list[Path | None]:
    """Check the paths to write to before the work. None of them may be an input, or each other."""
    checked = [None if path is None else Path(path).expanduser() for path in paths]
    wanted = [path.resolve() for path in checked if path]
    if len(set(wanted)) < len(wanted):
        raise InputError(f"Two outputs would both be written to {wanted[0]}. Name them apart.")
    for path in filter(None, checked):
        require_writable(path, inputs)
        if path.suffix.lower() in READERS and not may_hold_labels:
            refuse_filled(path)
    return checked
