"""Carry out every transfer, and train on each target alone for comparison."""

from stages.run import run
from transfer_risk.paper.replay.transfer import write_transfers

if __name__ == "__main__":
    run(write_transfers)
