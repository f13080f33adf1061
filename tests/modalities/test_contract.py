"""What every modality does, whatever it holds."""

import numpy as np
import onnxruntime
import pytest

import transfer_risk as tr
from tests.support import blobs, patients, sentences, write_rows
from transfer_risk.core.settings import Settings
from transfer_risk.engine.workspace import Workspace
from transfer_risk.modalities.dataset import join
from transfer_risk.modalities.reading import MODALITIES, modality_of


@pytest.fixture(params=MODALITIES, ids=lambda modality: modality.name)
def case(request):
    """A modality, a labelled set of it, and settings that need no download."""
    settings = {"resize": {"size": 32}, "features": {"precision": "fp32"}}
    if request.param.name == "images":
        data = request.getfixturevalue("digits") / "few"
        settings["plan"] = {"encoders": ["gradients"]}
    elif request.param.name == "text":
        data = sentences(6)
        settings["plan"] = {"encoders": [request.getfixturevalue("text_encoder")]}
    else:
        data = {"features": blobs(3), "a table": patients(12)}[request.param.name]
    return request.param, data, Settings.parse(settings)


def test_it_encodes_each_example_by_its_content_alone(case):
    modality, data, settings = case
    workspace = Workspace(settings)
    domain = workspace.read("set", data)
    assert domain.modality is modality
    rows = np.r_[np.arange(len(domain))[::-1], 0]
    plain, shuffled = workspace.load([domain, join("set", [domain.take([row]) for row in rows])])
    [encoder] = modality.encoders(settings, [domain])
    assert modality_of([encoder]) is modality and len(set(plain.digests)) == len(domain)
    assert plain.features(encoder).dtype == np.float32
    np.testing.assert_array_equal(shuffled.digests, plain.digests[rows])
    np.testing.assert_array_equal(shuffled.features(encoder), plain.features(encoder)[rows])


def test_a_part_of_a_decoded_set_has_its_own_rows_features_and_labels(case):
    _, data, settings = case
    workspace = Workspace(settings)
    [whole] = workspace.load([workspace.read("set", data)])
    encoders, rows = whole.decoding.encoders(), np.array([7, 2, 11])
    features, part = whole.joined(encoders), whole.take(rows).take([2, 0])
    np.testing.assert_array_equal(part.joined(encoders), features[[11, 7]])
    np.testing.assert_array_equal(part.digests, whole.digests[[11, 7]])
    renamed = part.with_labels({0: "new", 1: None})
    assert (renamed.classes, renamed.labels.tolist()) == (("new",), [0, -1])
    assert renamed.features(encoders[0]) is part.features(encoders[0])


def test_its_cells_in_a_label_file_read_back_as_the_same_examples(case, tmp_path):
    modality, data, settings = case
    domain = Workspace(settings).read("set", data)
    rows = [
        modality.cells(domain, n) | {"label": label} for n, label in enumerate(domain.label_texts)
    ]
    file = write_rows(tmp_path / "labels.csv", rows)
    assert Workspace(settings).read("set", file).label_texts == domain.label_texts
    np.testing.assert_array_equal(*(tr.embed(one, settings=settings) for one in (file, data)))


def test_it_refuses_a_source_of_another_kind(case):
    modality, data, settings = case
    other = blobs(3) if modality.name == "text" else sentences(3)
    with pytest.raises(tr.InputError, match=f"holds {modality.name}. Give one kind"):
        tr.train(data, other, settings=settings)


@pytest.mark.slow
def test_its_model_is_saved_and_exported(case, tmp_path):
    modality, data, settings = case
    model = tr.train(data, output=tmp_path / "model", settings=settings)
    saved, fresh = (tr.predict(one, data, settings=settings) for one in (tmp_path / "model", model))
    np.testing.assert_array_equal(saved.probabilities, fresh.probabilities)
    graph, features = modality.export(model.reader)
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "model.onnx"))
    [found] = session.run(["probabilities"], graph.probe)
    np.testing.assert_allclose(found, model.head.probabilities(features), atol=1e-3)
