"""The member that tunes a network: what it learns, when it runs, and what it leaves behind."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import transfer_risk as tr
from transfer_risk.engine import planner
from transfer_risk.engine.lesson import Lesson
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.members import network
from transfer_risk.engine.moves import harmless_moves
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.forecast.splitter import WHOLE
from transfer_risk.methods import one_cycle, training
from transfer_risk.modalities.images import modality

pytestmark = pytest.mark.slow  # each claim takes many fits

MEMBER = "tuned network"
OPTIONS = {"settings": {"resize": {"size": 32}, "features": {"device": "cpu", "precision": "fp32"}}}


@pytest.fixture(autouse=True)
def small_network(weights, monkeypatch):
    """The default's three kinds of encoder, on tiny images and with a few steps."""
    encoders = (f"{weights}@resnet18:32", f"{weights}@resnet18:32:spatial", "gradients")
    monkeypatch.setattr(modality, "STANDARD_ENCODERS", encoders)
    monkeypatch.setattr(modality, "QUICK_ENCODERS", encoders)
    monkeypatch.setattr(network, "_SIDE", 32)
    monkeypatch.setattr(network, "_USUAL_IMAGES", 96)
    monkeypatch.setattr(network, "_SECOND_STEPS", 3)
    monkeypatch.setattr(planner, "_GOOD_ENOUGH", 1.01)


@pytest.fixture
def stages(tmp_path, monkeypatch):
    """Return a list that gets the name of each stage that is run, with an empty cache."""
    monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path / "cache"))
    taken, tune = [], one_cycle.tune

    def counted(start, head, course, *rest):
        taken.append(course.title.removeprefix("Tuning on the "))
        return tune(start, head, course, *rest)

    monkeypatch.setattr(one_cycle, "tune", counted)
    return taken


def task_of(target, **sources):
    return read_task(Workspace(tr.Settings.of(OPTIONS["settings"])), target, sources)


def listed(folder):
    files = sorted(folder.glob("*/*.png"))
    return files, [file.parent.name for file in files]


def tuned_part(model):
    [encoder] = [one for one in model.encoders if one.name.startswith(MEMBER)]
    return encoder


def test_the_sources_are_tuned_on_once_and_each_fold_pays_only_for_its_labels(digits, stages):
    tr.train(digits / "few", digits / "handwritten", **OPTIONS)
    assert stages == ["sources"] + ["labels"] * 4
    tr.train(digits / "few", digits / "handwritten", **OPTIONS)
    assert len(stages) == 5
    tr.train(digits / "rest", digits / "handwritten", **OPTIONS)
    assert stages[5:] == ["labels"] * 4


def test_a_killed_run_resumes_with_the_same_weights(digits, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    steps, varied = [], one_cycle.varied

    def train(cache, stop=None):
        def counted(*arguments):
            if len(steps) == stop:
                raise KeyboardInterrupt
            steps.append(cache)
            return varied(*arguments)

        monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path / cache))
        monkeypatch.setattr(one_cycle, "varied", counted)
        return tr.train(digits / "few", digits / "handwritten", **OPTIONS)

    with pytest.raises(KeyboardInterrupt):
        train("killed", stop=2)
    assert tuned_part(train("killed")).key == tuned_part(train("other")).key
    assert steps.count("killed") == steps.count("other") == 15


def test_a_tuned_model_is_saved_exported_and_used_as_a_source(digits, tmp_path, monkeypatch):
    fresh = tr.train(
        digits / "few", digits / "handwritten", output=tmp_path / "m.safetensors", **OPTIONS
    )
    model, (files, _) = tr.load_model(tmp_path / "m.safetensors"), listed(digits / "rest")
    wanted = tr.predict(fresh, files, **OPTIONS).probabilities
    monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path / "empty"))
    assert not any(name.startswith("layer4") for name in tuned_part(model).backbone.tensors)
    np.testing.assert_allclose(tr.predict(model, files, **OPTIONS).probabilities, wanted, atol=1e-5)
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "m.onnx"))
    images = [Image.open(file).convert("RGB").resize((32, 32), Image.BILINEAR) for file in files]
    [found] = session.run(["probabilities"], {"images": np.stack(images).transpose(0, 3, 1, 2)})
    np.testing.assert_allclose(found, wanted, atol=1e-3)
    later = tr.train(digits / "few", model, **OPTIONS)
    assert tr.evaluate(later, digits / "rest", **OPTIONS).accuracy > 0.7


@pytest.mark.parametrize("source", ["none", "true", "shuffled"])
def test_it_learns_the_labels_whatever_the_source_says(source, digits, monkeypatch):
    monkeypatch.setattr(network, "_SECOND_STEPS", 20)
    files, labels = listed(digits / "printed")
    sources = {
        "none": {},
        "true": {"a": (files, labels)},
        "shuffled": {"a": (files, labels[::-1])},
    }
    task = task_of(digits / "handwritten", **sources[source])
    fitted = network.fit(Lesson(Materials(task), task.plan(task.sources)))
    test = task.workspace.read("test", digits / "rest").decoded(task.target.decoding)
    guesses = fitted.predictor.logits(test.features(fitted.encoder)).argmax(1)
    assert np.mean(guesses == test.labels) > 0.7


def test_it_leans_to_the_class_shares_that_the_user_gives(digits):
    def bias(*shares):
        task = replace(
            task_of(digits / "few"), stated_shares=dict(zip("0147", shares, strict=True))
        )
        return network.fit(Lesson(Materials(task), task.plan(()))).predictor.bias

    change = bias(5, 1, 1, 1) - bias(1, 1, 1, 1)
    np.testing.assert_allclose(change[0] - change[1:], np.log(5), atol=0.05)


def test_a_model_owns_up_to_a_harmful_source_that_its_first_stage_saw(digits, caplog):
    files, labels = listed(digits / "handwritten")
    model = tr.train(digits / "rest", {"a": (files, labels[::-1])}, **OPTIONS)
    assert "against a, so only the first stage of tuning uses it" in caplog.text
    assert len(model.trained_on) == len(files) + len(listed(digits / "rest")[0])


@pytest.mark.parametrize("limit", ["_GOOD_ENOUGH", "_SEES_ENOUGH"])
def test_only_thorough_tunes_where_the_frozen_encoders_do_well(limit, digits, monkeypatch):
    monkeypatch.setattr(planner, limit, 0.0)
    usual = tr.train(digits / "few", **OPTIONS)
    settings = OPTIONS["settings"] | {"plan": {"tuning_images": 32}}
    thorough = tr.train(digits / "few", effort="thorough", settings=settings)
    assert MEMBER not in usual.provenance["members"]
    assert MEMBER in thorough.provenance["members"]


def test_the_quick_effort_and_the_choice_of_examples_never_wait_for_tuning(digits, stages):
    data = {"target": digits / "few", "sources": digits / "handwritten", **OPTIONS}
    tr.train(**data, effort="quick")
    tr.label_next(**data, unlabelled=digits / "rest", count=4)
    assert not stages


def test_the_target_alone_tunes_too_so_that_a_gain_is_the_sources_own(digits):
    found = planner.Planner(task_of(digits / "few", a=digits / "handwritten"))
    assert MEMBER in found.fit(found.best).members
    assert found.plan_alone == replace(found.best, sources=())
    assert MEMBER in found.alone.members


def moves_of(data):
    task = task_of(data)
    return harmless_moves([Materials(task).part(None, task.encoders, WHOLE)])


def test_no_digit_is_mirrored_or_turned(digits):
    assert moves_of(digits / "handwritten") == ()


@pytest.mark.parametrize(
    ("kinds", "wanted"),
    [("round", ("flip", "rotate_180", "rotate_90")), ("stripes", ("flip", "rotate_180"))],
)
def test_a_move_is_allowed_if_it_keeps_every_class(kinds, wanted):
    """Blots of two sizes have every symmetry, and a quarter turn swaps the two kinds of stripe."""
    rng, images = np.random.default_rng(0), []
    for label in [0, 1] * 30:
        blots = {"round": [(4, 4), (16, 16)], "stripes": [(2, 16), (16, 2)]}[kinds][label]
        noise = Image.fromarray(rng.integers(256, size=blots, dtype=np.uint8))
        images.append(noise.resize((32, 32), Image.BICUBIC))
    assert moves_of((images, ["a", "b"] * 30)) == wanted


def test_an_image_is_mirrored_only_if_that_is_allowed():
    ramps = torch.linspace(60, 180, 32).expand(40, 3, 32, 32)

    def rising(moves):
        images = one_cycle.varied(ramps, moves, np.random.default_rng(0))
        return (images[:, 0, 0, 24] > images[:, 0, 0, 8]).float().mean()

    assert rising(()) == 1
    assert 0.25 < rising(("flip",)) < 0.75
