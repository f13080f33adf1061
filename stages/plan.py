"""Build, forecast and measure each target's best plan, and say what to label next."""

from stages.run import run
from transfer_risk.core.storage import write_json
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params


def main(params: Params) -> None:
    if params.run_plan:
        from transfer_risk.api.studies import run_plans  # slow to load

        return run_plans(params)
    layout.write_placeholder(layout.LABEL_NEXT, "run_plan is false in params.yaml.")
    write_json(layout.PLANS / "answers.json", layout.RESULTS.stamp({"rows": []}))
    return write_json(layout.PLAN_METRICS, {})


if __name__ == "__main__":
    run(main)
