"""Time a first `train` on images, against the same on frozen encoders alone."""

import os
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.quality.tuning import HARD, drawn, risks_of
from benchmarks.support import fastest


def _seconds(family: str) -> dict[str, float]:
    """The frozen fit comes first in any `train`, so one run gives both times."""
    task = next(task for task in drawn() if task.family == family)

    def frozen():
        planner = risks_of(task).planner
        planner.fit(planner.frozen_best)
        return planner

    with TemporaryDirectory() as cache, patch.dict(os.environ, TRANSFER_RISK_CACHE=cache):
        before, planner = fastest(frozen, 1)
        added, _ = fastest(lambda: planner.train(planner.best), 1)
    return {"frozen_seconds": before, "over_frozen": 1 + added / before}


def measure() -> dict:
    return {family: _seconds(family) for family in HARD}
