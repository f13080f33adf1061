"""The forecast where rows are related, come in order of time, or hold a rare class."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier

import transfer_risk as tr

pytestmark = pytest.mark.slow  # each claim takes many fits

NAMES = ["age", "mass", "pulse", "sugar", "salt", "iron"]


def visits(people, seed, each=6):
    """A person's visits are nearly equal and share a label, which the first column hints at."""
    rng = np.random.default_rng(seed)
    own = rng.normal(size=(people, len(NAMES)))
    is_ill = (own[:, 0] + 1.5 * rng.normal(size=people) > 0).repeat(each)
    rows = own.repeat(each, 0) + 0.15 * rng.normal(size=(people * each, len(NAMES)))
    return pd.DataFrame(rows, columns=NAMES).assign(
        patient_id=[f"P{seed}-{n}" for n in range(people) for _ in range(each)],
        label=np.where(is_ill, "ill", "well"),
    )


def test_repeated_patients_do_not_raise_the_forecast():
    test, biases = visits(4000, 99, 1), []
    for seed in range(16):
        model = tr.train(visits(40, seed))
        biases.append(model.forecast.accuracy - tr.evaluate(model, test).accuracy)
    assert abs(np.mean(biases)) < 0.05
    named = visits(40, seed).rename(columns={"patient_id": "who"})
    assert tr.train(named, group_column="who").forecast == model.forecast
    assert tr.train(visits(40, 0).drop(columns="patient_id")).forecast.accuracy > 0.85


def readings(seed, count=900):
    """Slow sensors, so that a row's neighbours in time give its label away."""
    rng = np.random.default_rng(seed)
    slow = gaussian_filter1d(rng.normal(size=(count, len(NAMES) + 1)), 10, axis=0)
    frame = pd.DataFrame(slow[:, 1:], columns=NAMES)
    frame["day"] = np.datetime64("2020-01-01") + np.arange(count)
    return frame.assign(label=np.where(slow[:, 1] + 2 * slow[:, 0] > 0, "up", "down"))


@pytest.mark.parametrize("options", [{}, {"time_column": "day"}], ids=["found", "named"])
def test_rows_in_order_of_time_are_forecast_on_the_latest(options):
    held, biases = [], []
    for frame in map(readings, range(6)):
        model = tr.train(frame[:600], **options)
        accuracy, (low, high) = tr.evaluate(model, frame[600:]).accuracy, model.forecast.interval
        held.append(low <= accuracy <= high)
        biases.append(model.forecast.accuracy - accuracy)
    assert sum(held) >= 5 and abs(np.mean(biases)) < 0.1
    assert tr.train(frame[:600].drop(columns="day")).forecast.accuracy > accuracy + 0.2


def rare(count, seed):
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(count) < 0.05
    rows = rng.normal(size=(count, len(NAMES))) + is_fraud[:, None] * [2.5, 1.5, 0, 0, 0, 0]
    return pd.DataFrame(rows, columns=NAMES).assign(label=np.where(is_fraud, "fraud", "fine"))


def test_a_rare_class_keeps_its_share_even_with_no_label_of_it():
    test, shares = rare(3000, 99), []
    targets = [rare(40, seed) for seed in range(12)]
    assert any("fraud" not in set(target["label"]) for target in targets)
    for seed, target in enumerate(targets):
        model = tr.train(target, {"other": rare(600, 50 + seed)})
        shares.append(tr.predict(model, test).probabilities[:, 1].mean())
        assert model.classes == ("fine", "fraud") and model.forecast.baseline > 0.85
    assert 0.05 / 1.3 < np.mean(shares) < 0.05 * 1.3


def test_the_figures_of_the_rarer_class_agree_with_scikit_learn_and_its_promise_holds():
    model, audit, later = tr.train(rare(1500, 0)), rare(3000, 1), rare(20000, 2)
    found, is_fraud = tr.evaluate(model, audit), audit["label"] == "fraud"
    chances = tr.predict(model, audit).probabilities[:, 1]
    assert (found.positive, found.baseline) == ("fraud", pytest.approx(1 - is_fraud.mean()))
    assert found.auc == pytest.approx(metrics.roc_auc_score(is_fraud, chances))
    assert found.average_precision == pytest.approx(
        metrics.average_precision_score(is_fraud, chances)
    )
    assert found.log_loss == pytest.approx(metrics.log_loss(is_fraud, chances), abs=1e-4)
    promise = tr.evaluate(model, audit, precision=0.7, positive="fraud").guarantee
    taken = tr.predict(model, later).probabilities[:, 1] >= promise.threshold
    assert np.mean(later["label"][taken] == "fraud") >= 0.7
    assert promise.recall == pytest.approx(taken[later["label"] == "fraud"].mean(), abs=0.1)


def test_naming_the_class_makes_label_next_seek_it():
    target, pool = rare(200, 0), rare(1000, 1)
    options = {"unlabelled": pool.drop(columns="label"), "count": 20}
    plain, named = (
        np.sum(pool["label"][tr.label_next(target, settings=one, **options).indices] == "fraud")
        for one in ({}, {"plan": {"positive": "fraud"}})
    )
    assert named >= 8 and named > plain


def test_a_model_no_better_than_the_commonest_class_is_not_one_to_use():
    frame = rare(300, 0)
    ranking = tr.rank(frame.assign(label=rare(300, 1)["label"]), risks=False)
    assert ranking.plan.baseline > 0.9 and "commonest class" in ranking.advice
    assert not ranking.steps[0].decision.startswith(("Train the model", "Use"))


def test_every_row_teaches_an_interaction():
    def table(count, seed):
        frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(count, 6)), columns=NAMES)
        return frame, np.where(
            frame["age"] * frame["mass"] + np.sin(3 * frame["iron"]) > 0, "a", "b"
        )

    (frame, labels), test = table(6000, 0), table(3000, 1)
    rival = HistGradientBoostingClassifier(random_state=0).fit(frame, labels).score(*test)
    model = tr.train((frame, labels))
    assert tr.evaluate(model, test).accuracy > rival - 0.005
    assert model.provenance["members"]["boosting"] > 0.8


def strangers(people, seed, each):
    """The readings tell the patients apart, and say nothing of the label."""
    return visits(people, seed, each).drop(columns="age")


@pytest.mark.parametrize(("each", "in_source"), [(3, True), (60, False)])
def test_known_patients_do_not_raise_the_forecast_from_a_source_or_by_their_number(each, in_source):
    frame = strangers(40, 0, each + 5)
    is_ours = np.arange(len(frame)) % (each + 5) < each
    model = tr.train(frame[is_ours], {"other": frame[~is_ours]} if in_source else None)
    assert model.forecast.question == "new groups" and model.forecast.accuracy < 0.65
    assert model.forecast.interval[0] < tr.evaluate(model, strangers(900, 1, 1)).accuracy


def test_sources_that_share_the_targets_days_do_not_lower_its_error():
    rng, (shop, day) = np.random.default_rng(0), np.divmod(np.arange(1400), 200)
    frame = pd.DataFrame({"shop": shop, "day": np.datetime64("2023-01-01") + day})
    frame["label"] = 20 + rng.normal(size=30)[day // 7] + rng.normal(0, 0.1, 1400)
    frame["wind"] = rng.normal(size=1400)
    model = tr.train(frame[day < 150], domain_column="shop", target_domain="0")
    low, high = model.forecast.interval
    assert low < tr.evaluate(model, frame[(day >= 150) & (shop == 0)]).error < high


@pytest.mark.parametrize("seed", range(3))
def test_a_trend_is_carried_on_only_where_forward_folds_support_it(seed):
    rng, day = np.random.default_rng(seed), np.arange(730)
    frame = pd.DataFrame({"day": np.datetime64("2023-01-01") + day, "wind": rng.normal(size=730)})
    growing = frame.assign(label=200 + day + rng.normal(0, 10, 730))
    assert tr.evaluate(tr.train(growing[:365]), growing[365:]).error < 15
    # One step up would make a line climb for ever.
    stepped = frame.assign(label=200 + 100 * (day > 60) + rng.normal(0, 10, 730))
    model = tr.train(stepped[:365])
    assert model.provenance["members"]["trend"] == 0
    assert tr.evaluate(model, stepped[365:]).error < 15


@pytest.mark.parametrize("column", ["group_column", "time_column"])
@pytest.mark.parametrize("outcome", ["classes", "number"])
def test_a_split_that_cannot_be_made_gives_an_unchecked_forecast(column, outcome):
    frame = rare(200, 0).assign(batch=7)
    frame["label"] = frame["age"] if outcome == "number" else 1 * (frame["age"] > 0)
    model = tr.train(frame, **{column: "batch"})
    found = tr.evaluate(model, frame.assign(mass=0))
    assert not model.forecast.is_checked
    assert found.r_squared > 0.5 if outcome == "number" else found.accuracy > 0.8
