"""The early-stopped descent, for each pair, input transport and seed."""

from stages.run import run
from transfer_risk.paper.replay.output_risk import write_output_risks

if __name__ == "__main__":
    run(write_output_risks)
