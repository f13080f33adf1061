"""Risk against regret over simulated Gaussian regressions."""

from stages.run import run
from transfer_risk.paper.replay.regression import write_regression

if __name__ == "__main__":
    run(write_regression)
