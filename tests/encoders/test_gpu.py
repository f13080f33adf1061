"""A CUDA device gives what the processor gives. These skip where there is none."""

import numpy as np
import pytest
import torch

import transfer_risk as tr
from tests.support import sentences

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


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_network_that_is_tuned_on_the_gpu_runs_on_the_processor(precision, digits, settings):
    thorough = {"effort": "thorough", "settings": on(settings, "cuda", precision)}
    model, data = tr.train(digits / "few", digits / "handwritten", **thorough), digits / "rest"
    assert model.provenance["members"]["tuned network"] > 0.2
    ours, plain = (tr.predict(model, data, settings=on(settings, one)) for one in ("cuda", "cpu"))
    np.testing.assert_allclose(ours.probabilities, plain.probabilities, atol=1e-3)
    assert tr.evaluate(model, data, settings=settings).accuracy > 0.8
