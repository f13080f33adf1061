"""A model outside this library: ONNX Runtime and scikit-learn."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import transfer_risk as tr
from tests.support import read_rows, shifted, write_rows
from transfer_risk.core.settings import TRANSPORTS
from transfer_risk.modalities.images.export import transported
from transfer_risk.modalities.images.transports import fit_transport


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "transport"),
    [("stack", "rotate_90"), ("head", "crop"), ("stack", "colour_match")],
)
def test_onnx_runtime_gives_the_same_labels(method, transport, digits, settings, tmp_path):
    chosen = settings | {"input_transports": [transport]}
    if transport == "rotate_90":  # the flat background of a digit has no gradient to divide by
        chosen["plan"] = {"encoders": [f"{settings['features']['weights']}@resnet18", "gradients"]}
    model = tr.train(digits / "few", digits / "signs", method=method, settings=chosen)
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "m.onnx"))
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]
    facts, files = session.get_modelmeta().custom_metadata_map, sorted(digits.glob("rest/*/*"))
    size = (int(facts["size"]),) * 2
    pixels = [Image.open(f).convert("RGB").resize(size, Image.Resampling.BILINEAR) for f in files]
    chances, labels = session.run(None, {"images": np.stack(pixels).transpose(0, 3, 1, 2)})
    wanted = tr.predict(model, files, settings={"features": {"precision": "fp32"}})
    assert labels.tolist() == wanted.labels and json.loads(facts["classes"]) == list("0147")
    np.testing.assert_allclose(chances, wanted.probabilities, atol=1e-3)


@pytest.mark.parametrize("size", [32, 45, 244])
@pytest.mark.parametrize("name", TRANSPORTS)
def test_an_exported_transport_gives_pillows_pixels(name, size):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 3, size, size), np.uint8)
    transport = fit_transport(name, pixels, pixels // 2)
    found = transported(torch.tensor(pixels).float(), transport)
    np.testing.assert_array_equal(found, transport(pixels)[:])


def test_a_model_of_features_exports_too(cli, tmp_path):
    model, features = tr.train(shifted(3, 0), output=tmp_path / "model"), shifted(9, 1)[0]
    cli("export", tmp_path / "model", "--output", tmp_path / "m.onnx")
    [labels] = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(
        ["labels"], {"features": features}
    )
    assert labels.tolist() == tr.predict(model, features).labels


NO_COPIES = {"check_sample_weight_equivalence_on_dense_data": "A row and its copies are one unit."}


@parametrize_with_checks(
    [tr.TransferClassifier(), tr.TransferRegressor()], expected_failed_checks=lambda _: NO_COPIES
)
def test_the_estimator_follows_scikit_learns_rules(estimator, check):
    check(estimator)


def test_the_estimator_transfers_in_a_pipeline_and_a_grid_search():
    target, source, test = shifted(3, 0), shifted(60, 100), shifted(100, 1)
    grid = GridSearchCV(tr.TransferClassifier(), {"sources": [None, [source]]}, cv=3).fit(*target)
    assert grid.best_params_["sources"] is not None
    stacked = [np.r_[a, b] for a, b in zip(source, target, strict=True)]
    pipeline = make_pipeline(StandardScaler(), tr.TransferClassifier())
    pipeline.fit(*stacked, transferclassifier__sample_domain=np.repeat([1, -1], [480, 24]))
    assert pipeline.score(*test) == pytest.approx(grid.score(*test), abs=0.03)
    assert pipeline.score(*test) > tr.TransferClassifier().fit(*target).score(*test) + 0.05


def test_predict_takes_one_file_several_and_a_list_without_labels(cli, digits, small, tmp_path):
    model, files = tmp_path / "model", sorted(digits.glob("rest/*/*"))[::9]
    cli("train", "--target", digits / "few", "-o", model, *small)
    listed = write_rows(tmp_path / "list.csv", [{"path": file} for file in files])
    one, several, from_list = (
        [row["label"] for row in cli("predict", model, *data, "--json").json["predictions"]]
        for data in (files[:1], files, [listed])
    )
    assert several == from_list and one == several[:1] and len(set(several)) > 1
    cli("predict", model, listed, "--abstain", 1, "-o", tmp_path / "out.csv")
    assert {row["label"] for row in read_rows(tmp_path / "out.csv")} == {""}


@pytest.mark.parametrize("name", ["features.npz", "features.csv"])
def test_embedded_features_train_the_same_model(name, cli, digits, small, settings, tmp_path):
    cli("embed", digits / "few", "--output", tmp_path / name, *small)
    unseen = tr.embed(digits / "rest", settings=settings)
    direct = tr.predict(tr.train(digits / "few", settings=settings), digits / "rest")
    assert tr.predict(tr.train(tmp_path / name), unseen).labels == direct.labels


def test_the_estimator_takes_minus_one_for_no_label_and_matches_columns_by_name():
    def frame(data):
        return pd.DataFrame(data[0]).add_prefix("c"), data[1]

    (x, y), (source, labels), test = (
        frame(shifted(60, n, classes=2, noise=2)) for n in (0, 100, 1)
    )
    hidden = np.where(np.arange(120) % 20, -1, y)
    fitted = tr.TransferClassifier([(source.iloc[:, ::-1], labels)]).fit(x, hidden)
    assert list(fitted.classes_) == [0, 1] and fitted.score(*test) > 0.9
    assert min(fitted.source_weights_.values()) > 0.9
    assert list(tr.TransferClassifier().fit(x, 2 * y - 1).classes_) == [-1, 1]
    with pytest.raises(tr.InputError, match="unlabelled lacks the column 'c0'"):
        tr.TransferClassifier(unlabelled=x.iloc[:, 1:]).fit(x, y)
