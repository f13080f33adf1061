import argparse
import importlib

from benchmarks.support import publish, require_office31
from transfer_risk.core.errors import console

ON_THEIR_OWN_DATA = ("commands", "tables", "tuning")
PARTS = (
    *ON_THEIR_OWN_DATA,
    "arrays",
    "labelling",
    "pipeline",
    "features",
    "transformer",
    "input_risk",
    "predicting",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
parser.add_argument("part", nargs="?", choices=(*PARTS, "gpu"))
chosen = parser.parse_args().part
if chosen not in ON_THEIR_OWN_DATA:
    require_office31()
with console():
    for name in [chosen] if chosen else PARTS:
        publish(f"speed_{name}", importlib.import_module(f"benchmarks.speed.{name}").measure())
