"""Compute the targets' features under each input transport and each tuned source backbone."""

from stages.run import run
from transfer_risk.paper.replay.views import write_views

if __name__ == "__main__":
    run(write_views)
