"""Train the model of one source."""

from stages.run import run
from transfer_risk.paper.replay.source_model import write_source_model

if __name__ == "__main__":
    run(write_source_model)
