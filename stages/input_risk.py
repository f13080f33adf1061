"""W1 between the resized images of each pair."""

from functools import cache

from stages.shared import layout
from stages.shared.run import run
from transfer_risk.core.params import Params
from transfer_risk.images.store import read_pixels
from transfer_risk.transport.pixels import input_risk


@cache
def between(first: str, second: str) -> float:
    risk = input_risk(read_pixels(layout.pixels(first)), read_pixels(layout.pixels(second)))
    print(f"{first}, {second}: {risk:.6f}")
    return risk


def main(params: Params) -> None:
    rows = [
        {"source": source, "target": target, "input_risk": between(*sorted((source, target)))}
        for target, sources in params.sources_by_target().items()
        for source in sources
    ]
    layout.write_results("input_risk", rows)


if __name__ == "__main__":
    run(main)
