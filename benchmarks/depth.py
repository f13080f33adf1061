"""Run Office-31 with the backbone trained too, and time ranking against training every pair.

    python -m benchmarks.depth last_block
    python -m benchmarks.depth all

A killed run resumes, but its times then cover only the part that was left.
"""

import argparse
import json
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks import RESULTS
from benchmarks.support import run_process
from transfer_risk.core.storage import read_json, write_json
from transfer_risk.paper.replay.tables import result_table
from transfer_risk.study.create import init_study

# Short schedules that two cores finish. The head converges before the backbone joins it.
SCHEDULES = {
    "last_block": {"seeds": [0, 1, 2], "source_epochs": 3, "transfer_epochs": 10, "batch": 32},
    "all": {"seeds": [0], "source_epochs": 1, "transfer_epochs": 4, "batch": 16},
}
PHASES = {
    "preparation": "features",
    "source_models": "source_model",
    "ranking": "transfer_risk",
    "training_every_pair": "transfer",
}


def processor_seconds(study: Path, stage: str) -> float:
    """Processor time, which other work on the machine disturbs less than elapsed time."""
    return round(run_process(["dvc", "repro", stage], study).processor_seconds, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("depth", choices=SCHEDULES)
    depth = parser.parse_args().depth
    schedule, study = SCHEDULES[depth], Path("artifacts", "depth-study")
    if not study.exists():
        init_study(study, example="office31")
    params = YAML().load(study / "params.yaml")
    params["seeds"] = schedule["seeds"]
    for section, key in (("source_model", "source_epochs"), ("transfer", "transfer_epochs")):
        params[section].update(
            depth=depth, backbone_epochs=schedule[key], batch_size=schedule["batch"]
        )
    YAML().dump(params, study / "params.yaml")
    seconds = {phase: processor_seconds(study, stage) for phase, stage in PHASES.items()}
    processor_seconds(study, "report")
    summary = read_json(study / "metrics" / "summary.json")
    result = {"schedule": schedule, "processor_seconds": seconds, "summary": summary}
    write_json(RESULTS / f"depth_{depth}.json", result)
    print(result_table(summary, markdown=True), json.dumps(seconds), sep="\n")


if __name__ == "__main__":
    main()
