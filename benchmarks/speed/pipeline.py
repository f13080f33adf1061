"""Elapsed times of a cold and an unchanged `dvc repro`, and of the stages after the features."""

import tempfile

from benchmarks.support import run_process
from transfer_risk import init_study

PHASES = ("features", "input_risk", "transfer_risk", "transfer", "scores", "report")


def measure() -> dict:
    with tempfile.TemporaryDirectory() as folder:
        study = init_study(folder, example="office31")
        phases = {stage: run_process(["dvc", "repro", stage], study) for stage in PHASES}
        rest, unchanged = (run_process(["dvc", "repro"], study) for _ in range(2))
    seconds = {f"seconds.up_to_{stage}": usage.seconds for stage, usage in phases.items()}
    cold = sum(seconds.values()) + rest.seconds
    return seconds | {
        "seconds.cold": cold,
        "seconds.after_features": cold - phases["features"].seconds,
        "seconds.unchanged": unchanged.seconds,
        "peak_gb": max(usage.peak_gb for usage in phases.values()),
    }
