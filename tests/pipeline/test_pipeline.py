"""The repository's own pipeline, under a real dvc process."""

import json
import os
import re
import signal
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
from scipy.stats import pearsonr

import transfer_risk as tr
from tests.support import (
    child_running,
    contents,
    read_rows,
    read_summary,
    repro,
    run,
    set_params,
    wait_for,
)
from transfer_risk.data.examples import split_examples
from transfer_risk.paper.replay.inputs import load_labels
from transfer_risk.paper.replay.summary import MEASURES, pair_rows
from transfer_risk.pipeline.params import read_params


def test_a_second_run_does_nothing(either):
    assert repro(either) == set()
    assert run(either, "git", "status", "--porcelain") == ""


def test_the_summary_has_its_keys_and_agrees_with_the_library(finished_checkout, digits, settings):
    summary = read_summary(finished_checkout)
    assert "[" not in json.dumps(summary)
    pairs = pair_rows(summary)
    expected = tr.distance(digits / "handwritten", digits / "printed", settings=settings).input_risk
    for pair in pairs:
        assert all(0 <= pair[key] <= 1 for key in MEASURES)
        assert pair["input_risk"] == pytest.approx(expected)
        assert pair["transfer_risk"] == pytest.approx(pair["output_risk"] + expected / 10, abs=2e-6)
    r = pearsonr(*([pair[key] for pair in pairs] for key in ("transfer_risk", "accuracy")))
    assert summary["correlation"]["pearson"] == pytest.approx(r.statistic)


def test_a_study_gives_the_same_results(finished_checkout, finished_study, digits):
    """The advice quotes a domain's path, which the checkout's params give in full."""
    ours = contents(finished_checkout / "metrics")
    ours = {name: text.replace(bytes(digits), b"../digits") for name, text in ours.items()}
    assert ours == contents(finished_study / "metrics")


def test_predict_takes_the_pipelines_models(finished_checkout, digits):
    model = finished_checkout / "artifacts/models/pen/type/seed0.safetensors"
    found = tr.predict(model, digits / "printed")
    assert sum(path[0] == label for path, label in zip(found.paths, found.labels, strict=True)) > 48


def test_a_training_param_reruns_only_training(checkout):
    set_params(checkout, transfer={"learning_rate": 0.002})
    assert repro(checkout) == {"scores", "transfer", "report"}


def test_the_ranking_needs_no_transfer(checkout):
    set_params(checkout, output_risk={"divergence": "kl"}, input_risk={"p": 2.0})
    assert repro(checkout, "transfer_risk") == {"input_risk", "output_risk", "transfer_risk"}
    ranking = json.loads((checkout / "metrics/ranking.json").read_text())
    assert ranking["pen"]["type"] != read_summary(checkout)["pairs"]["type"]["pen"]["transfer_risk"]


def test_a_forced_run_that_is_killed_resumes_to_identical_results(checkout, tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path / "cache"))
    results = ["metrics", "plots", "artifacts/features", "artifacts/models", "artifacts/plan"]
    before = [contents(checkout / name) for name in results]
    command = ["dvc", "repro", "--force"]
    with subprocess.Popen(command, cwd=checkout, start_new_session=True) as process:
        # DVC itself may not survive a kill while it rewrites its lock, which is between stages.
        wait_for(lambda: child_running("-m stages.features pen"))
        os.killpg(process.pid, signal.SIGKILL)
    assert not (checkout / "artifacts/features/pen/features.safetensors").exists()
    assert {"features@pen", "transfer"} <= repro(checkout, "--force")
    assert [contents(checkout / name) for name in results] == before


def test_a_mistyped_param_stops_without_a_traceback(checkout):
    set_params(checkout, transfer={"max_epoch": 3})
    output = run(checkout, "dvc", "repro", status=255)
    assert "Did you mean 'max_epochs'" in output and "Traceback" not in output


def test_dvc_draws_the_plots(either):
    run(either, "dvc", "plots", "show")
    page = (either / "dvc_plots/index.html").read_text()
    plots = [json.loads(spec) for spec in re.findall(r"var spec = (.*);", page)]
    files = ["pairs", "pairs", "descent", "training", "regression"]
    for plot, name in zip(plots, files, strict=True):
        rows = read_rows(either / f"plots/{name}.csv")
        assert [{key: one[key] for key in rows[0]} for one in plot["data"]["values"]] == rows


def test_tuned_backbones_and_transports_run_end_to_end(checkout, digits, settings):
    deep = {"depth": "last_block", "backbone_epochs": 1}
    set_params(checkout, source_model=deep, transfer=deep | {"depth": "all"}, seeds=[0])
    set_params(checkout, input_transports=["identity", "flip"], targets=["pen"])
    assert not {"resize@pen", "features@pen"} & repro(checkout)
    model = tr.load_model(checkout / "artifacts/models/type/pen/seed0.safetensors")
    [pair] = pair_rows(read_summary(checkout))
    assert model.backbone.tensors and model.input_transport.name == pair["input_transport"]
    files = sorted(digits.glob("handwritten/*/*"))
    with chdir(checkout):
        params = read_params(Path("params.yaml"))
        test = [
            files[row] for row in split_examples(load_labels(params, "pen"), params.split, 0).test
        ]
    measured = tr.evaluate(model, (test, [file.parent.name for file in test]), settings=settings)
    assert pair["accuracy"] == pytest.approx(measured.accuracy, abs=1e-6)
    assert measured.accuracy > 0.4 and measured.trained_on == 0


@pytest.mark.parametrize("kind", ["table", "texts"])
def test_the_papers_own_stages_refuse_data_that_is_no_images(kind, checkout):
    (checkout / "texts/good").mkdir(parents=True)
    for name in "ab":
        (checkout / f"texts/good/{name}.txt").write_text(name)
    (checkout / "table").write_text("age,label\n3,ill\n4,well\n")
    set_params(checkout, domains={"pen": kind})
    output = run(checkout, "python", "-m", "stages.resize", "pen", status=2)
    assert "pen holds no images" in output and "transfer-risk init" in output
