"""The hard shapes of table, beside a script. A figure is a whole process, on one thread."""

import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd

import transfer_risk as tr
from benchmarks.quality.families import USED, unpacked
from benchmarks.speed import scripts
from benchmarks.speed.made_tables import Shape
from benchmarks.support import COMMAND, Usage, on_one_thread

# Each has the target's rows and labels, and the rows of each of two sources.
TRAINING = {
    "1000_towns": (Shape(towns=1000), 30_000, None, 0),
    "200_columns": (Shape(190, 10), 3000, None, 0),
    "20_classes": (Shape(20, 2, classes=20), 3000, None, 0),
    "100000_labels": (Shape(40, 10, classes=3), 100_000, None, 0),
    "100000_rows_60_labels": (Shape(40, 10, classes=3), 10_000, 60, 45_000),
}
LONG = 3_000_000


def _task(folder: Path) -> list[str]:
    sources = sorted(folder.glob("source_*.csv"))
    return ["--target=mine.csv", *(f"--source={one.name}" for one in sources)]


def _beside(ours: Usage, folder: Path, **jobs: str) -> dict:
    figures = {"seconds": ours.processor_seconds, "peak_gb": ours.peak_gb}
    for name, job in jobs.items():
        theirs = on_one_thread([COMMAND[0], scripts.__file__, job], folder)
        figures[f"over_{name}"] = ours.processor_seconds / theirs.processor_seconds
    return figures


def _script_accuracy(folder: Path) -> float:
    with chdir(folder):
        return scripts.accuracy()


def _training(folder: Path, shape: Shape, rows: int, labels: int | None, theirs: int) -> dict:
    shape.write(folder / "mine.csv", rows, 10, labels)
    for seed, name in enumerate(["source_a", "source_b"] * bool(theirs), 11):
        shape.write(folder / f"{name}.csv", theirs, seed)
    shape.write(folder / "new.csv", 10_000, 13)
    ours = on_one_thread([*COMMAND, "train", *_task(folder), "--output=model"], folder)
    return _beside(ours, folder, boosting="train", catboost="train_catboost") | {
        "accuracy": tr.evaluate(folder / "model", folder / "new.csv").accuracy,
        "accuracy_of_boosting": _script_accuracy(folder),
    }


def _predicting(folder: Path) -> dict[str, dict]:
    Shape().write(folder / "mine.csv", 30_000, 10)
    Shape().write(folder / "long.csv", LONG, 11, labels=0)
    on_one_thread([*COMMAND, "train", *_task(folder), "--output=model"], folder)
    on_one_thread([COMMAND[0], scripts.__file__, "train"], folder)
    ours = on_one_thread([*COMMAND, "predict", "model", "long.csv", "--output=out.csv"], folder)
    return {"predict_3_million": _beside(ours, folder, boosting="predict_in_blocks")}


def _readmissions(folder: Path) -> dict[str, dict]:
    files = unpacked(*USED["readmission_by_admission"][1:])
    frames = sorted((pd.read_csv(file, dtype=str, na_filter=False) for file in files), key=len)
    sizes = {"mine": 200, "source_a": 1200, "source_b": 1200, "source_c": 1200}
    for (name, size), frame in zip(sizes.items(), frames[::-1], strict=False):
        frame.sample(size, random_state=1).to_csv(folder / f"{name}.csv", index=False)
    jobs = {"rank": ["rank"], "train_after_rank": ["train", "--output=model"]}
    return {
        name: _beside(
            on_one_thread([*COMMAND, *job, *_task(folder)], folder), folder, linear="train_linear"
        )
        for name, job in jobs.items()
    }


def measure() -> dict:
    found = {}
    for name, sizes in TRAINING.items():
        with tempfile.TemporaryDirectory() as folder:
            found[name] = _training(Path(folder), *sizes)
    for work in (_predicting, _readmissions):
        with tempfile.TemporaryDirectory() as folder:
            found |= work(Path(folder))
    return {f"{name}.{key}": value for name, own in found.items() for key, value in own.items()}
