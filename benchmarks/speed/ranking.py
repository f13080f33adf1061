"""What `rank` costs on webcam, against 100 epochs of the whole network from each source."""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.support import fastest, run_process
from transfer_risk import train
from transfer_risk.data.cache import CACHE_VARIABLE
from transfer_risk.study import layout

SOURCES = ("amazon", "dslr")
LABELS_PER_CLASS, EPOCHS, TIMED_EPOCHS = 3, 100, 3


def write_pool(folder: Path) -> None:
    """Half of webcam, as labelled and unlabelled images."""
    for label in (layout.DATASET / "webcam").iterdir():
        for number, image in enumerate(sorted(label.iterdir())[::2]):
            part = folder / ("few" if number < LABELS_PER_CLASS else "rest") / label.name
            part.mkdir(parents=True, exist_ok=True)
            shutil.copy(image, part)


def seconds_per_epoch(target: Path, source: str) -> float:
    """Subtract a run of one epoch, which leaves out the set-up."""

    def seconds(epochs: int) -> float:
        settings = {"transfer": {"depth": "all", "backbone_epochs": epochs, "patience": epochs}}
        return fastest(partial(train, target, source, settings=settings), 1)[0]

    seconds(1)  # fills the cache
    return (seconds(1 + TIMED_EPOCHS) - seconds(1)) / TIMED_EPOCHS


def measure() -> dict:
    models = {name: f"model:{layout.source_model(name)}" for name in SOURCES}
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ):
        folder = Path(name)
        write_pool(folder)
        os.environ[CACHE_VARIABLE] = str(folder / "cache")
        command = ["transfer-risk", "rank", f"--target={folder}/few", f"--unlabelled={folder}/rest"]
        command += [f"--source={source}={model}" for source, model in models.items()]
        cold, warm = (run_process(command).seconds for _ in range(2))
        tuning = len(SOURCES) * EPOCHS * seconds_per_epoch(folder / "few", models[SOURCES[0]])
    return {
        "seconds.rank": cold,
        "seconds.rank_again": warm,
        "seconds.tuning_extrapolated": tuning,
        "tuning_over_rank": tuning / cold,
    }
