"""This repository's `dvc repro` after the features, and a sweep, beside a run with nothing to do.

The features come from the cache that `make paper` has filled.
"""

import tempfile
from pathlib import Path

from benchmarks.support import run_process


def measure() -> dict:
    with tempfile.TemporaryDirectory() as name:
        run_process(["git", "clone", "--quiet", ".", name])
        run_process(["dvc", "repro", "features"], folder := Path(name))
        whole, idle = (run_process(["dvc", "repro"], folder).seconds for _ in range(2))
        sweep = run_process(["dvc", "exp", "run", "-S", "transfer_risk.input_weight=0.2"], folder)
    return {
        "after_features.seconds": whole,
        "after_features.over_idle": whole / idle,
        "sweep.seconds": sweep.seconds,
        "sweep.over_idle": sweep.seconds / idle,
    }
