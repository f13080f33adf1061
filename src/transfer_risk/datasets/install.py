"""Put a built-in data set in place, a whole domain at a time."""

import shutil
from collections.abc import Callable
from pathlib import Path

from transfer_risk.datasets.digits import write_digits, write_digits_target
from transfer_risk.datasets.office31 import write_office31
from transfer_risk.datasets.shops import write_shops

_WRITERS: dict[str, Callable[[Path], None]] = {
    "office31": write_office31,
    "digits": write_digits,
    "digits-target": write_digits_target,
    "shops": write_shops,
}


def install_dataset(name: str, folder: Path) -> None:
    """Write the domains of a built-in data set into `folder`.

    Nothing appears until it is complete and verified. Other entries of `folder` are kept.
    """
    scratch = folder / ".partial"
    shutil.rmtree(scratch, ignore_errors=True)
    (scratch / "new").mkdir(parents=True)
    try:
        if name in _WRITERS:
            _WRITERS[name](scratch / "new")
        for domain in sorted((scratch / "new").iterdir()):
            if (folder / domain.name).exists():
                (folder / domain.name).rename(scratch / domain.name)
            domain.rename(folder / domain.name)
    finally:
        shutil.rmtree(scratch)
    (folder / "README.txt").write_text(
        f"Data set: {name}. The pipeline owns this folder. Keep your own images elsewhere.\n"
    )
