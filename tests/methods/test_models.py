import csv
import io
import shutil

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import blobs
from transfer_risk.core.storage import Format, write_arrays


def test_a_trained_model_needs_no_other_file(cli, digits, small, weights, tmp_path, monkeypatch):
    model, own = tmp_path / "model.safetensors", shutil.copy(weights, tmp_path / "w.safetensors")
    source = ["--source", digits / "handwritten", *small[:2], *small[4:]]
    source += ["--encoder", f"{own}@resnet18"]
    cli("train", "--target", digits / "few", "--output", model, *source)
    own.unlink()
    monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path / "cache"))
    rows = list(csv.DictReader(io.StringIO(cli("predict", model, digits / "rest").out)))
    assert len(rows) == 36 and np.mean([row["path"][0] == row["label"] for row in rows]) > 0.7
    as_json = cli("predict", model, digits / "rest", "--json").json["predictions"]
    assert [row["label"] for row in as_json] == [row["label"] for row in rows]
    ranked = cli(
        "rank", "--target", digits / "rest", "--source", f"model:{model}", *small, "--json"
    )
    assert ranked.json["sources"][0]["untuned_accuracy"] > 0.7


@pytest.mark.parametrize("depth", ["last_block", "all"])
def test_the_depth_decides_which_weights_change(depth, digits, settings):
    frozen = tr.train(digits / "few", settings=settings).backbone.tensors
    deeper = settings | {"transfer": {"depth": depth, "backbone_epochs": 2}}
    deeper["plan"] = settings.get("plan", {}) | {"method": "head"}
    tuned = tr.train(digits / "few", settings=deeper).backbone.tensors
    changed = {name for name in tuned if not np.array_equal(frozen[name], tuned[name])}
    assert "layer4.1.conv2.weight" in changed
    assert ("conv1.weight" in changed) == ("layer4.0.conv2.weight" in changed) == (depth == "all")


def test_labels_stay_text_in_csv(cli, digits, small, tmp_path):
    for old, new in (("0", "=1+1"), ("1", 'a,"b"')):
        shutil.copytree(digits / "few" / old, tmp_path / "set" / new)
    cli("train", "--target", tmp_path / "set", "-o", tmp_path / "model", *small)
    cli("predict", tmp_path / "model", tmp_path / "set", "-o", tmp_path / "out.csv")
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert {row["label"] for row in rows} == {"'=1+1", 'a,"b"'}


def test_a_model_of_format_1_opens(tmp_path):
    """The layout is spelled out here, so that a change to the writer cannot hide a break."""
    header = {
        "classes": ["low", "high"],
        "size": 244,
        "input_transport": {"name": "identity", "gain": [], "offset": []},
        "backbone": {"architecture": "features", "origin": "arrays", "sha256": ""}
        | {"mean": None, "std": None, "arguments": {}},
        "includes_backbone": False,
        "provenance": {"seed": 0},
    }
    arrays = {"head.hidden.weight": [[1.0]], "head.hidden.bias": [0.0]}
    arrays |= {"head.output.weight": [[-1.0], [1.0]], "head.output.bias": [5.0, -5.0]}
    write_arrays(tmp_path / "model", Format("model", 1), arrays, header)
    assert tr.predict(tmp_path / "model", np.array([[4], [6]])).labels == ["low", "high"]
    write_arrays(tmp_path / "model", Format("model", 99), arrays, header)
    with pytest.raises(tr.InputError, match="Upgrade transfer-risk"):
        tr.load_model(tmp_path / "model")


def test_a_damaged_model_or_features_of_another_width_are_refused(tmp_path):
    model = tr.train(blobs(3), output=tmp_path / "model")
    with pytest.raises(tr.InputError, match="the model takes 16"):
        tr.predict(model, np.ones((2, 5)))
    (tmp_path / "model").write_bytes((tmp_path / "model").read_bytes()[:-9])
    with pytest.raises(tr.InputError, match="not a whole safetensors file"):
        tr.load_model(tmp_path / "model")
