"""A category of many values, for trees and for linear models."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import transfer_risk as tr
from tests.support import any_seed
from transfer_risk.core.arrays import one_hot
from transfer_risk.methods.categories import Narrowed, WideCategories
from transfer_risk.methods.linear import RIDGES, logistic, ridge

WIDE = WideCategories(33, (slice(2, 32),))


def marked_rows(rng, count):
    towns = rng.integers(-1, 30, count)
    numbers = rng.normal(size=(count, 3))
    return np.float32(np.c_[numbers[:, :2], one_hot(towns, 30), numbers[:, 2]]), towns


@any_seed
def test_an_effect_is_a_shrunken_mean_and_no_row_sees_its_own_unit(seed):
    rng = np.random.default_rng(seed)
    (features, towns), gaps = marked_rows(rng, 200), rng.normal(size=(200, 1))
    units, worth = np.arange(200) // 4, np.ones(200)
    found = Narrowed.of(WIDE, features, gaps, units, worth)
    by_town = pd.Series(gaps[:, 0]).groupby(towns)
    wanted = (by_town.transform("sum") / (by_town.transform("size") + 10)).where(towns >= 0, 0)
    np.testing.assert_allclose((features @ found.effects)[:, 0], wanted, atol=1e-6)
    poisoned = Narrowed.of(WIDE, features, gaps + 99 * (units == 7)[:, None], units, worth)
    np.testing.assert_array_equal(poisoned.points[units == 7], found.points[units == 7])
    assert not np.array_equal(poisoned.points, found.points)


@any_seed
def test_sparse_rows_give_the_linear_models_of_dense_ones(seed):
    rng = np.random.default_rng(seed)
    dense, labels, ones = marked_rows(rng, 120)[0], rng.integers(3, size=120), np.ones(120)
    sparse = WIDE.sparse(dense[:, WIDE.plain], WIDE.places(dense), np.ones(33))
    np.testing.assert_array_equal(sparse.toarray(), dense)
    fits = [logistic(rows, labels, 3, ones, 1.0) for rows in (sparse, dense)]
    np.testing.assert_allclose(*fits, atol=0.02)
    fits = [ridge(rows, 1.0 * labels, ones, ones, RIDGES) for rows in (sparse, dense)]
    np.testing.assert_allclose(*fits, atol=1e-6)


def shops(count, seed, classes):
    """A town sets the sign of the slope, which no linear model of the marks can learn."""
    rng, signs = np.random.default_rng(seed), np.resize([0.2, 2.0], 100)
    towns, sizes = rng.integers(100, size=count), rng.normal(size=count)
    values = (signs[towns] - 1.1) * sizes + signs[towns] + 0.1 * rng.normal(size=count)
    labels = np.digitize(values, [0.2, 2.0][: classes - 1]) if classes else values
    return pd.DataFrame({"size": sizes, "town": [f"t{town}" for town in towns], "label": labels})


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_trees_learn_a_wide_category_and_keep_it_in_a_file_and_in_onnx(classes, tmp_path):
    tr.train(shops(300, 0, classes), shops(2000, 1, classes), output=(model := tmp_path / "model"))
    new = shops(500, 2, classes)
    found = tr.evaluate(model, new)
    assert found.accuracy > 0.9 if classes else found.r_squared > 0.95
    new.loc[0, "town"] = "unheard of"
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "model.onnx"))
    feed = {"features": np.float32(new[["size"]]), "categories": new[["town"]].to_numpy(object)}
    [exported] = session.run(["probabilities" if classes else "values"], feed)
    ours = tr.predict(model, new)
    wanted = ours.probabilities if classes else ours.values
    np.testing.assert_allclose(exported.reshape(wanted.shape), wanted, atol=1e-4)


def test_the_order_of_the_rows_changes_no_effect():
    rows, new = shops(900, 0, 2), shops(50, 1, 2)
    found = [tr.predict(tr.train(one), new).probabilities for one in (rows, rows[::-1])]
    np.testing.assert_allclose(*found, atol=1e-3)
