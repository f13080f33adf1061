"""What every outcome does, whatever is predicted."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import transfer_risk as tr
from tests.support import amounts, shifted
from transfer_risk.outcomes.registry import OUTCOMES

DRAWS = {"classes": lambda seed: shifted(10, seed), "number": lambda seed: amounts(40, seed)}


@pytest.fixture(params=OUTCOMES, scope="module")
def case(request):
    """An outcome, a model of it, and a test set."""
    draw = DRAWS[request.param]
    features, labels = draw(1)
    return OUTCOMES[request.param], tr.train(draw(0)), features, list(map(str, labels))


def test_no_label_is_minus_one(case):
    outcome, model, _, labels = case
    numbers, _ = outcome.encode([None, *labels], {})
    assert model.outcome is outcome and numbers[0] == -1 and numbers[1:].min() == 0
    with pytest.raises(tr.InputError, match="has no labels"):
        outcome.require_labels("set", outcome.encode([None], {})[1])


def test_a_models_own_answers_have_no_loss_and_beat_others(case):
    outcome, model, features, labels = case
    marks = outcome.mark(model.head, features, labels, {}, "set")
    own = outcome.mark(model.head, features, list(map(str, marks.predicted)), {}, "set")
    assert not own.losses.any() and not len(own.worst(5))
    assert marks.losses[marks.worst(5)[0]] == marks.losses.max() > 0
    assert outcome.evaluate(marks).examples == len(labels)
    assert outcome.compare(replace(marks, losses=own.losses), marks).beyond_noise
    assert not outcome.compare(marks, marks).beyond_noise


def test_the_exported_file_gives_its_outputs(case, tmp_path):
    outcome, model, features, _ = case
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "model.onnx"))
    found = session.run(None, {"features": features})[0]
    np.testing.assert_allclose(found, outcome.outputs(model.head, features), atol=1e-3)
