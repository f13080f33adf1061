"""What the product answers on a small task of each kind, so that no change moves it unnoticed.

After a change that is meant to move them, run this file with UPDATE_PINNED_ANSWERS=1.
"""

import json
import os
from pathlib import Path

import pytest

import transfer_risk as tr
from tests.support import amounts, patients, sentences, shifted

PINNED = Path(__file__).with_name("pinned_answers.json")


@pytest.fixture
def task(request):
    """The target, the sources, the pool, the test set and the settings."""
    if request.param == "text":
        settings = {"plan": {"encoders": [request.getfixturevalue("text_encoder")]}}
        return sentences(3), {"a": sentences(30, 1)}, sentences(20, 2)[0], sentences(9, 3), settings
    if request.param == "images":
        digits = request.getfixturevalue("digits")
        sources = {name: digits / name for name in ("printed", "signs")}
        settings = {"resize": {"size": 32}, "plan": {"encoders": ["gradients"]}}
        settings["features"] = {"precision": "fp32"}
        return digits / "few", sources, digits / "rest", digits / "graffiti", settings
    if request.param == "table":
        pool = patients(100, 3).drop(columns="label")
        return patients(30), {"a": patients(150, 1)}, pool, patients(50, 2), {}
    if request.param == "numbers":
        sources = {"a": amounts(150, 1, level=3), "b": amounts(150, 2, scale=2)}
        return amounts(20, 0), sources, None, amounts(50, 3), {}
    sources = {"a": shifted(30, 100), "b": shifted(30, 200)}
    settings = {"plan": {"method": "head"}} if request.param == "head" else {}
    return shifted(3, 0), sources, shifted(20, 1)[0], shifted(20, 2), settings


@pytest.mark.parametrize(
    "task", ["features", "head", "images", "text", "table", "numbers"], indirect=True
)
def test_the_answers_are_the_pinned_ones(task, request):
    target, sources, pool, test, settings = task
    ranking = tr.rank(target, sources, unlabelled=pool, settings=settings)
    model = tr.train(target, sources=sources, unlabelled=pool, settings=settings)
    predicted = tr.predict(model, test, settings=settings)
    found = {
        "expected accuracy": ranking.plan.expected_accuracy,
        "interval's low end": ranking.plan.interval[0],
        "target alone": ranking.target_only_accuracy,
    }
    if predicted.values is not None:
        found |= {"expected error": ranking.plan.expected_error, "first": predicted.values[0]}
    else:
        found["mean confidence"] = predicted.probabilities.max(1).mean()
    for source in ranking.sources:
        found[f"weight of {source.name}"] = ranking.plan.sources.get(source.name, 0)
        for key in ("input_risk", "output_risk", "expected_accuracy"):
            found[f"{key} of {source.name}"] = getattr(source, key)
    found = {key: value for key, value in found.items() if value is not None}
    pinned = json.loads(PINNED.read_text())
    name = request.node.callspec.id
    if os.environ.get("UPDATE_PINNED_ANSWERS"):
        pinned[name] = {key: round(float(value), 4) for key, value in found.items()}
        PINNED.write_text(json.dumps(pinned, indent=2) + "\n")
    assert found == pytest.approx(pinned[name], abs=2e-3)
