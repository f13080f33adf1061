"""Studies of tables, under a real dvc process."""

import json
import re
import shlex
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import commit, patients, read_rows, repro, run, saved, set_params, write_rows
from transfer_risk.api.studies import _target_and_test
from transfer_risk.engine.workspace import Workspace
from transfer_risk.modalities.images.pixels import read_index
from transfer_risk.paper.replay.encode import write_all_features
from transfer_risk.paper.replay.inputs import load_split
from transfer_risk.paper.replay.resize import write_pixels
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import read_params, read_yaml

pytestmark = pytest.mark.slow


def test_the_plan_and_the_replay_test_on_the_same_rows_and_keep_a_patient_whole(tmp_path):
    for seed, name in enumerate(["leeds", "york"]):
        frame = patients(120, seed).drop(columns="seen")
        saved(
            tmp_path / f"{name}.csv",
            frame.assign(patient_id=[f"{name}{n // 3}" for n in range(120)]),
        )
    domains = {name: tmp_path / f"{name}.csv" for name in ("leeds", "york")}
    study = tr.init_study(tmp_path / "study", domains, replay=True)
    with chdir(study):
        params = read_params(Path("params.yaml"))
        write_all_features(params)
        split = load_split(params, "leeds", 0)
        _, test, _ = _target_and_test(Workspace(params.settings()), params, "leeds", True)
    assert not set(split.test // 3) & set(split.pool_rows // 3)
    assert sorted(test.column("patient_id")) == sorted(f"leeds{n // 3}" for n in split.test)


def test_the_replay_keeps_a_patients_images_on_one_side(digits, tmp_path):
    files = sorted(digits.glob("printed/*/*"))
    for name in "ab":
        rows = [
            {"path": file, "label": file.parent.name, "patient_id": f"{name}{n // 4}"}
            for n, file in enumerate(files)
        ]
        write_rows(tmp_path / f"{name}.csv", rows)
    study = tr.init_study(tmp_path / "study", {name: tmp_path / f"{name}.csv" for name in "ab"})
    with chdir(study):
        write_pixels(read_params(Path("params.yaml")), "a")
        keys = np.reshape(read_index(layout.pixels("a")).split_keys, (-1, 4))
    assert (keys == keys[:, :1]).all() and len(set(keys[:, 0])) == len(keys)


def test_every_path_that_a_study_prints_exists_and_no_label_is_passed_over(tmp_path):
    frame = patients(240).assign(site=np.resize(["leeds", "york", "hull"], 240))
    truths = frame["label"].copy()
    frame.loc[36::3, "label"] = None
    saved(tmp_path / "all.csv", frame)
    flags = ["--domain=all=all.csv", "--domain-column=site", "--target-domain=leeds"]
    run(tmp_path, "transfer-risk", "init", "study", *flags)
    study = tmp_path / "study"
    printed = run(study, "dvc", "repro") + (study / "README.md").read_text().replace(
        "TARGET", "all"
    )
    printed += (study / "metrics/plan.json").read_text() + (
        study / "artifacts/report.html"
    ).read_text()
    paths = set(re.findall(r"(?:artifacts|labels|metrics)/[\w./]*[\w/]", printed))
    assert {"artifacts/label_next/all.html", "labels/all/"} <= paths
    assert [path for path in paths if not (study / path).exists()] == []
    rows = read_rows(study / "artifacts/label_next/all.csv")
    answers = [row | {"label": truths[int(row["row"])]} for row in rows]
    write_rows(study / "labels/all/june/first.tsv", answers[:5])
    write_rows(study / "labels/leeds/second.csv", answers[5:8])
    repro(study)
    assert json.loads((study / "metrics/plan.json").read_text())["all"]["labels"] == 12 + 8
    for name in ("labels/leds/third.csv", "labels/third.csv"):
        path = write_rows(study / name, answers[8:])
        refusal = run(study, "python", "-m", "stages.stamp", status=2)
        assert f"{name} is in no target's folder" in refusal and "labels/all/" in refusal
        path.unlink()
    with (study / "params.yaml").open("a") as file:
        file.write("scores: {mine: 'math:sqrt'}\n")
    assert "init --replay" in run(study, "python", "-m", "stages.stamp", status=2)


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
