"""The entry point that all stages share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from transfer_risk.core.errors import console
from transfer_risk.pipeline.params import read_params

# POT would otherwise import torch in stages that have no use for it.
os.environ.setdefault("POT_BACKEND_DISABLE_PYTORCH", "1")


def run(stage: Callable[..., None]) -> None:
    """Call `stage` with the checked params and the command line's arguments."""
    with console():
        stage(read_params(Path("params.yaml")), *sys.argv[1:])
