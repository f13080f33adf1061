"""The entry point that all stages share."""

import sys
from collections.abc import Callable
from pathlib import Path

from transfer_risk.core.errors import console
from transfer_risk.pipeline.params import read_params


def run(stage: Callable[..., None]) -> None:
    """Call `stage` with the checked params and the command line's arguments."""
    with console():
        stage(read_params(Path("params.yaml")), *sys.argv[1:])
