"""Every next step that is printed can be run as it stands."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import transfer_risk
from tests.support import commit, read_rows, repro, run, shifted, write_rows
from transfer_risk.reporting import advice
from transfer_risk.reporting.text import whole_shares


@pytest.fixture
def task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    features, labels = shifted(60, 100, noise=1.5)
    noise = features, np.random.default_rng(0).permutation(labels)
    target = shifted(6, 0, noise=1.5)
    target[1][::8] = 7 - target[1][::8]
    for name, (x, y) in {"my labels": target, "good": (features, labels), "noise": noise}.items():
        np.savez(f"{name}.npz", features=x, label=y)
    np.save("pool.npy", shifted(20, 1, noise=1.5)[0])
    return ["--target", "my labels.npz", "--unlabelled", "pool.npy", "--shares", "equal"]


@pytest.mark.parametrize("source", ["good", "noise"])
def test_the_commands_of_rank_work_and_train_what_was_advised(task, source, cli):
    found = cli("rank", *task, "--source", f"s={source}.npz", "--json").json
    assert (found["plan"]["verdict"] == "no_gain") == (source == "noise")
    commands = {shlex.split(s["command"])[1]: shlex.split(s["command"])[1:] for s in found["steps"]}
    trained = cli(*commands["train"], "--json").json
    assert trained["source"] == ("s" if source == "good" else None)
    assert trained["expected_accuracy"] == pytest.approx(
        found["plan"]["expected_accuracy"], abs=0.02
    )
    if source == "good":
        assert cli(*commands["check"], "--json").json["suspects"]
    command = [sys.executable, "-m", "transfer_risk", *commands["label"], "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        first = process.stdout.readline()
        process.kill()
    assert first.startswith("Label at http://127.0.0.1:")


def test_the_other_directions_work_too(task, cli, digits, small):
    names = {"target": "my labels.npz", "sources": ["good.npz"], "unlabelled": "pool.npy"}
    images = {"target": digits / "few", "sources": [], "unlabelled": digits / "rest"}
    for action, (_, code) in advice.IN_PYTHON.items():
        if action == "thorough":  # which is for images
            names, code = images, code.replace("effort", "encoders=['gradients'], effort")
        assert eval(code, names | {"transfer_risk": transfer_risk}) is not None
    flags = ["--target", str(digits / "few"), *map(str, small), "--params", "few.yaml"]
    Path("few.yaml").write_text("plan: {tuning_images: 32}")
    flags += ["--source", str(digits / "handwritten")]
    _, command = advice.on_command_line(flags)["thorough"]
    assert "Train the model" in cli(*shlex.split(command)[1:]).out


def test_with_no_labels_a_goal_asks_for_a_few_first(task, cli):
    printed = cli("rank", *task[2:], "--source", "good.npz", "--goal", 0.99).out
    assert "three examples of each class first" in printed and "takes about" not in printed


@pytest.mark.parametrize("weights", [{"a": 0.4, "b": 0.3}, {"a": 0.74, "b": 0.3}])
def test_shown_weights_add_up(weights):
    assert sum(share for _, share in whole_shares(weights)) == pytest.approx(1)


@pytest.mark.slow
def test_a_table_study_runs_its_steps_work_and_its_diff_refuses_a_leak(tmp_path, cli):
    study = transfer_risk.init_study(tmp_path / "study", example="shops")
    assert (study / "README.md").is_file() and (study / "labels/park").is_dir()
    repro(study)
    commit(study)

    def metrics():
        return json.loads((study / "metrics/plan.json").read_text())["park"]

    before = metrics()
    assert before["error"] < before["target_only_error"] and before["test_examples"] == 200
    use, label = before["steps"]
    assert "row,label,low,high" in run(study, *shlex.split(use[2]))
    assert "artifacts/label_next/park.html" in label[0]
    rows = read_rows(study / "artifacts/label_next/park.csv")[:12]
    write_rows(
        study / "labels/park/1.csv", [row | {"label": row["suggested_label"]} for row in rows]
    )
    run(study, *shlex.split(label[2]))
    assert metrics()["labels"] == 32 and metrics()["test_digest"] == before["test_digest"]
    # Git changes the line ends of that file, and a kill can leave half of DVC's lock.
    file = study / "labels/park/1.csv"
    file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n"))
    (study / ".dvc/tmp/rwlock").write_text('{"write": {')
    os.utime(study / ".dvc/tmp/rwlock", (0, 0))
    assert "plan" not in re.findall(r"Running stage '(.+)'", run(study, "make", "run"))
    write_rows(
        study / "labels/park/2.csv", read_rows(study / "artifacts/dataset/park-test.csv")[:17]
    )
    repro(study)
    printed = cli("diff", study, status=1).out
    assert "trained on 17 of its test examples" in printed and "Beyond noise" in printed
