import json
import os
import shutil

import pytest
import yaml

import transfer_risk as tr
from tests.support import ROOT, contents, read_summary, repro, run, set_params


def test_init_needs_no_git_identity_and_replaces_nothing(cli, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_AUTHOR", "GIT_COMMITTER"))]:
        monkeypatch.delenv(name)
    (tmp_path / "notes.txt").write_text("mine")
    cli("init", tmp_path, "--example", "digits")
    assert run(tmp_path, "git", "status", "--porcelain") == "?? notes.txt\n"
    assert run(tmp_path, "dvc", "config", "core.analytics") == "false\n"
    assert "already holds" in cli("init", tmp_path, "--example", "digits", status=2).err


def test_a_bad_domain_leaves_no_folder(cli, digits, tmp_path):
    for domain, message in (("b=absent", "no folder"), (f"b;c={digits / 'few'}", "only letters")):
        flags = ["--domain", f"a={digits / 'printed'}", "--domain", domain]
        assert message in cli("init", tmp_path / "study", *flags, status=2).err
        assert not (tmp_path / "study").exists()


def test_init_with_the_flags_of_train_names_the_one_that_it_needs(cli, digits, tmp_path):
    refusal = cli("init", tmp_path / "study", "--target", digits / "few", status=2).err
    assert "--domain NAME=PATH" in refusal and not (tmp_path / "study").exists()


def test_domains_come_and_go_without_redoing_the_others(study, digits):
    before = contents(digits)
    set_params(study, domains={"signs": str(digits / "signs")}, targets=["pen"])
    ran = repro(study)
    assert {stage for stage in ran if stage.startswith("features")} == {"features@signs"}
    assert set(read_summary(study)["pairs"]) == {"type", "signs"}
    set_params(study, domains={"type": ...})
    assert not any("@" in stage for stage in repro(study))
    summary = read_summary(study)
    assert set(summary["pairs"]) == {"signs"} and summary["correlation"]["pearson"] is None
    assert contents(digits) == before


def test_an_image_behind_a_manifest_is_followed(study, digits, tmp_path):
    images = shutil.copytree(digits / "few", tmp_path / "images")
    rows = [f"{path},{path.parent.name}" for path in images.glob("*/*")]
    (tmp_path / "m.csv").write_text("\n".join(["path,label", *rows]))
    set_params(study, domains={"listed": str(tmp_path / "m.csv")})
    repro(study, "resize@listed")
    shutil.copy(images / "0/000.png", images / "0/001.png")
    assert repro(study, "resize@listed") == {"resize@listed"}


def test_other_library_code_makes_the_results_stale(study, tmp_path):
    for name in ("src", "stages"):
        shutil.copytree(ROOT / name, tmp_path / "release" / name)
    shutil.copy(ROOT / "dvc.yaml", tmp_path / "release")
    with (tmp_path / "release/src/transfer_risk/paper/risk/labels.py").open("a") as file:
        file.write("# another release\n")
    newer = {"PYTHONPATH": str(tmp_path / "release/src")}
    assert "not the one that made" in run(study, "transfer-risk", "diff", env=newer, status=1)
    assert repro(study, "regression", env=newer) == {"regression"}


def test_upgrade_keeps_the_users_params_and_stages(study):
    assert not tr.upgrade_study(study)
    marker, pipeline = (yaml.safe_load((study / n).read_text()) for n in ("study.json", "dvc.yaml"))
    del pipeline["stages"]["scores"]
    pipeline["stages"]["mine"] = {"cmd": "echo hello"}
    (study / "study.json").write_text(json.dumps(marker | {"pipeline": "older"}))
    (study / "dvc.yaml").write_text(yaml.safe_dump(pipeline))
    set_params(study, output_risk={"epochs": 4, "p": ...})
    assert "transfer-risk upgrade" in run(study, "dvc", "repro", "stamp", status=255)
    assert tr.upgrade_study(study)
    assert {"mine", "scores"} <= set(yaml.safe_load((study / "dvc.yaml").read_text())["stages"])
    params = yaml.safe_load((study / "params.yaml").read_text())
    assert (params["output_risk"]["epochs"], params["output_risk"]["p"]) == (4, 1)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflows_pass_actionlint_with_least_privilege(finished_study):
    paths = [path for top in (ROOT, finished_study) for path in top.glob(".github/workflows/*")]
    assert len(paths) == 2 and run(ROOT, "actionlint", *paths) == ""
    for path in paths:
        assert yaml.safe_load(path.read_text())["permissions"] == {"contents": "read"}
        assert "secrets" not in path.read_text()
