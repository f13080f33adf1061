"""In a study of text, tables or features: encode every domain for the paper's experiment."""

from stages.run import run
from transfer_risk.paper.replay.encode import write_all_features

if __name__ == "__main__":
    run(write_all_features)
