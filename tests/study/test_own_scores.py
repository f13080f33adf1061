"""A researcher's own score and own stage, in a study under a real dvc process."""

import json
import shutil

import pytest
import yaml

from tests.support import commit, patients, read_summary, repro, run, saved, set_params

pytestmark = pytest.mark.slow
SCORE = '''\
import numpy as np

from helpers import sureness


def margin(pair, sign):
    """The source model's mean probability of the target's labels."""
    chances = pair.source_model.probabilities(pair.target_features)
    own = chances[np.arange(len(chances)), pair.target_labels]
    return sign * sureness(own)
'''


def write_bench(home):
    for seed, name in enumerate(["leeds", "york", "noise"]):
        frame = patients(160, seed)
        labels = patients(160, 9)["label"] if name == "noise" else frame["label"]
        saved(home / f"{name}.csv", frame.assign(label=labels))
    flags = [f"--domain={name}={name}.csv" for name in ("leeds", "york", "noise")]
    run(home, "transfer-risk", "init", "study", *flags, "--replay")
    study = home / "study"
    (study / "my_scores.py").write_text(SCORE)
    (study / "helpers.py").write_text("def sureness(own):\n    return own.mean()\n")
    set_params(study, run_plan=False, targets=["leeds", "york"], regression={"tasks": 20})
    set_params(study, scores={"mine": {"function": "my_scores:margin", "sign": 1}})
    repro(study)
    commit(study)


@pytest.fixture
def bench(once, tmp_path):
    return shutil.copytree(once("bench", write_bench), tmp_path / "home") / "study"


def rows_of(markdown):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines()]


def test_a_table_family_replays_the_paper_and_diffs(bench):
    targets = read_summary(bench)["targets"]
    assert [targets[name]["best_source"] for name in ("leeds", "york")] == ["york", "leeds"]
    assert json.loads((bench / "metrics/headline.json").read_text())["points_lost"] < 3
    set_params(bench, transfer_risk={"input_weight": 0.2})
    assert repro(bench) >= {"transfer_risk", "report"}
    assert "points_lost" in run(bench, "make", "diff")


def test_a_swept_score_is_in_the_report_in_compare_and_in_the_diff(bench, cli):
    page = (bench / "artifacts/report.html").read_text()
    assert "Your score mine cannot be told from the risk, beats chance" in page
    assert ">mine<" in page and "Seconds" in page and "Over the fixed order" in page
    output = run(bench, "dvc", "exp", "run", "--name", "reversed", "-S", "scores.mine.sign=-1")
    ran = [line.split("'")[1] for line in output.splitlines() if line.startswith("Running stage")]
    assert ran == ["stamp", "own_scores", "report"]
    assert "Your score mine loses to the risk" in (bench / "metrics/table.md").read_text()
    # Of two sources, the reversed score takes the other, so it loses what the first one gained.
    pairs = read_summary(bench)["pairs"]
    gaps = [
        pairs[source][target]["accuracy"] - pairs["noise"][target]["accuracy"]
        for source, target in (("york", "leeds"), ("leeds", "york"))
    ]
    first_screen = "\n".join(cli("diff", bench).out.splitlines()[:22])
    assert "**Passed.**" in first_screen and ["scores.mine.sign", "1", "-1"] in rows_of(
        first_screen
    )
    [lead] = [row for row in rows_of(first_screen) if row[:1] == ["mine.lead"]]
    assert float(lead[2].split()[0]) == pytest.approx(-50 * sum(gaps), abs=0.01)
    run(bench, "git", "checkout", ".")
    shown = cli("compare", bench).out
    header, _, reversed_row, *_ = shown.splitlines()
    assert "scores.mine.sign" in header and "mine.points_lost" in header and lead[2] in reversed_row
    assert "regret" not in shown and "points_lost: the points" in shown


def test_scores_taken_again_change_no_output(bench):
    stages = ["scores", "own_scores"]
    assert repro(bench, "--force", "--single-item", *stages) == set(stages)
    assert repro(bench) == set() and not run(bench, "git", "status", "--porcelain")


def test_editing_what_a_score_imports_reruns_it_alone_and_a_fault_names_its_line(bench, cli):
    (bench / "helpers.py").write_text("def sureness(own):\n    return None or own.min()\n")
    assert "dvc.lock is stale" in cli("diff", bench, status=1).out
    assert repro(bench) == {"own_scores", "report"}
    (bench / "helpers.py").write_text("def sureness(own):\n    return own[99]\n")
    output = run(bench, "dvc", "repro", status=255)
    assert "'mine' raised IndexError in " in output and "my_scores.py, line 10" in output
    assert "Traceback" not in output


def test_an_added_stages_params_and_metrics_are_compared(bench, cli):
    pipeline = yaml.safe_load((bench / "dvc.yaml").read_text())
    pipeline["stages"]["extra"] = {
        "cmd": "echo 'size: ${size}' > extra.yaml",
        "params": ["ours", {"other.yaml": ["depth"]}],
        "metrics": [{"extra.yaml": {"cache": False}}],
    }
    (bench / "dvc.yaml").write_text(yaml.safe_dump(pipeline))
    (bench / "other.yaml").write_text("depth: 1\n")
    with (bench / "params.yaml").open("a") as file:
        file.write("size: 3\nours:\n  rate: 0.5\n")
    assert repro(bench) == {"extra"}
    commit(bench)
    changes = ["-S", "size=4", "-S", "ours.rate=0.25", "-S", "other.yaml:depth=2"]
    run(bench, "dvc", "exp", "run", "--name", "larger", *changes)
    rows = rows_of(cli("diff", bench).out)
    assert ["ours.rate", "0.5", "0.25"] in rows and ["other.yaml:depth", "1", "2"] in rows
    assert ["extra.yaml:size", "3", "4", "+1"] in rows
    run(bench, "git", "checkout", ".")
    runs = {one["name"]: one for one in cli("compare", bench, "--json").json["experiments"]}
    assert runs["larger"]["params"] == {"size": 4, "ours.rate": 0.25, "other.yaml:depth": 2}
    assert [runs[name]["metrics"]["extra.yaml:size"] for name in ("workspace", "larger")] == [3, 4]
