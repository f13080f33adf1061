"""The scores that params.yaml names."""

from stages.run import run
from transfer_risk.paper.replay.own_scores import write_own_scores

if __name__ == "__main__":
    run(write_own_scores)
