"""Where a study's data is. params.yaml holds relative paths, so that a clone works elsewhere."""

import os
from collections.abc import Mapping
from pathlib import Path

import yaml

from transfer_risk.core.errors import InputError
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import read_yaml

LOCAL_PATHS = "paths.local.yaml"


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
    return Path(location).is_relative_to(layout.DATASET)


def find_data(location: str) -> Path | None:
    root, path = study_root(), Path(location).expanduser()
    local = read_yaml(root / LOCAL_PATHS) if (root / LOCAL_PATHS).is_file() else {}
    places = [path, root / path, root / Path(str(local.get(location, location))).expanduser()]
    return next((place for place in places if place.exists()), None)


def locate(location: str) -> Path:
    if (path := find_data(location)) is None:
        raise InputError(
            f"There is no data at {location}. Put it there, or say where it is in {LOCAL_PATHS}, "
            f"as in '{location}: /path/to/it'."
        )
    return path


def added_labels(target: str) -> list[Path]:
    """Return the label files that the user has put in the study for this target."""
    files = (study_root() / layout.LABELS / target).glob("[!.]*")
    return sorted(path for path in files if path.suffix.lower() in (".csv", ".jsonl", ".json"))
