from collections import Counter

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import shifted
from transfer_risk.core.settings import Settings
from transfer_risk.engine import thinning
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.stack import Stack
from transfer_risk.engine.workspace import Workspace
from transfer_risk.modalities.images import modality


def test_more_labels_give_the_task_that_reading_them_would(monkeypatch):
    features, labels = shifted(10, 0)
    sources = {"a": shifted(20, 100)}
    few, more = ([k if n % step == 0 else None for n, k in enumerate(labels)] for step in (10, 5))
    first, read = (
        read_task(Workspace(Settings()), (features, given), sources) for given in (few, more)
    )
    monkeypatch.setattr(type(first.workspace), "load", None)
    grown = first.with_labels({row: str(labels[row]) for row in range(5, 80, 10)})
    assert (first.counts.sum(), grown.counts.sum()) == (8, 16)
    wanted, found = (Planner(task).fit(task.plan(task.sources)) for task in (read, grown))
    assert found.forecast == wanted.forecast


def test_no_result_depends_on_the_order_of_calls(digits, weights):
    plan = {"encoders": [f"{weights}@resnet18", "gradients"]}
    settings = Settings.parse({"resize": {"size": 32}, "plan": plan})
    task = read_task(Workspace(settings), digits / "few", {"a": digits / "signs"}, digits / "rest")
    plan, busy = task.plan(task.sources), Planner(task)
    busy.fit(task.plan(()))
    stack = Stack(busy.materials, plan)
    [first, second, _], _ = stack.split()
    stack.scores_in(first)
    direct = Stack(Planner(task).materials, plan).scores_in(second)
    np.testing.assert_array_equal(stack.scores_in(second), direct)
    assert busy.fit(plan).forecast == Planner(task).fit(plan).forecast


def test_the_default_effort_thins_a_large_source_by_its_content(digits, monkeypatch):
    monkeypatch.setattr(thinning, "MOST_PER_CLASS", 5)
    monkeypatch.setattr(thinning, "MOST_IMAGES", 8)
    files = sorted((digits / "printed").glob("*/*.png"))

    def kept(files, **plan):
        source = files, [file.parent.name for file in files]
        task = read_task(Workspace(Settings.of({"plan": plan})), digits / "few", {"a": source})
        [source] = Planner(task).task.sources
        assert len(source.whole.data) == len(files)
        return sorted(source.data.items)

    assert Counter(file.parent.name for file in kept(files)) == dict.fromkeys("0147", 5)
    assert kept(files[::-1]) == kept(files)
    assert len(set(kept(files[1:])) - set(kept(files))) <= 1
    for plan in ({"effort": "quick"}, {"effort": "thorough"}, {"method": "head"}):
        assert kept(files, **plan) == files
    assert kept(files, encoders=["gradients"]) == files


def test_a_thinned_source_keeps_its_input_risk_and_its_page(digits, weights, monkeypatch, tmp_path):
    monkeypatch.setattr(modality, "STANDARD_ENCODERS", ("gradients", f"{weights}@resnet18:32"))
    target, source = digits / "few", digits / "handwritten"
    whole = tr.rank(target, [source], unlabelled=digits / "rest")
    monkeypatch.setattr(thinning, "MOST_PER_CLASS", 5)
    monkeypatch.setattr(thinning, "MOST_IMAGES", 8)
    part = tr.rank(target, [source], unlabelled=digits / "rest", report=tmp_path / "report.html")
    assert part.sources[0].input_risk == whole.sources[0].input_risk
    assert part.sources[0].expected_accuracy != whole.sources[0].expected_accuracy
    assert len(tr.train(target, source).trained_on) == 12 + 20


@pytest.mark.parametrize(("changed", "kept"), [([0], 16), ([0.3, 0], 32), ([0.3, 0.1, 0.05], 96)])
def test_sources_grow_until_the_predictions_settle(changed, kept, digits, monkeypatch):
    monkeypatch.setattr(thinning, "FIRST_IMAGES", 8)
    flipped = iter(np.cumsum([0, *changed]))
    monkeypatch.setattr(thinning, "_predictions", lambda _: np.arange(100) < 100 * next(flipped))
    task = read_task(Workspace(Settings()), digits / "few", {"a": digits / "printed"})
    assert len(Planner(task).task.sources[0].data) == kept


def test_a_source_that_adds_nothing_more_is_not_encoded_whole(digits, monkeypatch):
    monkeypatch.setattr(modality, "STANDARD_ENCODERS", ("gradients",))
    monkeypatch.setattr(thinning, "FIRST_IMAGES", 8)
    files = sorted((digits / "printed").glob("*/*.png"))
    target, source = (
        (some, [f.parent.name for f in some]) for some in (files[::3], files[1::3] + files[2::3])
    )
    found = tr.rank(target, {"rest": source}, risks=False)
    assert any("from 16 of the 64 images of rest" in note for note in found.notes)
    assert tr.evaluate(tr.train(target, source), source).accuracy > 0.95
