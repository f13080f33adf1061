import argparse

from benchmarks.speed import features, gpu, input_risk, int8, pipeline, ranking
from benchmarks.support import publish, require_office31
from transfer_risk.errors import console

# The pipeline comes first: a child process starts with its parent's peak memory as its own.
PARTS = {"pipeline": pipeline, "features": features, "input_risk": input_risk, "ranking": ranking}
ON_REQUEST = {"int8": int8, "gpu": gpu}

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
parser.add_argument("part", nargs="?", choices=PARTS | ON_REQUEST)
chosen = parser.parse_args().part
require_office31()
with console():
    for name in [chosen] if chosen else PARTS:
        publish(f"speed_{name}", (PARTS | ON_REQUEST)[name].measure())
