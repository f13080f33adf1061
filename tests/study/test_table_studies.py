"""Studies of tables, under a real dvc process."""

import json
import shlex

import numpy as np
import pytest

from tests.support import commit, patients, read_summary, repro, run, saved, set_params
from transfer_risk.pipeline.params import read_yaml

pytestmark = pytest.mark.slow


def test_a_table_family_replays_the_paper_and_diffs(tmp_path):
    for seed, name in enumerate(["leeds", "york", "noise"]):
        frame = patients(160, seed)
        labels = patients(160, 9)["label"] if name == "noise" else frame["label"]
        saved(tmp_path / f"{name}.csv", frame.assign(label=labels))
    flags = [f"--domain={name}={name}.csv" for name in ("leeds", "york", "noise")]
    run(tmp_path, "transfer-risk", "init", "study", *flags, "--replay")
    study = tmp_path / "study"
    set_params(study, run_plan=False, targets=["leeds", "york"], regression={"tasks": 20})
    repro(study)
    commit(study)
    targets = read_summary(study)["targets"]
    assert [targets[name]["best_source"] for name in ("leeds", "york")] == ["york", "leeds"]
    assert json.loads((study / "metrics/headline.json").read_text())["points_lost"] < 3
    set_params(study, transfer_risk={"input_weight": 0.2})
    assert repro(study) >= {"transfer_risk", "report"} and "points_lost" in run(
        study, "make", "diff"
    )


def test_a_studys_commands_run_with_its_own_columns_and_local_paths(tmp_path):
    frame = patients(240).rename(columns={"label": "verdict"})
    frame["site"] = np.resize(["leeds", "york", "hull"], 240)
    frame["verdict"] = np.where(frame["age"] > 50, "ill", "well")
    frame.loc[frame["age"][:150:3].idxmax(), "verdict"] = "wel"
    frame.loc[150::3, "verdict"] = None
    saved(tmp_path / "all.csv", frame)
    flags = ["--label-column=verdict", "--domain-column=site", "--target-domain=leeds"]
    run(tmp_path, "transfer-risk", "init", "study", "--domain=leeds=all.csv", *flags)
    study, moved = tmp_path / "study", (tmp_path / "all.csv").rename(tmp_path / "moved.csv")
    (study / "paths.local.yaml").write_text(json.dumps({"../all.csv": str(moved)}))
    repro(study)
    assert not {"resize", "transfer", "output_risk"} & set(read_yaml(study / "params.yaml"))
    plan = json.loads((study / "metrics/plan.json").read_text())["leeds"]
    commands = [step[2] for step in plan["steps"] if step[2].startswith("transfer-risk")]
    assert set(plan["sources"]) == {"york", "hull"}
    assert {shlex.split(command)[1] for command in commands} >= {"predict", "check"}
    for command in commands:
        run(study, "bash", "-c", command)


def test_the_diff_fails_when_a_rare_class_is_lost(checkout, cli):
    path = checkout / "metrics/plan.json"
    plans = json.loads(path.read_text())
    for recall in (0.57, 0.04):
        plans["pen"]["recalls"] = [["0", 0.97, 950], ["1", recall, 50]]
        path.write_text(json.dumps(plans))
        commit(checkout)
    text = cli("diff", checkout, "--base", "HEAD~1", status=1).out
    assert "The recall of 1 in pen fell from 57% to 4%" in text
    set_params(checkout, review={"max_recall_drop": None})
    assert "The recall of 1" not in cli("diff", checkout, "--base", "HEAD~1", status=1).out
