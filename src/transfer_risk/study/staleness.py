"""Whether dvc.lock still describes the code, the params and the results in Git."""

import json
from contextlib import chdir
from pathlib import Path

from transfer_risk.core.storage import read_json
from transfer_risk.pipeline.code import CODE_STAMPS, code_stamps
from transfer_risk.pipeline.params import read_params
from transfer_risk.study.commands import dvc
from transfer_risk.study.definition import STAMPS
from transfer_risk.study.stamps import data_stamps, library_stamp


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
