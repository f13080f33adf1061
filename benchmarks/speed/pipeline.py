"""Elapsed times of a cold and an unchanged `dvc repro`, and of the stages after the features."""

import tempfile

from benchmarks.support import run_process
from transfer_risk import init_study


def measure() -> dict:
    with tempfile.TemporaryDirectory() as folder:
        study = init_study(folder, example="office31")
        features = run_process(["dvc", "repro", "features"], study)
        rest, unchanged = (run_process(["dvc", "repro"], study) for _ in range(2))
    return {
        "seconds.cold": features.seconds + rest.seconds,
        "seconds.after_features": rest.seconds,
        "seconds.unchanged": unchanged.seconds,
        "peak_gb": max(features.peak_gb, rest.peak_gb),
    }
