"""Reasons against Shapley values that are computed the long way, from the training rows."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import transfer_risk as tr
from tests.support import amounts, any_seed, patients, sentences
from transfer_risk.data.profile import Profile
from transfer_risk.engine.columns import places_of, scores_of
from transfer_risk.methods.explaining import Explainer


def shapley(answer, rows, background, places):
    """Average each column's gain over every order of the columns and every background row."""
    values, effects = {}, np.zeros((len(rows), len(places)))

    def value(columns):
        if columns not in values:
            kept = np.isin(np.arange(rows.shape[1]), [n for one in columns for n in places[one]])
            mixed = np.where(kept, rows[:, None], background).reshape(-1, rows.shape[1])
            values[columns] = answer(mixed).reshape(len(rows), -1).mean(1)
        return values[columns]

    orders = list(permutations(range(len(places))))
    for order in orders:
        for turn, column in enumerate(order):
            effects[:, column] += value(frozenset(order[: turn + 1])) - value(
                frozenset(order[:turn])
            )
    return effects / len(orders)


@any_seed
@pytest.mark.parametrize("width", [3, 6])
def test_effects_are_exact_where_columns_interact_in_pairs(width, seed):
    rng = np.random.default_rng(seed)
    slopes, pairs = rng.normal(size=width), np.triu(rng.normal(size=(width, width)), 1)

    def answer(rows):
        return np.tanh(rows) @ slopes + np.sum(rows @ pairs * rows, 1)

    # Every mix of signs, so that the columns are independent and their means are 0.
    background = np.float32(np.indices([2] * width).reshape(width, -1).T * 2 - 1)
    zeros, rows = np.zeros(width), np.float32(rng.normal(size=(5, width)))
    profile = Profile(zeros, zeros + 1, zeros, zeros, zeros, background, zeros, zeros, zeros)
    places = {str(n): np.array([n]) for n in range(width)}
    found = Explainer(lambda x: answer(x)[:, None], 0, places, profile, {}).effects(rows)
    np.testing.assert_allclose(
        found, shapley(answer, rows, background, list(places.values())), atol=1e-4
    )


@pytest.mark.parametrize("extra", [0, 2])
def test_a_stored_models_reasons_are_near_the_exact_ones(extra, tmp_path):
    rows = patients(340).assign(
        **{f"noise {'ab'[n]}": np.random.default_rng(n).random(340) for n in range(extra)}
    )
    tr.train(rows[:300], positive="ill", output=tmp_path / "model")
    model = tr.load_model(tmp_path / "model")
    places, features = places_of(model), tr.embed(rows, model)
    exact = shapley(
        lambda x: scores_of(model)(x)[:, 0], features[300:], features[:100], list(places.values())
    )
    found = tr.predict(model, rows[300:], explain=True)
    firsts = np.array([list(places).index(reasons[0][0]) for reasons in found.reasons])
    effects = np.array([reasons[0][1] for reasons in found.reasons])
    assert np.mean(firsts == np.abs(exact).argmax(1)) >= 0.9
    assert np.abs(effects - exact[np.arange(40), firsts]).mean() < 0.25 * np.abs(effects).mean()
    assert found.reason_values[0][0] == str(rows[found.reasons[0][0][0]][300])
    assert all(np.diff(np.abs([effect for _, effect in one])).max() <= 0 for one in found.reasons)
    assert tr.predict(model, rows[307:308], explain=True).reasons[0] == found.reasons[7]


def test_the_one_column_that_decides_comes_first_among_thirty():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        rng.normal(size=(1500, 30)), columns=[a + b for a in "abcdef" for b in "vwxyz"]
    )
    rows["cy"] = np.exp(rows["cy"])
    model = tr.train(rows.assign(label=rows["cy"] > 1)[:500])
    reasons = tr.predict(model, rows[500:], explain=True).reasons
    assert np.mean([one[0][0] == "cy" for one in reasons]) >= 0.95
    assert next(iter(model.provenance["columns"])) == "cy"


def test_a_number_is_explained_in_its_own_unit():
    features = amounts(400, 0)[0]
    model = tr.train((features[:300], 100 + 20 * features[:300, 4]))
    reasons = tr.predict(model, features[300:], explain=True).reasons
    effects = [dict(one).get("f4", 0) for one in reasons]
    np.testing.assert_allclose(effects, 20 * (features[300:, 4] - features[:300, 4].mean()), atol=2)


@pytest.mark.slow
def test_text_is_refused_by_itself_and_is_one_column_of_a_table(text_encoder):
    texts, labels = sentences(30)
    with pytest.raises(tr.InputError, match="not yet for text"):
        tr.predict(tr.train((texts, labels), encoders=[text_encoder]), texts, explain=True)
    rows = pd.DataFrame(
        {"note": texts, "size": np.random.default_rng(0).random(60), "label": labels}
    )
    model = tr.train(rows, encoders=[text_encoder])
    found = tr.predict(model, rows, explain=True)
    assert np.mean([one[0][0] == "note" for one in found.reasons]) > 0.7
    assert not tr.monitor(model, rows).columns
