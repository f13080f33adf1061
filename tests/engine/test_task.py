import numpy as np

from tests.support import shifted
from transfer_risk.core.settings import Settings
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.reading import read_task


def test_more_labels_give_the_task_that_reading_them_would(monkeypatch):
    features, labels = shifted(10, 0)
    sources = {"a": shifted(20, 100)}
    few, more = ([k if n % step == 0 else None for n, k in enumerate(labels)] for step in (10, 5))
    first, read = (read_task(Settings(), (features, given), sources) for given in (few, more))
    monkeypatch.setattr(type(first.workspace), "load", None)
    grown = first.with_labels({row: str(labels[row]) for row in range(5, 80, 10)})
    assert (first.counts.sum(), grown.counts.sum()) == (8, 16)
    wanted, found = (Planner(task).forecast(task.plan(task.sources)) for task in (read, grown))
    assert found.estimate == wanted.estimate


def test_no_result_depends_on_the_order_of_calls(digits, weights):
    plan = {"encoders": [f"{weights}@resnet18", "gradients"]}
    settings = Settings.parse({"resize": {"size": 32}, "plan": plan})
    task = read_task(settings, digits / "few", {"a": digits / "signs"}, digits / "rest")
    labels, plan = task.labels[task.sample.rows], task.plan(task.sources)
    fewer = np.where(np.arange(len(labels)) % 2, labels, -1)
    busy = Planner(task)
    busy.forecast(task.plan(()))
    busy.learner(plan).logits_with(fewer[::-1])
    direct = Planner(task).learner(plan).logits_with(fewer)
    np.testing.assert_array_equal(busy.learner(plan).logits_with(fewer), direct)
    assert busy.forecast(plan).estimate == Planner(task).forecast(plan).estimate
