"""`rank` on simulated features beside release 0.1, and `train` beside the script."""

import numpy as np

import transfer_risk as tr
from benchmarks.quality.rivals import script
from benchmarks.speed.release import SIDES, running, script_seconds, with_ratios
from benchmarks.support import fastest
from transfer_risk.core.storage import read_arrays, read_header
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.reading import read_task
from transfer_risk.pipeline import layout

RANK = """
import time, numpy as np, torch, transfer_risk as tr
rng = np.random.default_rng(0)
centres = rng.normal(size=({classes}, 512))
def draw(count):
    labels = np.arange(count) % {classes}
    return np.float32(centres[labels] + 5 * rng.normal(size=(count, 512))), labels
target, sources, pool = draw(3 * {classes}), [draw({rows}), draw({rows})], draw({rows} * 2 // 5)[0]
rank, start = tr.rank, time.perf_counter()
rank(target, sources, unlabelled=pool{more})
print(time.perf_counter() - start)
"""
SIZES = {"1000_rows": (31, 1000), "10000_rows": (31, 10_000), "1000_classes": (1000, 5000)}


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
        planner = Planner(read_task(tr.Settings(), target, sources, pool))
        planner.learner(planner.best).model()

    theirs = fastest(lambda: script(pooled, target))[0]
    whole = fastest(lambda: tr.train(target, sources=sources, unlabelled=pool))[0]
    return {
        "script_seconds": theirs,
        "fit_over_script": fastest(fit_alone)[0] / theirs,
        "fit_and_forecast_over_script": whole / theirs,
    }


def measure() -> dict:
    seconds, figures = {side: {} for side in SIDES}, {}
    for work, (classes, rows) in SIZES.items():
        for side in SIDES:
            with running(side):
                seconds[side][work] = script_seconds(
                    RANK.format(classes=classes, rows=rows, more="")
                )
        with running("ours"):
            code = RANK.format(classes=classes, rows=rows, more=", risks=False")
            figures[f"{work}.without_risks_seconds"] = script_seconds(code)
    return with_ratios(seconds) | figures | against_the_script()
