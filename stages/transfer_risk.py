"""Minimise C over the input transports, and rank each target's sources."""

from stages.run import run
from transfer_risk.paper.replay.transfer_risk import write_transfer_risks

if __name__ == "__main__":
    run(write_transfer_risks)
