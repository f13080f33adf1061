"""`rank` on 100,000 rows of 50 mixed columns, beside one boosting fit on the same files."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.release import COMMAND, running
from benchmarks.support import run_process

BOOSTING = """
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
rows = pd.concat(map(pd.read_csv, ["mine.csv", "a.csv", "b.csv"])).dropna(subset="label")
rows = rows.astype({name: "category" for name in rows if name.startswith("kind")})
HistGradientBoostingClassifier().fit(rows.drop(columns="label"), rows["label"])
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


def measure() -> dict:
    rng = np.random.default_rng(0)
    with running("ours") as folder:
        for name, rows, labels in (
            ("mine", 10_000, 60),
            ("a", 45_000, 45_000),
            ("b", 45_000, 45_000),
        ):
            write_table(folder / f"{name}.csv", rows, labels, rng)
        theirs = run_process([sys.executable, "-c", BOOSTING], folder)
        ours = run_process(
            [*COMMAND, "rank", "--target=mine.csv", "--source=a.csv", "--source=b.csv"], folder
        )
    return {
        "seconds": ours.seconds,
        "over_boosting": ours.seconds / theirs.seconds,
        "peak_gb": ours.peak_gb,
    }
