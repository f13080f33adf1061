"""Run Git and DVC."""

import os
import subprocess
import sys
from pathlib import Path

from transfer_risk.core.errors import InputError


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


def dvc(folder: Path, *arguments: str) -> str:
    return _run(folder, " ".join(["dvc", *arguments]), [sys.executable, "-m", "dvc", *arguments])
