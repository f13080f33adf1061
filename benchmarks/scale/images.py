"""The pipeline on one and on ten random crops of every Office-31 image. It needs 20 GB of disk."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.support import Usage, run_process
from transfer_risk import init_study
from transfer_risk.core.jobs import map_in_threads, progress
from transfer_risk.core.settings import InputRiskSettings
from transfer_risk.core.storage import read_json
from transfer_risk.datasets.office31 import DOMAINS
from transfer_risk.modalities.images.pixels import read_pixels
from transfer_risk.paper.risk.input import input_risk
from transfer_risk.pipeline import layout

PHASES = ("resize", "features", "input_risk", "transfer_risk", "report")


def write_crops(folder: Path, copies: int, job: tuple[int, Path]) -> None:
    rng, path = np.random.default_rng(job[0]), folder / job[1].relative_to(layout.DATASET)
    path.parent.mkdir(parents=True, exist_ok=True)
    with Image.open(job[1]) as image:
        small = image.resize((300, 300), Image.Resampling.BILINEAR)
    for copy in range(copies):
        margins = rng.integers(0, 45, 4)
        small.crop((*margins[:2], *(300 - margins[2:]))).save(path.with_stem(f"{path.stem}-{copy}"))


def run_study(folder: Path, copies: int) -> dict[str, Usage]:
    files = list(enumerate(sorted(layout.DATASET.glob("*/*/*.jpg"))))
    crops = map_in_threads(partial(write_crops, folder / "images", copies), files)
    list(progress(crops, "Crops", len(files)))
    study = init_study(folder / "study", {name: folder / "images" / name for name in DOMAINS})
    return {stage: run_process(["dvc", "repro", stage], study) for stage in PHASES}


def against_exact(study: Path) -> dict:
    """The exact values take more memory than the pipeline may, so they are found apart."""
    pairs, figures = read_json(study / "metrics/summary.json")["pairs"], {}
    for a, b in (("amazon", "dslr"), ("amazon", "webcam"), ("dslr", "webcam")):
        sides = (read_pixels(study / layout.pixels(name)) for name in (a, b))
        exact = input_risk(*sides, InputRiskSettings(method="exact")).value
        figures[f"{a},{b}.exact"] = exact
        figures[f"{a},{b}.{pairs[a][b]['input_risk_method']}_over_exact"] = (
            pairs[a][b]["input_risk"] / exact
        )
    return figures


def measure() -> dict:
    with tempfile.TemporaryDirectory(dir=layout.ARTIFACTS) as name:
        small, large = (run_study(Path(name, str(copies)), copies) for copies in (1, 10))
        figures = against_exact(Path(name, "10", "study"))
    for stage in PHASES:
        figures[f"{stage}.processor_seconds"] = large[stage].processor_seconds
        figures[f"{stage}.growth"] = large[stage].processor_seconds / small[stage].processor_seconds
        figures[f"{stage}.peak_gb"] = large[stage].peak_gb
    totals = [sum(usage.processor_seconds for usage in run.values()) for run in (small, large)]
    return figures | {"growth": totals[1] / totals[0]}
