"""Fingerprints of the inputs that DVC cannot follow, and whether dvc.lock still matches them."""

import json
import logging
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import (
    digest_if_present,
    fingerprint,
    read_json,
    text_digest,
    write_json,
)
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.reading import read_dataset
from transfer_risk.pipeline.code import CODE_STAMPS, code_stamps
from transfer_risk.pipeline.layout import find_data, is_built_in, locate
from transfer_risk.pipeline.own_code import code_digest, require_code
from transfer_risk.pipeline.params import Params, read_params
from transfer_risk.study import library_files, pipeline_folder
from transfer_risk.study.commands import dvc
from transfer_risk.study.definition import (
    IMAGE_SECTIONS,
    PAPER_SECTIONS,
    STAMPS,
    is_current,
    replays_paper,
)
from transfer_risk.study.labels import added_labels, prepare_label_folders

log = logging.getLogger(__name__)


def library_stamp() -> dict[str, str]:
    """The code counts as well as the version, which an install from Git may not change."""
    files = [*library_files(), *sorted((pipeline_folder() / "stages").rglob("*.py"))]
    return {
        "version": version("transfer-risk"),
        "code": fingerprint(list(map(digest_if_present, files))),
    }


def content_digest(domain: Dataset) -> str:
    """Return a digest of the examples and their labels, whatever their names and order."""
    pairs = zip(domain.modality.fingerprints(domain), domain.label_texts, strict=True)
    return fingerprint(sorted((item, label or "") for item, label in pairs))


def _data(params: Params, location: str) -> Any:
    """Return None for data that this machine lacks."""
    if is_built_in(location):
        return {"built_in": location}
    if (path := find_data(location)) is None:
        return None
    domain = read_dataset(location, path, params.columns)
    return {"content": content_digest(domain), "names": fingerprint(domain.names)}


def _own_code(params: Params) -> dict[str, str | None] | None:
    """Return None if this machine lacks a score's module."""
    found = {name: code_digest(Path(), one.function) for name, one in params.scores.items()}
    return None if None in found.values() else found


def data_stamps(params: Params) -> dict[Path, Any]:
    stamps = {
        STAMPS / "domains" / f"{name}.json": _data(params, location)
        for name, location in params.domains.items()
    }
    more = {
        key: {name: _data(params, at) for name, at in getattr(params, key).items()}
        for key in ("tests", "unlabelled")
    }
    absent = any(None in part.values() for part in more.values())
    files = [
        Path(name.split("@")[0]).expanduser()
        for name in (params.features.weights, *params.plan.encoders)
    ]
    labels = {
        target: list(map(text_digest, added_labels(params, target)))
        for target in params.plan_targets()
    }
    plan: dict[str, Any] = more | {"labels": labels, "weights": list(map(digest_if_present, files))}
    if replays_paper(Path()):
        stamps[STAMPS / "scores.json"] = _own_code(params)
    else:
        plan["settings"] = params.model_dump(include={*IMAGE_SECTIONS, *PAPER_SECTIONS})
    return stamps | {
        STAMPS / "weights.json": {"file": digest_if_present(files[0])},
        STAMPS / "plan.json": None if absent else plan,
    }


def write_stamps(params: Params) -> None:
    if not is_current(Path()):
        raise InputError(
            "This study's stages come from another release. Run `transfer-risk upgrade` in it."
        )
    if params.scores and not replays_paper(Path()):
        raise InputError(
            "params.yaml has scores, which only the paper's experiment compares. Start a study "
            "with `transfer-risk init --replay`, or give them to `rank --score`."
        )
    for score in params.scores.values():
        require_code(score.function)
    prepare_label_folders(params)
    write_json(STAMPS / "library.json", library_stamp())
    for path, stamp in (stamps := data_stamps(params)).items():
        if stamp is not None:
            write_json(path, stamp)
        elif path.exists():  # a reviewer's clone can still pull the results
            log.warning("The data behind %s is not here, so it is taken as unchanged.", path)
        else:
            for location in (
                *params.domains.values(),
                *params.tests.values(),
                *params.unlabelled.values(),
            ):
                if not is_built_in(location):
                    locate(location)
    for path in set((STAMPS / "domains").glob("*.json")) - set(stamps):
        path.unlink()


def stale_reasons(folder: Path) -> list[str]:
    """Return what differs from the lock. Artifacts vary by machine, so they do not count."""
    if not (folder / "dvc.lock").is_file():
        return ["there is no dvc.lock"]
    reasons = []
    for stage, changes in json.loads(dvc(folder, "status", "--json")).items():
        for change in changes:
            if change == "changed command":
                reasons.append(f"the command of {stage} changed")
            for entries in change.values() if isinstance(change, dict) else ():
                for path, state in entries.items():
                    # A reviewer may not have a study's images.
                    absent = state == "deleted" and stage.startswith("resize@")
                    if isinstance(state, dict):
                        reasons += [f"{path}: {key} is {what}" for key, what in state.items()]
                    elif not (
                        Path(path).parts[0] == "artifacts" or absent or state == "not in cache"
                    ):
                        reasons.append(f"{path} is {state}")
    if (folder / CODE_STAMPS).is_dir():
        reasons += [
            f"the code of {path.name} changed"
            for path, now in code_stamps(folder, read_params(folder / "params.yaml")).items()
            if not ((folder / path).is_file() and (folder / path).read_text("utf-8") == now)
        ]
    stamp = folder / STAMPS / "library.json"
    if stamp.is_file() and read_json(stamp) != library_stamp():
        reasons.append("the installed transfer-risk is not the one that made the results")
    elif stamp.is_file():
        with chdir(folder):
            reasons += [
                f"the data behind {path.as_posix()} changed"
                for path, now in data_stamps(read_params(Path("params.yaml"))).items()
                if now is not None and not (path.is_file() and read_json(path) == now)
            ]
    return sorted(set(reasons))
