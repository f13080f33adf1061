"""A shipped file holds no one's row."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from safetensors.numpy import load_file

import transfer_risk as tr
from tests.support import any_seed, patients
from transfer_risk.data import footprints
from transfer_risk.data.examples import short_digests
from transfer_risk.engine.workspace import Workspace


def closest_correlation(rows, arrays):
    """Return how closely any stored vector follows a row, at any scale and offset."""
    closest, width = 0.0, rows.shape[1]
    for array in (one for one in arrays if one.ndim == 2 and one.dtype.kind == "f"):
        for vectors in (one for one in (array, array.T) if width <= one.shape[1] <= 2 * width):
            for start in range(vectors.shape[1] - width + 1):
                part = vectors[:, start : start + width]
                alike = np.corrcoef(rows, part[part.std(1) > 0])[: len(rows), len(rows) :]
                closest = max(closest, alike.max(initial=0))
    return closest


@pytest.mark.parametrize("outcome", ["classes", "number"])
def test_neither_file_holds_a_row_or_a_rare_value(outcome, tmp_path):
    rows = np.random.default_rng(0).normal(size=(300, 40))
    frame = pd.DataFrame(rows, columns=[a + b for a in "abcdefgh" for b in "vwxyz"])
    frame["writer"] = [*["twice@example.org"] * 2, *np.resize(["desk", "phone", "web"], 298)]
    value = rows[:, 0] + rows[:, 1] ** 2
    frame["label"] = value if outcome == "number" else np.where(value > 1, "yes", "no")
    tr.train(frame[:100], {"other": frame[100:]}, output=(stored := tmp_path / "model"))
    exported = tr.export(stored, tmp_path / "model.onnx")
    tensors = [onnx.numpy_helper.to_array(one) for one in onnx.load(exported).graph.initializer]
    assert closest_correlation(rows, [rows[:1] * 3 + 1]) > 0.99
    assert 0 < closest_correlation(rows, [*load_file(stored).values(), *tensors]) < 0.9
    assert b"twice@" not in stored.read_bytes() + exported.read_bytes()


def test_a_model_whose_second_half_is_zeros_is_refused(tmp_path):
    tr.train(patients(100), output=(path := tmp_path / "model"))
    data = path.read_bytes()
    middle = (8 + int.from_bytes(data[:8], "little") + len(data)) // 2
    path.write_bytes(data[:middle] + bytes(len(data) - middle))
    with pytest.raises(tr.InputError, match="damaged"):
        tr.load_model(path)


def test_onnx_reads_categories_as_predict_does(tmp_path):
    names = np.resize(["007", "none", "Straße", "012", "web"], 100)
    frame = pd.DataFrame({"code": names, "label": np.resize(list("abcde"), 100)})
    model = tr.train(frame)
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "model.onnx"))
    feed = {"categories": np.array([[name.lower()] for name in names], object)}
    [chances] = session.run(["probabilities"], feed)
    np.testing.assert_allclose(chances, tr.predict(model, frame).probabilities, atol=1e-4)
    assert list(chances.argmax(1)[:5]) == [0, 1, 2, 3, 4]


def visits(people, seed, each=5):
    """Each patient has one address, one note and nearly one set of readings."""
    rng, who = np.random.default_rng(seed), np.arange(people).repeat(each)
    traits = rng.normal(size=(people, 40))
    frame = pd.DataFrame(
        traits[who] + 0.01 * rng.normal(size=(len(who), 40)),
        columns=[a + b for a in "abcdefgh" for b in "vwxyz"],
    )
    frame["patient"] = [f"P{seed}-{n}" for n in who]
    frame["mail"] = [f"private{n}@example.org" for n in who]
    frame["ward"] = np.array(["east", "west"])[who % 2]
    return frame.assign(label=traits[who, 0] + traits[who, 1] ** 2), traits


@pytest.mark.parametrize("outcome", ["classes", "number"])
def test_neither_file_holds_a_word_or_a_vector_of_one_group(outcome, tmp_path):
    (target, ours), (source, theirs) = visits(60, 0), visits(60, 1)
    if outcome == "classes":
        target, source = (one.assign(label=1 * (one["label"] > 1)) for one in (target, source))
    stored = tmp_path / "model"
    tr.train(target[:200], source, unlabelled=target[200:], group_column="patient", output=stored)
    exported = tr.export(stored, tmp_path / "model.onnx")
    tensors = [onnx.numpy_helper.to_array(one) for one in onnx.load(exported).graph.initializer]
    assert (
        0 < closest_correlation(np.r_[ours, theirs], [*load_file(stored).values(), *tensors]) < 0.9
    )
    content = stored.read_bytes() + exported.read_bytes()
    assert b"east" in content and b"private" not in content and b"P0-" not in content


def test_a_models_file_cannot_confirm_a_guess_about_one_cell():
    frame = patients(500).assign(hiv=np.random.default_rng(0).choice(["yes", "no"], 500))
    model = tr.train(frame)

    def support(rows):
        workspace = Workspace(tr.Settings())
        data = workspace.load_for(model, workspace.read_for(model, "guess", rows))
        marks = (footprints._marks(one[None], len(sketch)) for one in short_digests(data.digests))
        return np.concatenate([sketch[place] * sign for place, sign in marks])

    sketch = model.sketches["rows"]
    right, wrong = support(frame), support(frame.replace({"hiv": {"yes": "no", "no": "yes"}}))
    assert not len(model.trained_on)
    assert 0.5 < np.mean(right > wrong) + np.mean(right == wrong) / 2 < 0.75
    assert tr.evaluate(model, frame[:1]).trained_on == 0
    assert tr.evaluate(model, frame).trained_on == pytest.approx(500, abs=100)


def test_a_test_set_of_the_training_groups_gets_a_warning():
    frame = visits(40, 0, 10)[0].drop(columns="mail")
    model = tr.train(frame[::2], group_column="patient")
    [warning] = tr.evaluate(model, frame[1::2]).warnings
    assert "of the 40 groups by 'patient'" in warning
    assert not tr.evaluate(model, visits(40, 1)[0]).warnings


@any_seed
def test_a_sketch_counts_a_shared_set_within_its_stated_noise(seed):
    hashes = np.random.default_rng(seed).integers(2**64, size=3000, dtype=np.uint64)
    sketch = footprints.sketch_of(hashes[:2000], 2)
    for start, shared in ((2000, 0), (1500, 500)):
        found = footprints.shared_with(sketch, hashes[start : start + 1000])
        assert abs(found.count - shared) < 5 * found.noise < 300
