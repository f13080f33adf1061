import argparse

from benchmarks.scale import classes, domains, images, rows
from benchmarks.support import publish, require_office31

PARTS = {"images": images, "classes": classes, "domains": domains, "rows": rows}

parser = argparse.ArgumentParser(prog="python -m benchmarks.scale")
parser.add_argument("part", choices=PARTS)
part = parser.parse_args().part
if part in ("images", "domains"):
    require_office31()
publish(f"scale_{part}", PARTS[part].measure())
