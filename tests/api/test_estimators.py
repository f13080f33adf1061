"""The estimators inside scikit-learn's own tools."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

import transfer_risk as tr
from tests.support import amounts, patients, shifted

TARGET, SOURCE, TEST = patients(16), patients(300, 1), patients(300, 2)


def split(frame):
    return frame.drop(columns="label"), frame["label"]


@pytest.mark.parametrize("as_frame", [False, True])
def test_with_groups_the_forecast_is_for_new_ones(as_frame):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 6)
    x = rng.normal(size=(40, 5))[groups] + 0.05 * rng.normal(size=(240, 5))
    x, y = pd.DataFrame(x, columns=list("abcde")) if as_frame else x, groups % 2
    fitted = tr.TransferClassifier().fit(x, y, groups=groups)
    assert fitted.expected_accuracy_ < 0.68 and fitted.model_.forecast.question == "new groups"
    assert len(fitted.predict(x)) == 240
    assert tr.TransferRegressor().fit(x, 1.0 * y, groups=groups).expected_error_ > 0.4


@pytest.mark.parametrize("as_frame", [False, True])
def test_weights_of_a_class_move_the_chances_as_in_a_logistic_regression(as_frame):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 3))
    y = 1 * (x[:, 0] + rng.logistic(size=1000) > 1)
    x, weights = pd.DataFrame(x, columns=list("abc")) if as_frame else x, 1 + 5 * y
    ours, theirs = (
        model.fit(x, y, sample_weight=weights).predict_proba(x)[:, 1]
        for model in (tr.TransferClassifier(), LogisticRegression())
    )
    assert np.abs(ours - theirs).mean() < 0.07 < theirs.mean() - y.mean()


def test_rows_of_little_weight_have_little_say():
    frame, is_wrong = patients(400), np.arange(400) % 5 < 3
    x, y = split(frame)
    weights = np.where(is_wrong, 0.01, 1)
    swapped = y.where(~is_wrong, y.map({"ill": "well", "well": "ill"}))
    assert tr.TransferClassifier().fit(x, swapped, sample_weight=weights).score(*split(TEST)) > 0.85
    (x, y), test = amounts(400, 0), amounts(300, 1)
    fitted = tr.TransferRegressor().fit(x, np.where(is_wrong, -y, y), sample_weight=weights)
    assert fitted.score(*test) > 0.7


@pytest.mark.parametrize("form", [pl.from_pandas, lambda frame: frame])
def test_a_frame_is_a_source_whatever_its_label_is_called(form):
    def fitted(source, form):
        x, y = split(TARGET)
        return (
            tr.TransferClassifier(form(source)).fit(form(x), y).predict_proba(form(split(TEST)[0]))
        )

    wanted = fitted(SOURCE, lambda frame: frame)
    np.testing.assert_allclose(fitted(SOURCE.rename(columns={"label": "fate"}), form), wanted)
    assert np.mean((wanted[:, 0] > 0.5) == (TEST["label"] == "ill")) > 0.88


@pytest.mark.parametrize("form", [np.asarray, lambda x: pd.DataFrame(x).add_prefix("x")])
@pytest.mark.parametrize("width", [6, 48])
def test_a_gap_that_only_the_test_fold_has_is_no_error(form, width):
    x, y = shifted(30, 0, classes=2, noise=0.5, width=width)
    x[7, 2] = np.nan
    folds = KFold(3, shuffle=True, random_state=0)
    scores = cross_val_score(tr.TransferClassifier(), form(x), y, cv=folds, error_score="raise")
    assert scores.min() > 0.9


@pytest.mark.parametrize("names", [["oak", "ash", "Yew", "elm"], [10, 2, 3, 1]])
def test_the_sources_still_match_where_the_classes_are_renumbered(names):
    (x, y), (source, labels) = shifted(3, 0, classes=4), shifted(60, 100, classes=4)
    y, alone = np.array(names)[y], tr.TransferClassifier([(source, np.array(names)[labels])])
    test = shifted(50, 1, classes=4)[0]
    voting = VotingClassifier([("ours", alone)], voting="soft").fit(x, y)
    assert list(voting.predict(test)) == list(alone.fit(x, y).predict(test))
    chances = cross_val_predict(alone, x, y, cv=3, method="predict_proba")
    assert list(np.unique(y)[chances.argmax(1)]) == list(cross_val_predict(alone, x, y, cv=3))
