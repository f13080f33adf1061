"""Run the pretrained backbone over one domain."""

from stages.run import run
from transfer_risk.paper.replay.features import write_features

if __name__ == "__main__":
    run(write_features)
