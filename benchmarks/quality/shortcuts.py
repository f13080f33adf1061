"""What it costs to stop encoding the sources once more images change next to nothing.

The default encoder is slow, so each domain is cut to 350 images.
"""

from dataclasses import replace

import pandas as pd

import transfer_risk as tr
from benchmarks.quality.families import IMAGES, Task, tasks
from benchmarks.quality.records import Record, measured, with_standard_error
from transfer_risk.modalities.images.modality import STANDARD_ENCODERS

SEEDS = range(2, 4)  # the rule was designed on the first two
MOST = 350


def measure(task: Task) -> list[Record]:
    """Encoders that are named learn from every image."""
    labelled, pool, test = task.parts()
    grown, whole = (
        tr.train(labelled, task.sources, unlabelled=pool and pool[0], encoders=encoders)
        for encoders in (None, STANDARD_ENCODERS)
    )
    cost = tr.evaluate(whole, test).accuracy - tr.evaluate(grown, test).accuracy
    unlabelled = len(pool[1]) if pool else 0
    encoded, every = (len(model.trained_on) + unlabelled for model in (grown, whole))
    return [{"cost": cost, "images encoded": encoded / every}]


def tables() -> dict[str, pd.DataFrame]:
    chosen = tasks(SEEDS, (0, 3), ("even",), (*IMAGES, "solar cells", "caltech"))
    rows = measured("shortcuts", measure, [replace(task, most=MOST) for task in chosen])
    return {
        "cost": 100 * with_standard_error(rows, ["labels"], "cost", ["images encoded"]),
        "cost by family": 100 * rows.groupby("family")[["cost", "images encoded"]].mean(),
    }
