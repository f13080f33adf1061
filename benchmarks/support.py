"""What the benchmarks share: timers, the Office-31 artifacts and the results folder."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import RESULTS
from transfer_risk.core.storage import write_json
from transfer_risk.pipeline import layout

COMMAND = [sys.executable, "-m", "transfer_risk"]
DOCS = Path(__file__).resolve().parents[1] / "docs"


def fastest(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """Return the least time of a few runs, which other load disturbs least, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


@dataclass(frozen=True)
class Usage:
    seconds: float
    processor_seconds: float
    peak_gb: float


def run_process(
    command: Sequence[str], folder: Path = Path(), worst_status: int = 0, **variables: str
) -> Usage:
    """Time a process. The peak is that of its largest descendant, itself included."""
    start = time.perf_counter()
    # Waiting threads would otherwise spin, and count as work.
    environment = os.environ | {"OMP_WAIT_POLICY": "PASSIVE"} | variables
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=sys.stderr)
    _, status, used = os.wait4(process.pid, 0)
    if not 0 <= os.waitstatus_to_exitcode(status) <= worst_status:
        raise SystemExit(f"error: {' '.join(command)} failed.")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Usage(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak)


def on_one_thread(command: Sequence[str], folder: Path, worst_status: int = 0) -> Usage:
    """The process has the folder's own cache."""
    limits = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
    cache = str(folder.absolute() / "cache")
    return run_process(command, folder, worst_status, TRANSFER_RISK_CACHE=cache, **limits)


def require_office31() -> None:
    if not layout.features("webcam").is_file():
        raise SystemExit("error: this benchmark reads the artifacts of `make paper`. Run that.")


def publish(name: str, figures: dict[str, Any]) -> None:
    rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in figures.items()}
    write_json(RESULTS / f"{name}.json", rounded)
    print(f"\n{name}", *(f"  {key}: {value}" for key, value in rounded.items()), sep="\n")
