"""What users stored with an earlier release still opens.

The folders hold what commits 924b9c1, 1e12831, 95805a6 and 0a14a2d wrote, with each model's own
answers. They must never be written again.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import amounts, blobs, patients, repro, run, saved, set_params
from transfer_risk.pipeline.params import read_yaml

HERE = Path(__file__).parent
NEW = {"features": blobs(1, 2, noise=2)[0], "table": patients(4, 1), "numbers": amounts(4, 2)[0]}
NEW |= {"head": NEW["features"], "table_of_numbers": NEW["table"]}
MODELS = sorted(HERE.glob("*/*.safetensors"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name} {path.stem}")
def test_a_model_gives_the_answers_that_it_gave_even_when_saved_again(path, tmp_path):
    wanted = json.loads(path.with_name("answers.json").read_text())[path.stem]
    tr.save_model(tr.load_model(path), tmp_path / "again")
    for file in (path, tmp_path / "again"):
        found = tr.predict(file, NEW[path.stem])
        answers = found.probabilities if found.classes else np.c_[found.values, found.intervals]
        np.testing.assert_allclose(answers, wanted, atol=1e-4)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_model_still_serves_as_a_source(version):
    source = tr.load_model(HERE / f"version_{version}/features.safetensors")
    model = tr.train(None, {"old": source}, unlabelled=blobs(20, 3)[0])
    assert tr.evaluate(model, blobs(20, 4)).accuracy > 0.9


def test_a_model_of_version_3_keeps_its_forecast_its_sample_and_its_digests():
    model = tr.load_model(HERE / "version_3/features.safetensors")
    assert model.forecast.accuracy == model.provenance["expected_accuracy"] > 0.9
    assert tr.monitor(model, blobs(30, 5, shift=2)[0]).drifted
    assert tr.evaluate(model, blobs(3)).trained_on == 12


def test_a_table_model_of_version_4_keeps_its_identifier_and_its_hashes():
    model, trained = tr.load_model(HERE / "version_4/table.safetensors"), patients(60)
    assert model.schema.kinds == {"case_id": "id"} and model.forecast.question is None
    assert tr.predict(model, trained[:2].assign(case_id=["x", "x"])).ids == ["x", "x"]
    assert tr.evaluate(model, trained).trained_on == 60


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_study_asks_for_an_upgrade_and_then_runs(version, digits, settings, tmp_path):
    for seed, (name, folder) in enumerate({"pen": "handwritten", "type": "printed"}.items()):
        shutil.copytree(digits / folder, tmp_path / name)
        saved(tmp_path / f"{name}.csv", patients(60, seed))
    study, old = tmp_path / "study", HERE / f"version_{version}"
    tr.init_study(study, {"pen": tmp_path / "pen"}, targets=["pen"])
    (study / "paths.local.yaml").unlink()
    for file in (old / "study.json", *old.glob("*.yml")):
        text = file.read_text().replace("/data/", f"{tmp_path}/")
        (study / file.name.replace(".yml", ".yaml")).write_text(text)
    if version < 3:
        set_params(study, seeds=[0], resize=settings["resize"], features=settings["features"])
    before = read_yaml(study / "params.yaml")
    assert "transfer-risk upgrade" in run(study, "dvc", "repro", status=None)
    assert tr.upgrade_study(study) and "plan" in repro(study)
    now = read_yaml(study / "params.yaml")
    assert all(now[key] == before[key] for key in ("targets", "seeds", "resize", "transfer"))
    assert now["domains"]["pen"].startswith("../pen") and now["plan"]["method"] == "stack"
    plan = json.loads((study / "metrics/plan.json").read_text())["pen"]
    assert tr.load_model(study / plan["model"]).forecast.accuracy > 0.5
