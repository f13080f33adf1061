"""In a study only: record what DVC cannot see, so that a change to it reruns the right stages."""

from stages.run import run
from transfer_risk.study.stamps import write_stamps

if __name__ == "__main__":
    run(write_stamps)
