"""A CUDA device gives what the processor gives. These skip where there is none."""

import numpy as np
import pytest
import torch

import transfer_risk as tr
from tests.support import sentences
from transfer_risk.engine.effort import tuned_encoder
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.neighbours import rehearse

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def on(settings, device, precision="fp32", **sections):
    features = settings.get("features", {}) | {"device": device, "precision": precision}
    return settings | {"features": features} | sections


def least_cosine(first, second):
    return float(torch.cosine_similarity(torch.tensor(first), torch.tensor(second)).min())


@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.99999), ("bf16", 0.99)])
@pytest.mark.parametrize("form", ["{}@resnet18", "{}@resnet18:64:spatial", "gradients"])
def test_features_of_images(form, precision, least, digits, weights, settings):
    ours, plain = (
        tr.embed(digits / "signs", encoders=[form.format(weights)], settings=on(settings, *where))
        for where in (("cuda", precision), ("cpu",))
    )
    assert least_cosine(ours, plain) > least


def test_features_of_text(text_encoder):
    ours, plain = (
        tr.embed(sentences(10)[0], encoders=[text_encoder], settings=on({}, device))
        for device in ("cuda", "cpu")
    )
    assert least_cosine(ours, plain) > 0.99999


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("depth", ["last_block", "all"])
def test_a_backbone_tuned_on_the_gpu_runs_on_the_processor(depth, precision, digits, settings):
    data, frozen = digits / "printed", on(settings, "cuda", precision)
    tuning = frozen | {"transfer": {"depth": depth, "backbone_epochs": 3}}
    before, model = (tr.train(data, method="head", settings=one) for one in (frozen, tuning))
    assert model.backbone.sha256 != before.backbone.sha256
    ours, plain = (tr.predict(model, data, settings=on(settings, one)) for one in ("cuda", "cpu"))
    np.testing.assert_allclose(ours.probabilities, plain.probabilities, atol=1e-3)
    assert tr.evaluate(model, data, settings=settings).accuracy > 0.8


def test_an_encoder_tuned_on_the_gpu_tells_its_source_apart(digits, settings):
    workspace = Workspace(tr.Settings.of(on(settings, "cuda", "bf16")))
    task = read_task(workspace, digits / "few", {"source": digits / "graffiti"})
    data, encoders = (
        task.sources[0].data,
        (task.encoders[0], tuned_encoder(Materials(task), task.sources)),
    )
    frozen, tuned = (
        rehearse(data.features(one), data.labels, data.about["unit"]) for one in encoders
    )
    assert tuned > frozen + 0.2
