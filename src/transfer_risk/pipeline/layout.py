"""Where the stages keep their outputs, as dvc.yaml declares them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from typing import Any

from transfer_risk.core.storage import Format, read_json, write_json, write_text

ARTIFACTS = Path("artifacts")
_SECONDS = Path(".seconds")
DATASET = ARTIFACTS / "dataset"
VIEWS = ARTIFACTS / "views"
MODELS = ARTIFACTS / "models"
METRICS = Path("metrics")
PLAN_METRICS = METRICS / "plan.json"
PLOTS = Path("plots")
PAGE = ARTIFACTS / "report.html"
PLANS = ARTIFACTS / "plan"
LABEL_NEXT = ARTIFACTS / "label_next"
LABELS = Path("labels")

FEATURES = Format("features", 1)
RESULTS = Format("results", 1)


def pixels(domain: str) -> Path:
    return ARTIFACTS / "pixels" / domain


def features(domain: str) -> Path:
    return ARTIFACTS / "features" / domain / "features.safetensors"


def source_model(domain: str) -> Path:
    return ARTIFACTS / "sources" / domain / "model.safetensors"


def view(source: str, target: str, transport: str) -> Path:
    return VIEWS / source / target / f"{transport}.safetensors"


@contextmanager
def checkpoints(name: str) -> Iterator[Path]:
    """Yield a folder that outlives a killed stage, since DVC deletes outputs before a run."""
    folder = Path(".checkpoints", name)
    yield folder
    rmtree(folder, ignore_errors=True)


def write_results(stage: str, rows: list[dict[str, Any]]) -> None:
    write_json(ARTIFACTS / f"{stage}.json", RESULTS.stamp({"rows": rows}))


def read_results(stage: str) -> list[dict[str, Any]]:
    path = ARTIFACTS / f"{stage}.json"
    return list(RESULTS.check(read_json(path), path)["rows"])


def write_placeholder(folder: Path, reason: str) -> None:
    """Give a stage with nothing to do an output, since DVC cannot keep an empty folder."""
    write_text(folder / "README.txt", reason + "\n")


def has_pixels(domain: str) -> bool:
    return pixels(domain).is_dir()


@contextmanager
def timed(stage: str) -> Iterator[None]:
    """Times differ on every run, so they are no output of a stage, which would rerun others."""
    start = time.perf_counter()
    yield
    write_text(_SECONDS / ".gitignore", "*\n")
    write_text(_SECONDS / stage, str(time.perf_counter() - start))


def read_seconds(stage: str) -> float | None:
    path = _SECONDS / stage
    return float(path.read_text("utf-8")) if path.is_file() else None
