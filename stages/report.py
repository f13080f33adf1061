"""Write the metrics, the plots and the page."""

from stages.run import run
from transfer_risk.paper.replay.report import write_report

if __name__ == "__main__":
    run(write_report)
