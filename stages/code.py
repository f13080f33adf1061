"""Record the code that each stage imports, so that an edit reruns those stages and no others."""

from stages.run import run
from transfer_risk.pipeline.code import write_code_stamps

if __name__ == "__main__":
    run(write_code_stamps)
