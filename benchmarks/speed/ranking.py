"""A first and a repeated `rank` on folders with the defaults, beside the latest release."""

import shutil
from pathlib import Path

from benchmarks.speed.release import SIDES, command_seconds, running, with_ratios
from transfer_risk.pipeline import layout

LABELS_PER_CLASS = 3


def write_folders(folder: Path) -> None:
    """Half of webcam as labelled and unlabelled images, and five of each class as each source."""
    for label in (layout.DATASET / "webcam").iterdir():
        pool = sorted(label.iterdir())[::2]
        parts = {"few": pool[:LABELS_PER_CLASS], "rest": pool[LABELS_PER_CLASS:]}
        for name in ("amazon", "dslr"):
            parts[name] = sorted((layout.DATASET / name / label.name).iterdir())[:5]
        for name, images in parts.items():
            for image in images:
                (folder / name / label.name).mkdir(parents=True, exist_ok=True)
                shutil.copy(image, folder / name / label.name)


def measure() -> dict:
    seconds = {}
    for side in SIDES:
        with running(side) as folder:
            write_folders(folder)
            command = ["rank", f"--target={folder}/few", f"--unlabelled={folder}/rest"]
            command += [f"--source={folder}/{name}" for name in ("amazon", "dslr")]
            seconds[side] = {run: command_seconds(command) for run in ("first", "repeated")}
    return with_ratios(seconds)
