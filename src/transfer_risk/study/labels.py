"""The label files that a user adds to a study, under labels/."""

import os
from pathlib import Path

from transfer_risk.core.errors import InputError
from transfer_risk.data.formats import READERS, WORKBOOKS
from transfer_risk.pipeline.layout import LABELS, find_each, study_root
from transfer_risk.pipeline.params import Params

# A workbook that cannot be read counts too, so that it is refused and not passed over.
_SUFFIXES = {*READERS, *WORKBOOKS} - {".txt", ".npy", ".npz"}


def _label_files(params: Params, folder: Path) -> list[Path]:
    """Leave out hidden files, a spreadsheet's lock files, and the data that the params name."""
    locations = *params.domains.values(), *params.tests.values(), *params.unlabelled.values()
    named = [path.resolve() for path in find_each(locations) if path]
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in _SUFFIXES
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and not any(map(path.resolve().is_relative_to, named))
    )


def added_labels(params: Params, target: str) -> list[Path]:
    """With a domain column, the folder may also be named after the target's value in it."""
    names = dict.fromkeys(filter(None, [target, params.columns.target_domain]))
    return [file for name in names for file in _label_files(params, study_root() / LABELS / name)]


def prepare_label_folders(params: Params) -> None:
    """Make each target's folder, and refuse labels that no target would read."""
    home, targets = study_root() / LABELS, list(params.plan_targets())
    for target in targets:
        (home / target).mkdir(parents=True, exist_ok=True)
    # An experiment may leave out a target for once.
    owners = params.domains if "DVC_EXP_BASELINE_REV" in os.environ else targets
    read = {file for owner in owners for file in added_labels(params, owner)}
    for file in _label_files(params, home):
        if file not in read:
            folders = " or ".join(f"{LABELS}/{target}/" for target in targets)
            raise InputError(
                f"{file.relative_to(home.parent).as_posix()} is in no target's folder, so its "
                f"labels would not be used. Move it to {folders}, or out of {LABELS}/."
            )
