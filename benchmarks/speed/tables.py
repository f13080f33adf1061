"""`train` on tables, beside one boosting fit on the same files and beside the latest release."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import transfer_risk as tr
from benchmarks.speed.release import COMMAND, SIDES, running, with_ratios
from benchmarks.support import run_process

BOOSTING = """
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
rows = pd.concat(map(pd.read_csv, ["mine.csv", "a.csv", "b.csv"])).dropna(subset="label")
rows = rows.astype({name: "category" for name in rows if name.startswith("kind")})
model = HistGradientBoostingClassifier().fit(rows.drop(columns="label"), rows["label"])
"""


def write_table(path: Path, rows: int, labels: int, rng: np.random.Generator) -> None:
    numbers, kinds = rng.normal(size=(rows, 40)).round(3), rng.integers(6, size=(rows, 10))
    signal = (
        numbers[:, 0] * numbers[:, 1] + numbers[:, 2] + (kinds[:, 0] > 2) + rng.normal(size=rows)
    )
    frame = pd.DataFrame(numbers).add_prefix("size").mask(rng.random(numbers.shape) < 0.02)
    frame = frame.join(pd.DataFrame(np.array(list("uvwxyz"))[kinds]).add_prefix("kind"))
    names = np.array(["low", "mid", "high"], object)[np.digitize(signal, [-0.3, 1.3])]
    frame.assign(label=np.where(np.arange(rows) < labels, names, None)).to_csv(path, index=False)


def _tables(folder: Path, target: int, labels: int, source: int) -> None:
    rng = np.random.default_rng(0)
    sizes = {"mine": (target, labels), "a": (source, source), "b": (source, source)}
    for name, size in (sizes | {"test": (10_000, 10_000)}).items():
        write_table(folder / f"{name}.csv", *size, rng)


def measure() -> dict:
    train = [
        *COMMAND,
        "train",
        "--target=mine.csv",
        "--source=a.csv",
        "--source=b.csv",
        "-o",
        "model",
    ]
    figures, seconds = {}, {}
    for side in SIDES:
        with running(side) as folder:
            _tables(folder, 1000, 60, 1500)
            seconds[side] = {"4000_rows": run_process(train, folder).seconds}
    for name, sizes in {
        "few_labels": (10_000, 60, 45_000),
        "30000_labels": (30_000, 30_000, 3000),
    }.items():
        with running("ours") as folder:
            _tables(folder, *sizes)
            theirs, ours = (
                run_process(one, folder) for one in ([sys.executable, "-c", BOOSTING], train)
            )
            accuracy = tr.evaluate(folder / "model", folder / "test.csv").accuracy
            figures[f"{name}.over_boosting"] = ours.seconds / theirs.seconds
            figures[f"{name}.peak_gb"] = ours.peak_gb
            figures[f"{name}.accuracy"] = accuracy
            figures[f"{name}.accuracy_of_boosting"] = _boosting_accuracy(folder)
    return figures | with_ratios(seconds)


def _boosting_accuracy(folder: Path) -> float:
    scored = f"""{BOOSTING}
test = pd.read_csv("test.csv").astype(rows.dtypes)
print(model.score(test.drop(columns="label"), test["label"]))
"""
    return float(subprocess.check_output([sys.executable, "-c", scored], cwd=folder))
