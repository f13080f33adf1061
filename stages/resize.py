"""Resize one domain's images."""

from stages.run import run
from transfer_risk.paper.replay.resize import write_pixels

if __name__ == "__main__":
    run(write_pixels)
