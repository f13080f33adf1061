"""`rank` on simulated features as they grow, and `train` beside the script."""

import os
import subprocess
import sys
import tempfile

import numpy as np

import transfer_risk as tr
from benchmarks.quality.rivals import script
from benchmarks.support import fastest
from transfer_risk.core.storage import read_arrays, read_header
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.stack import Stack
from transfer_risk.engine.workspace import Workspace
from transfer_risk.pipeline import layout

TASK = """
import resource, time, numpy as np, transfer_risk as tr
rng = np.random.default_rng(0)
centres = rng.normal(size=({classes}, {width}))
def draw(count):
    labels = np.arange(count) % {classes}
    return np.float32(centres[labels] + 5 * rng.normal(size=(count, {width}))), labels
target, pool = draw(3 * {classes}), draw({rows} * 2 // 5)[0]
sources = [draw({rows}) for _ in range({sources})]
start = time.perf_counter()
tr.{call}(target, sources=sources, unlabelled=pool)
seconds, gb = time.perf_counter() - start, resource.getrusage(0).ru_maxrss / 2**20
print({figure})
"""
USUAL = {"call": "rank", "classes": 31, "width": 512, "sources": 2, "figure": "seconds"}
WORK = {
    "1000_rows": {"rows": 1000},
    "1000_classes": {"classes": 1000, "rows": 5000},
    "train_200_classes": {"call": "train", "classes": 200, "rows": 1000},
    "train_2000_classes": {"call": "train", "classes": 2000, "rows": 10_000},
}
MANY_SOURCES = {"sources": 30, "rows": 155, "width": 2048, "figure": "gb"}


def _printed(sizes: dict) -> float:
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"TRANSFER_RISK_CACHE": cache}
        printed = subprocess.check_output(
            [sys.executable, "-c", TASK.format(**sizes)], env=variables
        )
    return float(printed.split()[-1])


def against_the_script() -> dict:
    """Fit on the pipeline's ResNet50 features, with webcam as the target."""

    def load(name: str) -> tuple[np.ndarray, np.ndarray]:
        rows = read_arrays(layout.features(name))["features"]
        labels = read_header(layout.features(name), layout.FEATURES)["labels"]
        return rows / np.linalg.norm(rows, axis=1, keepdims=True), np.array(labels)

    sources, (x, y) = {name: load(name) for name in ("amazon", "dslr")}, load("webcam")
    known = np.concatenate([np.flatnonzero(y == name)[:3] for name in np.unique(y)])
    target, pool = (x[known], y[known]), np.delete(x, known, 0)[::2]
    pooled = tuple(np.concatenate(side) for side in zip(*sources.values(), strict=True))

    def fit_alone() -> None:
        task = read_task(Workspace(tr.Settings()), target, sources, pool)
        stack = Stack(Materials(task), task.plan(task.sources))
        for member in stack.prior:
            member.learner.fit(stack.lesson)

    theirs = fastest(lambda: script(pooled, target))[0]
    whole = fastest(lambda: tr.train(target, sources=sources, unlabelled=pool))[0]
    return {
        "script_seconds": theirs,
        "fit_over_script": fastest(fit_alone)[0] / theirs,
        "fit_and_forecast_over_script": whole / theirs,
    }


def measure() -> dict:
    """Each run is a new process, and its time includes the imports that it causes."""
    figures = {f"{work}.seconds": _printed(USUAL | changes) for work, changes in WORK.items()}
    few, many = (figures[f"train_{count}_classes.seconds"] for count in (200, 2000))
    figures |= {
        "tenfold_classes.times": many / few,
        "30_sources.gb": _printed(USUAL | MANY_SOURCES),
    }
    return figures | against_the_script()
