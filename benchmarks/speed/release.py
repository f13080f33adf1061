"""Run the same command in the latest release and in this code, each with a cache of its own."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.support import run_process

RELEASE = "95805a6"
SIDES = ("release", "ours")
COMMAND = [sys.executable, "-m", "transfer_risk"]


@contextmanager
def running(side: str) -> Iterator[Path]:
    """Yield an empty folder. Until the block ends, new processes run that side's code."""
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ):
        os.environ["TRANSFER_RISK_CACHE"] = f"{name}/cache"
        if side == "release":
            archive = subprocess.check_output(["git", "archive", "--prefix=code/", RELEASE])
            subprocess.run(["tar", "x"], cwd=name, input=archive, check=True)
            os.environ["PYTHONPATH"] = f"{name}/code/src"
        yield Path(name)


def script_seconds(code: str) -> float:
    """Return the time that a script prints, which leaves out its imports and its data."""
    return float(subprocess.check_output([sys.executable, "-c", code]).split()[-1])


def command_seconds(arguments: list[str]) -> float:
    return run_process([*COMMAND, *arguments]).seconds


def with_ratios(seconds: dict[str, dict[str, float]]) -> dict[str, float]:
    """Flatten each side's times, and add how many times quicker ours is."""
    figures = {}
    for work, before in seconds["release"].items():
        figures |= {f"{work}.{side}_seconds": seconds[side][work] for side in SIDES}
        figures[f"{work}.times_quicker"] = before / seconds["ours"][work]
    return figures
