"""Check the paths to write to before the work, so that no input and no label is lost."""

import re
from collections.abc import Sequence
from pathlib import Path

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.core.storage import require_writable
from transfer_risk.data.headers import Titles, plain
from transfer_risk.data.records import READERS, read_records

_AFTER_OUR_LABELS = (["probability"], ["low"], ["f0"])  # in the files of `predict` and `embed`


def refuse_filled(path: Path) -> None:
    """Refuse to replace a file with labels that a person gave. Our own results may be replaced."""
    if not path.is_file() or not path.stat().st_size or path.suffix.lower() in (".npy", ".npz"):
        return
    start = path.read_bytes()[:200].lstrip().lower()
    if re.match(rb'<!doctype html>|\{\s*"predictions"', start):
        return
    try:
        records = read_records(path, Titles(ColumnSettings()))
        keys = list(map(plain, records.header))
        place = Titles(ColumnSettings()).find("label", records.header, path, False)
    except InputError as error:
        raise InputError(
            f"{path} cannot be read, so it may hold labels. Give another name. {error}"
        ) from None
    is_sheet = "suggestedlabel" in keys
    if not is_sheet and place is not None and keys[place + 1 :][:1] in _AFTER_OUR_LABELS:
        return
    if place is None or any(map(str.strip, map(str, records.columns[place]))):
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
