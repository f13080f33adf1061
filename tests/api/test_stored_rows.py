"""A shipped file holds no one's row."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from safetensors.numpy import load_file

import transfer_risk as tr
from tests.support import patients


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
