"""Costs, thresholds, short lists and subgroups, on a task with a rare class."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import transfer_risk as tr
from tests.support import any_seed, blobs, read_rows, repro, saved, set_params
from transfer_risk.outcomes.decision import Decision
from transfer_risk.pipeline.params import ReviewSettings
from transfer_risk.study.plan_diff import _problems


def payments(count, seed):
    """Return rows, of which about one in eleven is a fraud."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(count, 3)), columns=["speed", "hour", "size"])
    chances = 1 / (1 + np.exp(2.8 - 1.2 * rows["speed"]))
    return rows.assign(label=np.where(rng.random(count) < chances, "fraud", "fine"))


OLD, NEW = payments(800, 0), payments(4000, 1)
IS_FRAUD = (NEW["label"] == "fraud").to_numpy()


@pytest.fixture(scope="module")
def plain():
    return tr.train(OLD)


def costs_of(taken, miss=8):
    return np.where(IS_FRAUD, miss * ~np.asarray(taken), taken)


@any_seed
def test_the_label_has_the_least_expected_cost(seed):
    rng, classes = np.random.default_rng(seed), list("abcd")
    chances, costs = rng.dirichlet(np.ones(4), 20), {"b": 10 * rng.random(), "d": 10 * rng.random()}
    matrix = np.array(
        [[costs.get(truth, 1) * (truth != said) for said in classes] for truth in classes]
    )
    assert list(Decision(costs).choose(chances, classes)) == list((chances @ matrix).argmin(1))
    chosen = Decision({}, "c", 0.2).choose(chances, classes)
    assert list(chosen == 2) == list(chances[:, 2] >= 0.2)


def test_costs_change_labels_and_no_probability_with_no_new_fit(plain, tmp_path):
    tr.train(OLD, costs={"Fraud": 8}, output=(stored := tmp_path / "model"))
    found, usual = tr.predict(stored, NEW), tr.predict(plain, NEW)
    np.testing.assert_array_equal(found.probabilities, usual.probabilities)
    taken = np.equal(found.labels, "fraud")
    assert list(taken) == list(usual.probabilities[:, 1] > 1 / 9)
    assert tr.predict(plain, NEW, costs={"fraud": 8}).labels == found.labels
    assert tr.predict(stored, NEW, costs={"fraud": 1}).labels == usual.labels
    script = LogisticRegression().fit(OLD.drop(columns="label"), OLD["label"])
    rival = script.predict_proba(NEW.drop(columns="label"))[:, 1] > 1 / 9
    assert costs_of(taken).mean() < 1.05 * costs_of(rival).mean()
    assert found.to_frame()["probability"][taken].min() < 0.2


@pytest.mark.parametrize("named", [{"costs": {"fraud": 8}}, {"positive": "fraud"}])
def test_the_figures_agree_with_scikit_learn_the_forecast_and_onnx(named, tmp_path):
    tr.train(OLD, **named, output=(stored := tmp_path / "model"))
    model, labels = tr.load_model(stored), tr.predict(stored, NEW).labels
    found, taken = tr.evaluate(model, NEW), np.equal(labels, "fraud")
    truths = {"recall": metrics.recall_score, "precision": metrics.precision_score}
    truths = {
        key: score(IS_FRAUD, taken) for key, score in (truths | {"f1": metrics.f1_score}).items()
    }
    truths |= {"cost": costs_of(taken).mean()} if "costs" in named else {}
    for key, truth in truths.items():
        low, high = getattr(model.forecast.decision, key).interval
        assert getattr(found.decision, key).value == pytest.approx(truth)
        assert low - 0.02 < truth < high + 0.02 and high - low < 0.3
    assert model.forecast.interval[0] < found.accuracy < model.forecast.interval[1]
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "model.onnx"))
    feed = {"features": NEW.drop(columns="label").to_numpy(np.float32)}
    assert np.mean(session.run(["labels"], feed)[0] == labels) > 0.999


def test_a_positive_class_gets_nearly_its_best_threshold_which_is_said(cli, plain, tmp_path):
    path = saved(tmp_path / "old.csv", OLD)
    printed = cli("train", "--target", path, "--positive", "fraud", "-o", tmp_path / "model").out
    threshold = tr.load_model(tmp_path / "model").decision.threshold
    assert f"'fraud' from a probability of {threshold}" in printed and "speed" in printed
    chances = tr.predict(plain, NEW).probabilities[:, 1]
    best = max(metrics.f1_score(IS_FRAUD, one <= chances) for one in np.arange(0.05, 0.5, 0.01))
    assert tr.evaluate(plain, NEW, positive="fraud").decision.f1.value > best - 0.03
    assert tr.rank(OLD, positive="fraud").plan.decision.threshold == threshold


def test_the_recalls_of_a_plan_are_those_of_its_decision(plain):
    plan, found = tr.rank(OLD, costs={"fraud": 8}).plan, tr.evaluate(plain, NEW, costs={"fraud": 8})
    recalls = {name: figures.recall for name, figures in found.by_class.items()}
    assert plan.recall_by_class == pytest.approx(recalls, abs=0.1)
    assert plan.recall_by_class["fraud"] == pytest.approx(plan.decision.recall.value, abs=0.01)
    assert plan.balanced_accuracy == pytest.approx(found.balanced_accuracy, abs=0.05)


def test_two_models_are_compared_by_what_was_named(cli, plain, tmp_path):
    dear, keen = tr.train(OLD, costs={"fraud": 8}), tr.train(OLD, positive="fraud")
    found = tr.evaluate(plain, NEW, against=dear)
    ours, theirs = (
        costs_of(np.equal(tr.predict(one, NEW).labels, "fraud")) for one in (plain, dear)
    )
    assert found.accuracy > found.comparison.other_accuracy and not found.comparison.is_better
    assert (found.comparison.measure, found.comparison.difference) == (
        "cost",
        pytest.approx(np.mean(ours - theirs)),
    )
    assert np.log(found.comparison.p_value + 1e-15) == pytest.approx(
        np.log(ttest_rel(ours, theirs).pvalue + 1e-15), abs=1
    )
    by_class = tr.evaluate(keen, NEW, against=plain).comparison
    assert by_class.measure == "f1" and by_class.is_better and by_class.beyond_noise
    assert not tr.evaluate(keen, NEW, against=plain, costs={"fraud": 3}).comparison.difference


def test_the_dearest_mistakes_come_first_and_the_monitor_counts_the_same_labels():
    model = tr.train(OLD, costs={"fraud": 8})
    found, taken = tr.evaluate(model, NEW), np.equal(tr.predict(model, NEW).labels, "fraud")
    assert found.mistakes[0].label == found.worst_first()[0][0] == "fraud"
    assert tr.monitor(model, NEW).class_shares["fraud"] == pytest.approx(taken.mean())


def test_a_review_judges_a_plan_by_its_cost():
    def problems(**changes):
        before = {"expected_cost": 0.5, "cost": 0.5, "accuracy": 0.9, "costs": [["fraud", 8]]}
        return list(_problems("bank", before, before | changes, ReviewSettings()))

    assert not problems(accuracy=0.6, cost=0.4) and not problems(cost=0.9, costs=[["fraud", 20]])
    assert "cost of the plan for bank worsened by 20.0%" in problems(accuracy=0.95, cost=0.6)[0]


@pytest.mark.slow
def test_a_study_tabulates_the_cost(cli, tmp_path):
    old, new = saved(tmp_path / "old.csv", OLD), saved(tmp_path / "new.csv", NEW)
    cli("init", study := tmp_path / "study", f"--domain=bank={old}", f"--test=bank={new}")
    set_params(study, plan={"costs": {"fraud": 8}})
    repro(study)
    model = study / "artifacts/plan/bank/model.safetensors"
    taken = np.equal(tr.predict(model, NEW).labels, "fraud")
    assert f"| {costs_of(taken).mean():.3g} " in (study / "metrics/table.md").read_text()


def test_a_short_list_is_in_order_and_its_interval_mostly_holds():
    held = []
    for seed in range(12):
        model, new = tr.train(payments(200, 10 + seed)), payments(1000, 50 + seed)
        found = tr.predict(model, new, top="10%")
        chances, rows = tr.predict(model, new).probabilities[:, 1], list(map(int, found.paths))
        assert list(chances[rows]) == sorted(chances, reverse=True)[:100] and found.index == rows
        low, high = found.short_list.catches.interval
        held.append(low <= np.sum(new["label"][rows] == "fraud") <= high)
        assert high - low < 40
    assert np.mean(held) >= 0.75


def test_the_command_writes_the_short_list_and_refuses_what_it_cannot_do(cli, plain, tmp_path):
    tr.save_model(plain, model := tmp_path / "model")
    new = saved(tmp_path / "new.csv", NEW[:200].assign(case_id=[f"c{n}" for n in range(200)]))
    said = cli(
        "predict",
        model,
        new,
        "--top",
        7,
        "--cost",
        "fraud=8",
        "--explain",
        "-o",
        tmp_path / "o.csv",
    ).err
    rows = read_rows(tmp_path / "o.csv")
    assert "7 likeliest of 200 to be 'fraud'" in said and len(rows) == 7
    assert all(
        row["case_id"] == f"c{row['row']}" and row["reasons"].startswith("speed = ") for row in rows
    )
    assert cli("predict", model, new, "--top", "5%", "--json").json["short_list"]["count"] == 10
    for flags, words in {
        ("--top", "0"): "--top is",
        ("--top", "150%"): "--top is",
        ("--cost", "frod=8"): "--cost names 'frod'",
        ("--cost", "fraud=-1"): "above 0",
        ("--cost", "fraud=dear"): "above 0",
    }.items():
        assert words in cli("predict", model, new, *flags, status=2).err
    with pytest.raises(tr.InputError, match="Name it with --positive"):
        tr.predict(tr.train(blobs(5)), blobs(5, 1)[0], top=3)


def test_only_a_real_gap_between_subgroups_is_named(plain, tmp_path):
    rng = np.random.default_rng(0)
    wards = NEW.assign(ward=rng.choice(list("abcdef"), len(NEW)))
    wards.loc[wards["ward"] == "c", "speed"] *= -1
    found = tr.evaluate(plain, wards, costs={"fraud": 8}, by="ward", report=tmp_path / "page.html")
    assert [one.value for one in found.subgroups if "recall" in one.gaps] == ["c"]
    own = tr.evaluate(plain, wards[wards["ward"] == "a"], costs={"fraud": 8})
    assert found.subgroups[0].figures["cost"] == own.decision.cost
    assert (tmp_path / "page.html").read_text().count("<svg") == 3
    named = [
        any(
            one.gaps
            for one in tr.evaluate(
                plain,
                NEW[:600].assign(ward=rng.integers(6, size=600)),
                costs={"fraud": 8},
                by="ward",
            ).subgroups
        )
        for _ in range(40)
    ]
    assert np.mean(named) <= 0.1
    assert [one.examples for one in tr.evaluate(plain, NEW, by="hour").subgroups] == [1000] * 4
    with pytest.raises(tr.InputError, match="Did you mean 'hour'"):
        tr.evaluate(plain, NEW, by="hours")
