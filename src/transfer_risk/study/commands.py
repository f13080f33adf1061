"""Run Git and DVC."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError, require_installed

_SECONDS_TO_WRITE = 1


def _run(folder: Path, name: str, command: list[str]) -> str:
    environment = {key: value for key, value in os.environ.items() if key != "GIT_DIR"}
    environment |= {"DVC_NO_ANALYTICS": "1", "PYTHONUTF8": "1"}
    result = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )
    if result.returncode:
        raise InputError(f"`{name}` failed in {folder.resolve()}: {result.stderr.strip()}")
    return result.stdout


def git(folder: Path, *arguments: str) -> str:
    return _run(folder, " ".join(["git", *arguments]), ["git", *arguments])


def clear_broken_lock(folder: Path) -> None:
    """DVC drops the locks of dead processes, but a kill while it writes them leaves half a file."""
    lock = folder / ".dvc" / "tmp" / "rwlock"
    with suppress(FileNotFoundError):
        if time.time() - lock.stat().st_mtime > _SECONDS_TO_WRITE:
            try:
                json.loads(lock.read_bytes())
            except ValueError:
                lock.unlink()


def dvc(folder: Path, *arguments: str) -> str:
    require_installed("A study", "dvc")
    clear_broken_lock(folder)
    return _run(folder, " ".join(["dvc", *arguments]), [sys.executable, "-m", "dvc", *arguments])


def read_json_at(folder: Path, revision: str | None, path: str) -> Any:
    """Return a file's content at a revision, or with none, in the workspace."""
    if revision is None:
        return json.loads((folder / path).read_bytes())
    return json.loads(git(folder, "show", f"{revision}:./{path}"))
