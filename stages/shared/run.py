"""The entry point that all stages share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree

from transfer_risk.errors import console
from transfer_risk.study.params import read_params


def run(stage: Callable[..., None]) -> None:
    """Call `stage` with the checked params and the command line's arguments."""
    with console():
        stage(read_params(Path("params.yaml")), *sys.argv[1:])


@contextmanager
def checkpoints(name: str) -> Iterator[Path]:
    """Yield a folder that outlives a killed stage, since DVC deletes outputs before a run."""
    folder = Path(".checkpoints", name)
    yield folder
    rmtree(folder, ignore_errors=True)
