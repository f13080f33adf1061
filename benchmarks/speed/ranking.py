"""A first and a repeated `rank` on folders with the defaults, beside the latest release."""

import shutil
from itertools import zip_longest
from pathlib import Path

from benchmarks.speed.release import SIDES, command_seconds, running, with_ratios
from transfer_risk.pipeline import layout

LABELS_PER_CLASS = 3
TARGET_IMAGES, SOURCE_IMAGES = 175, 350
SOURCES = {"amazon": ("amazon", 0, 2), "more_amazon": ("amazon", 1, 2), "dslr": ("dslr", 0, 1)}


def _in_turns(domain: str) -> list[Path]:
    """Return a domain's images, with the classes taking turns."""
    classes = [sorted(label.iterdir()) for label in sorted((layout.DATASET / domain).iterdir())]
    return [image for turn in zip_longest(*classes) for image in turn if image]


def write_folders(folder: Path) -> None:
    """Some of webcam is the target. dslr and two halves of amazon are the sources."""
    target, labels = _in_turns("webcam")[:TARGET_IMAGES], 31 * LABELS_PER_CLASS
    parts = {"few": target[:labels], "rest": target[labels:]}
    for name, (domain, first, step) in SOURCES.items():
        parts[name] = _in_turns(domain)[first::step][:SOURCE_IMAGES]
    for name, images in parts.items():
        for image in images:
            (folder / name / image.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(image, folder / name / image.parent.name)


def measure() -> dict:
    seconds = {}
    for side in SIDES:
        with running(side) as folder:
            write_folders(folder)
            command = ["rank", f"--target={folder}/few", f"--unlabelled={folder}/rest"]
            command += [f"--source={folder}/{name}" for name in SOURCES]
            seconds[side] = {run: command_seconds(command) for run in ("first", "repeated")}
    return with_ratios(seconds)
