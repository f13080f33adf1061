"""What each release offered still works, and what it stored still opens.

Each release is taken from Git, and writes the files itself.
"""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import ROOT, commit, read_summary, repro, run, set_params
from transfer_risk.encoders import extraction
from transfer_risk.modalities.images.pixels import read_pixels
from transfer_risk.pipeline.params import read_yaml

pytestmark = pytest.mark.slow
FIRST, SECOND = RELEASES = ("924b9c1", "1e12831")
SURFACE = """
import dataclasses, inspect, json, transfer_risk as tr
from transfer_risk.cli.parser import build_parser
found = {}
for name in tr.__all__:
    value = getattr(tr, name)
    if inspect.isfunction(value) or dataclasses.is_dataclass(value):
        found[name] = [[p.name, p.kind.name] for p in inspect.signature(value).parameters.values()]
    found[name + " members"] = [m for m in vars(value) if m[0] != "_" and "model_" not in m]
for name, parser in build_parser()._subparsers._group_actions[0].choices.items():
    found["command " + name] = [flag for one in parser._actions for flag in one.option_strings]
print(json.dumps(found))
"""


@pytest.fixture(params=RELEASES)
def old(request, once):
    """The environment in which a process runs the release."""
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this clone lacks the released commit")
    folder = once(
        request.param,
        lambda home: subprocess.run(["tar", "x"], cwd=home, input=archive.stdout, check=True),
    )
    return {"PYTHONPATH": str(folder / "src"), "TRANSFER_RISK_CACHE": str(folder / "cache")}


def command(folder, *arguments, env=None):
    output = run(folder, sys.executable, "-m", "transfer_risk", *arguments, "--json", env=env)
    return json.loads(output[re.search(r"^\{", output, re.MULTILINE).start() :])


def keys(value, prefix=""):
    if isinstance(value, list):
        return {key for item in value for key in keys(item, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {
        found for key, item in items for found in {prefix + key} | keys(item, f"{prefix}{key}.")
    }


def test_names_arguments_and_flags_are_still_there(old, tmp_path):
    before, now = (
        json.loads(run(tmp_path, sys.executable, "-c", SURFACE, env=e)) for e in (old, {})
    )
    for name, entries in before.items():
        assert [entry for entry in entries if entry not in now[name]] == [], name
        placed = [entry for entry in entries if entry[-1] == "POSITIONAL_OR_KEYWORD"]
        assert now[name][: len(placed)] == placed, name


def test_its_json_models_and_cache_still_work(old, digits, small, settings, tmp_path, monkeypatch):
    task = ["--target", digits / "few", "--source", digits / "handwritten", *small]
    for name, more in (("rank", ["--source", digits / "signs"]), ("train", ["-o", "model"])):
        now, before = (command(tmp_path, name, *task, *more, env=env) for env in ({}, old))
        assert keys(before) <= keys(now)
    predict = ["predict", "model", digits / "rest", "--precision", "fp32"]
    before, now = (command(tmp_path, *predict, env=env) for env in (old, {}))
    for was, row in zip(before["predictions"], now["predictions"], strict=True):
        assert row == pytest.approx(was, abs=1e-4)
    assert (
        tr.rank(
            digits / "rest", [f"model:{tmp_path}/model"], settings=settings
        ).plan.expected_accuracy
        > 0.5
    )
    wanted = tr.embed(digits / "signs", settings=settings)
    monkeypatch.setenv("TRANSFER_RISK_CACHE", old["TRANSFER_RISK_CACHE"])
    monkeypatch.setattr(extraction, "features_job", None)
    np.testing.assert_allclose(tr.embed(digits / "signs", settings=settings), wanted, atol=1e-4)


@pytest.mark.parametrize("old", [FIRST], indirect=True)
def test_its_study_runs_as_it_is_and_upgrades(old, digits, settings, tmp_path):
    names = {"pen": "handwritten", "type": "printed"}
    flags = [f"--domain={name}={digits / folder}" for name, folder in names.items()]
    command(tmp_path, "init", "study", *flags, "--target=pen", env=old)
    study = tmp_path / "study"
    set_params(study, seeds=[0], regression={"tasks": 20}, **settings)
    repro(study, env=old)
    commit(study)
    before, params = read_summary(study), read_yaml(study / "params.yaml")
    metrics = shutil.copytree(study / "metrics", tmp_path / "metrics")
    assert read_pixels(study / "artifacts/pixels/pen").shape == (48, 3, 32, 32)
    assert (
        len(
            tr.predict(study / "artifacts/models/type/pen/seed0.safetensors", digits / "few").labels
        )
        == 12
    )
    for stage in ("report", "transfer", "scores"):  # on the release's features, models and results
        run(study, sys.executable, "-m", f"stages.{stage}")
    assert "transfer" in repro(study)
    assert tr.upgrade_study(study) and "plan" in repro(study)
    for key in ("input_risk", "output_risk", "transfer_risk", "accuracy"):
        was, now = (one["pairs"]["type"]["pen"][key] for one in (before, read_summary(study)))
        assert now == pytest.approx(was, abs=1e-3)
    for path in metrics.glob("*.json"):
        was, now = (json.loads(file.read_text()) for file in (path, study / "metrics" / path.name))
        assert keys(was) <= keys(now), path.name
    assert keys(params) <= keys(read_yaml(study / "params.yaml"))
    assert str(digits) not in json.dumps(read_yaml(study / "params.yaml")).replace(
        f"..{digits}", ""
    )
    assert "**Passed.**" in tr.diff("main", study).markdown


@pytest.mark.parametrize("old", [SECOND], indirect=True)
def test_its_study_of_a_target_runs_as_it_is(old, digits, settings, tmp_path):
    flags = [f"--domain=mine={digits / 'few'}", f"--domain=pen={digits / 'handwritten'}"]
    command(
        tmp_path,
        "init",
        "study",
        *flags,
        "--target=mine",
        f"--test=mine={digits / 'rest'}",
        env=old,
    )
    study = tmp_path / "study"
    set_params(study, **settings)
    repro(study, env=old)
    commit(study)
    before = json.loads((study / "metrics/plan.json").read_text())["mine"]
    stored = tr.evaluate(study / before["model"], digits / "rest", settings=settings)
    assert stored.accuracy == pytest.approx(before["accuracy"], abs=1e-6)
    run(study, sys.executable, "-m", "stages.page")  # on the release's answers
    assert "plan" in repro(study)
    now = json.loads((study / "metrics/plan.json").read_text())["mine"]
    assert keys(before) <= keys(now) and now["test_digest"] == before["test_digest"]
