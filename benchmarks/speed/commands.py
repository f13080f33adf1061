"""Every command and its function, on each kind of data at two sizes, beside the plainest script.

A figure is processor time on one thread. A command is a whole process. A function is timed after
its libraries have loaded. `train` and `predict` meet new examples, and the other jobs find their
features saved, on both sides.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import pandas as pd

import transfer_risk as tr
from benchmarks.quality.families import unpacked
from benchmarks.speed import scripts
from benchmarks.speed.made_tables import Shape
from benchmarks.support import COMMAND, on_one_thread

NAMES = ("mine", "source_a", "source_b", "new")
SMALL = {"table": 500, "text": 50, "images": 20}  # examples in each of those files
_LABELLED = 0.4  # of the target
_SOURCES = ["source_a.csv", "source_b.csv"]
_ENCODERS = {"images": [f"hf:{scripts.IMAGE_ENCODER}:224"]}

# Each job has a command's arguments, the same call in Python, and its script, if it has one.
Job = tuple[list[str], Callable[[], object], str | None]


def jobs(kind: str) -> dict[str, Job]:
    encoders = _ENCODERS.get(kind, [])
    settings = {"plan": {"encoders": encoders}}
    task = ["--target=mine.csv", *(f"--source={name}" for name in _SOURCES)]
    chosen = [f"--encoder={name}" for name in encoders]
    stored, pair = ["model", "new.csv"], ["mine.csv", "source_a.csv"]

    def on_task(function: Callable, **options: str) -> Callable[[], object]:
        return lambda: function("mine.csv", _SOURCES, settings=settings, **options)

    found: dict[str, Job] = {
        "train": ([*task, *chosen, "--output=model"], on_task(tr.train, output="model"), "train"),
        "predict": (
            [*stored, "--output=out.csv"],
            lambda: tr.predict(*stored, output="out.csv"),
            "predict",
        ),
        "evaluate": (stored, lambda: tr.evaluate(*stored), "evaluate"),
        "monitor": (stored, lambda: tr.monitor(*stored), "monitor"),
        "embed": (
            ["new.csv", "--model=model", "--output=out.npz"],
            lambda: tr.embed("new.csv", "model", output="out.npz"),
            "embed",
        ),
        "rank": ([*task, *chosen], on_task(tr.rank), "rank"),
        "check": ([*task, *chosen], on_task(tr.check), "check"),
        "label-next": ([*task, *chosen], on_task(tr.label_next), "label_next"),
        "distance": (pair, lambda: tr.distance(*pair), "distance"),
        "export": (["model", "--output=out.onnx"], lambda: tr.export("model", "out.onnx"), None),
        "init": (
            ["study", "--domain=mine=mine.csv", "--domain=a=source_a.csv"],
            lambda: tr.init_study("study", {"mine": "mine.csv", "a": "source_a.csv"}),
            None,
        ),
    }
    if kind == "table":
        words = ["label", "town", "seen", "kind_0", "kind_1", "kind_2"]
        found["regress"] = (
            [*task, "--label=size_0", *(f"--ignore={title}" for title in words)],
            lambda: tr.regress("mine.csv", _SOURCES, "size_0", ignore=words),
            "regress",
        )
    return found


def _examples(kind: str, count: int, seed: int) -> list[pd.DataFrame]:
    if kind == "table":
        shape = Shape(12, 3, towns=60, classes=3, is_messy=True)
        return [shape.rows(count, seed + place) for place in range(len(NAMES))]
    if kind == "text":
        rows = pd.concat(map(pd.read_csv, unpacked("text", "sentences/*.csv")))
    else:
        files = unpacked("scenes", "scenes/*/*/*")
        rows = pd.DataFrame({"path": files, "label": [file.parent.name for file in files]})
    rows = rows.drop_duplicates(rows.columns[0]).astype(str).sample(frac=1, random_state=seed)
    return [rows[place * count :][:count].reset_index(drop=True) for place in range(len(NAMES))]


def write_files(folder: Path, kind: str, count: int, seed: int) -> Path:
    folder.mkdir()
    for name, rows in zip(NAMES, _examples(kind, count, seed), strict=True):
        is_kept = rows.sample(frac=1, random_state=0).index < _LABELLED * count
        labels = rows["label"].where(is_kept) if name == "mine" else rows["label"]
        rows.assign(label=labels).to_csv(folder / f"{name}.csv", index=False)
    return folder


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def time_functions(kind: str, folder: Path) -> None:
    """Write the seconds of each function and of its script."""
    os.environ["TRANSFER_RISK_CACHE"] = str(folder / "cache")
    with chdir(folder):
        found = {
            name: [_seconds(call), script and _seconds(getattr(scripts, script))]
            for name, (_, call, script) in jobs(kind).items()
        }
    (folder / "seconds.json").write_text(json.dumps(found))


def time_commands(kind: str, folder: Path) -> dict[str, list]:
    found = {}
    for name, (arguments, _, script) in jobs(kind).items():
        # A drift ends with the status 1.
        ours = on_one_thread([*COMMAND, name, *arguments], folder, int(name == "monitor"))
        theirs = script and on_one_thread([sys.executable, scripts.__file__, script], folder)
        found[name] = [ours.processor_seconds, theirs and theirs.processor_seconds]
    return found


def _measure_kind(kind: str, root: Path) -> dict[str, dict[str, list]]:
    sizes = {"warm": SMALL[kind], "small": SMALL[kind], "large": 10 * SMALL[kind]}
    folders, found = [], {}
    for seed, (size, count) in enumerate(sizes.items(), 2):
        folders.append(write_files(root / size, kind, count, 10 * seed))
        if size != "warm":
            copy = shutil.copytree(folders[-1], root / f"{size} commands")
            found[f"{size}.command"] = time_commands(kind, copy)
    on_one_thread([sys.executable, "-m", __spec__.name, kind, *map(str, folders)], Path())
    for size in ("small", "large"):
        found[f"{size}.function"] = json.loads((root / size / "seconds.json").read_text())
    return found


def measure() -> dict:
    figures = {}
    for kind in SMALL:
        with tempfile.TemporaryDirectory() as root:
            for way, found in _measure_kind(kind, Path(root)).items():
                for name, (ours, theirs) in found.items():
                    figures[f"{kind}.{name}.{way}.seconds"] = ours
                    if theirs:
                        figures[f"{kind}.{name}.{way}.over_script"] = ours / theirs
    return dict(sorted(figures.items()))


if __name__ == "__main__":
    for given in sys.argv[2:]:
        time_functions(sys.argv[1], Path(given))
