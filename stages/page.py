"""Write the table and the page of a study that does not replay the paper."""

from stages.run import run
from transfer_risk.pipeline.answers import write_page

if __name__ == "__main__":
    run(write_page)
