"""This repository's `dvc repro` after the features, and a sweep, beside the latest release.

Both sides take their features from the cache that `make paper` has filled.
"""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.speed.release import RELEASE, SIDES, with_ratios
from benchmarks.support import run_process


def measure() -> dict:
    seconds, head = {}, subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    for side, commit in zip(SIDES, (RELEASE, head), strict=True):
        with tempfile.TemporaryDirectory() as name:
            run_process(["git", "clone", "--quiet", ".", name])
            run_process(["git", "checkout", "--quiet", commit], folder := Path(name))
            run_process(["dvc", "repro", "features"], folder)
            sweep = ["dvc", "exp", "run", "-S", "transfer_risk.input_weight=0.2"]
            seconds[side] = {
                "after_features": run_process(["dvc", "repro"], folder).seconds,
                "unchanged": run_process(["dvc", "repro"], folder).seconds,
                "sweep": run_process(sweep, folder).seconds,
            }
    return with_ratios(seconds)
