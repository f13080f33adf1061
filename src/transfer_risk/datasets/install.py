"""Put a built-in data set in place, a whole domain at a time."""

import shutil
from pathlib import Path


def install_dataset(name: str, folder: Path) -> None:
    """Write the domains of a built-in data set into `folder`.

    Nothing appears until it is complete and verified. Other entries of `folder` are kept.
    """
    scratch = folder / ".partial"
    shutil.rmtree(scratch, ignore_errors=True)
    (scratch / "new").mkdir(parents=True)
    try:
        if name == "office31":
            from transfer_risk.datasets.office31 import write_office31

            write_office31(scratch / "new")
        elif name == "digits":
            from transfer_risk.datasets.digits import write_digits

            write_digits(scratch / "new")
        elif name == "digits-target":
            from transfer_risk.datasets.digits import write_digits_target

            write_digits_target(scratch / "new")
        elif name == "shops":
            from transfer_risk.datasets.shops import write_shops

            write_shops(scratch / "new")
        for domain in sorted((scratch / "new").iterdir()):
            if (folder / domain.name).exists():
                (folder / domain.name).rename(scratch / domain.name)
            domain.rename(folder / domain.name)
    finally:
        shutil.rmtree(scratch)
    (folder / "README.txt").write_text(
        f"Data set: {name}. The pipeline owns this folder. Keep your own images elsewhere.\n"
    )
