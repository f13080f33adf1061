"""What can be said before the transfer: the rival scores, the expected accuracy and the verdict."""

from stages.run import run
from transfer_risk.paper.replay.scores import write_scores

if __name__ == "__main__":
    run(write_scores)
