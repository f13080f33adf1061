"""DVC's share of the time with many domains. Small ones are its worst case."""

import contextlib
import os
import tempfile
import time
from pathlib import Path

from benchmarks.support import run_process
from transfer_risk import init_study
from transfer_risk.pipeline import layout

IMAGES_PER_CLASS = 4


def write_domains(folder: Path, count: int) -> dict[str, Path]:
    """Split amazon into domains with no file in common."""
    for label in (layout.DATASET / "amazon").iterdir():
        for number, image in enumerate(sorted(label.iterdir())[: count * IMAGES_PER_CLASS]):
            path = folder / f"part{number % count}" / label.name / image.name
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(image, path)
    return {path.name: path for path in sorted(folder.iterdir())}


def dvc_share(count: int, targets: list[str]) -> dict:
    from dvc.repo import Repo

    with tempfile.TemporaryDirectory(dir=layout.ARTIFACTS) as name:
        domains = write_domains(Path(name, "images"), count)
        study = init_study(Path(name, "study"), domains, targets=targets)
        # Run in this process, so that DVC's processor time is apart from its children's.
        before, start = os.times(), time.perf_counter()
        with contextlib.chdir(study):
            Repo().reproduce()
        after, seconds = os.times(), time.perf_counter() - start
        unchanged = run_process(["dvc", "repro"], study)
    own = sum(after[:2]) - sum(before[:2])
    return {
        "seconds": round(seconds),
        "dvc_seconds": round(own),
        "dvc_share": round(own / seconds, 3),
        "unchanged_seconds": round(unchanged.seconds, 1),
    }


def measure() -> dict:
    return {"10_domains": dvc_share(10, []), "20_sources": dvc_share(21, ["part0"])}
