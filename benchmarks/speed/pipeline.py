"""Office-31 after its features, and a sweep that changes none, beside the latest release.

Both also build the best plan for each target, from features that `make paper` has cached.
"""

import os
import shutil

from benchmarks.speed.release import COMMAND, SIDES, running, with_ratios
from benchmarks.support import run_process
from transfer_risk.core.cache import CACHE_VARIABLE, Cache
from transfer_risk.pipeline import layout


def measure() -> dict:
    seconds, cache = {}, str(Cache().folder)
    for side in SIDES:
        with running(side) as folder:
            study, os.environ[CACHE_VARIABLE] = folder / "study", cache
            run_process([*COMMAND, "init", str(study), "--example=office31"])
            run_process(["dvc", "repro", "resize"], study)
            # Both sides read the same format, which spares the release its slowest stage.
            shutil.copytree(layout.ARTIFACTS / "features", study / "artifacts/features")
            run_process(["dvc", "commit", "--force", "features"], study)
            sweep = ["dvc", "exp", "run", "-S", "output_risk.epochs=3"]
            seconds[side] = {
                "after_features": run_process(["dvc", "repro"], study).seconds,
                "unchanged": run_process(["dvc", "repro"], study).seconds,
                "sweep": run_process(sweep, study).seconds,
            }
    return with_ratios(seconds)
