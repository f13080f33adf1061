"""The distance between the resized images of each pair, under each input transport."""

from stages.run import run
from transfer_risk.paper.replay.input_risk import write_input_risks

if __name__ == "__main__":
    run(write_input_risks)
