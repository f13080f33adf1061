"""Where a study's data is, and where the stages keep their outputs, as dvc.yaml declares them."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from typing import Any

import yaml

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import Format, read_json, write_json, write_text
from transfer_risk.pipeline.params import read_yaml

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
LOCAL_PATHS = "paths.local.yaml"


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


def write_seconds(stage: str, seconds: Mapping[str, float]) -> None:
    """Times differ on every run, so they are no output of a stage, which would rerun others."""
    write_text(_SECONDS / ".gitignore", "*\n")
    write_json(_SECONDS / f"{stage}.json", dict(seconds))


def read_seconds(*stages: str) -> dict[str, float]:
    """Return the times of the stages' parts, as far as they ran on this machine."""
    paths = [_SECONDS / f"{stage}.json" for stage in stages]
    found = [read_json(path) for path in paths if path.is_file()]
    return {name: value for seconds in found for name, value in seconds.items()}


@contextmanager
def timed(stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    write_seconds(stage, {stage: time.perf_counter() - start})


def study_root() -> Path:
    """DVC runs a queued experiment in a copy of the study, and names the original."""
    original = Path(os.environ.get("DVC_ROOT", ".")).absolute()
    return original if Path.cwd().is_relative_to(original) else Path.cwd()


def relative_to(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # on another Windows drive
        return str(path)


def local_paths_text(paths: Mapping[str, str]) -> str:
    notice = "# Where this machine has the data, if a path in params.yaml leads nowhere.\n"
    return notice + yaml.safe_dump(dict(paths), allow_unicode=True)


def is_built_in(location: str) -> bool:
    return Path(location).is_relative_to(DATASET)


def find_each(locations: Iterable[str]) -> Iterator[Path | None]:
    """params.yaml holds relative paths, so that a clone works elsewhere."""
    root = study_root()
    local = read_yaml(root / LOCAL_PATHS) if (root / LOCAL_PATHS).is_file() else {}
    for location in locations:
        path = Path(location).expanduser()
        places = [path, root / path, root / Path(str(local.get(location, location))).expanduser()]
        yield next((place for place in places if place.exists()), None)


def find_data(location: str) -> Path | None:
    return next(find_each([location]))


def locate(location: str) -> Path:
    if (path := find_data(location)) is None:
        raise InputError(
            f"There is no data at {location}. Put it there, or say where it is in {LOCAL_PATHS}, "
            f"as in '{location}: /path/to/it'."
        )
    return path
