"""Build, forecast and measure each target's best plan, and say what to label next."""

from stages.run import run
from transfer_risk.api.studies import run_plans

if __name__ == "__main__":
    run(run_plans)
