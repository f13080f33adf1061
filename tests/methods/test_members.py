"""The kernel ridge and the forest, against scikit-learn's."""

import lightgbm
import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge as TheirRidge
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.tree import DecisionTreeRegressor

import transfer_risk as tr
from tests.support import any_seed, shifted
from transfer_risk.core.arrays import unit_rows
from transfer_risk.methods import forest
from transfer_risk.methods.boosting import boost, boosted_forest
from transfer_risk.methods.categories import Narrowed
from transfer_risk.methods.kernel import Kernel, Scaler, on_centres, similarities, solve_ridge
from transfer_risk.methods.linear import RIDGES, logistic, ridge
from transfer_risk.methods.neighbours import nearest, skill_on_target, weights_of
from transfer_risk.methods.stack import stack_weights
from transfer_risk.outcomes.classes import softmax


def plain_rows(points):
    return Narrowed(points, np.empty(0, int), np.empty((0, 0)))


@any_seed
def test_the_kernel_ridge_and_its_held_out_scores_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    points, targets = np.float32(rng.normal(size=(40, 5)) / 2), np.float32(rng.normal(size=(40, 3)))
    ridges = rng.uniform(0.1, 1, 40)

    def theirs(rows):
        ridge = TheirRidge(kernel="rbf", gamma=0.5)
        return ridge.fit(points[rows], targets[rows], 1 / ridges[rows]).predict(points)

    known = points[:35]
    duals, unseen = solve_ridge(
        similarities(known, known), ridges[:35], targets[:35], slice(25, 35)
    )
    np.testing.assert_allclose(similarities(points, known) @ duals, theirs(slice(35)), atol=1e-3)
    np.testing.assert_allclose(unseen[9], theirs(slice(34))[34], atol=1e-3)


@any_seed
def test_copies_that_are_worth_one_row_give_the_ridge_of_the_rows_themselves(seed):
    rng = np.random.default_rng(seed)
    points, values = rng.normal(size=(15, 8)), rng.normal(size=15)
    wanted = RidgeCV(RIDGES, fit_intercept=False).fit(points, values).coef_
    thirds = np.full(45, 1 / 3)
    found = ridge(points.repeat(3, 0), values.repeat(3), thirds, thirds, RIDGES)
    np.testing.assert_allclose(found[:, 0], wanted, atol=1e-6)


@any_seed
def test_flattened_trees_predict_what_scikit_learns_do_for_a_target_row(seed):
    rng = np.random.default_rng(seed)
    marked = np.float32(np.c_[rng.normal(size=(80, 3)), rng.random(80) < 0.5])
    values = marked[:, 0] + 3 * marked[:, 3]
    trees = [DecisionTreeRegressor(max_depth=n, random_state=0).fit(marked, values) for n in (2, 9)]
    new = np.float32(rng.normal(size=(50, 3)))
    wanted = np.mean([tree.predict(np.c_[new, np.ones(50)]) for tree in trees], 0)
    found = forest.flatten(list(map(forest.tree_of, trees)), plain_rows(0 * new), ()).logits(new)
    np.testing.assert_allclose(found[:, 0], wanted, atol=1e-5)


@pytest.mark.parametrize("copies", [1, 3])
def test_a_forest_scores_each_row_without_having_seen_its_unit(copies):
    rng, units = np.random.default_rng(0), np.arange(400).repeat(copies)
    features, noise = rng.normal(size=(400, 4))[units], rng.normal(size=400)[units]
    worth = np.full(len(units), 1 / copies)
    grown, unseen = forest.bagged_forest(plain_rows(features), noise, units, worth)
    seen = np.corrcoef(grown.logits(features)[:, 0], noise)[0, 1]
    assert abs(np.corrcoef(unseen, noise)[0, 1]) < 0.15 < 0.6 < seen


@pytest.mark.parametrize("per_class", [1, 3])
def test_an_encoder_that_sees_only_backgrounds_has_less_skill(per_class):
    """Both encoders' clusters are pure, so the pool alone cannot tell them apart."""
    rng = np.random.default_rng(0)
    truths = np.arange(400) % 20
    labels = np.where(np.arange(400) < 20 * per_class, truths, -1)
    skills = []
    for clusters in (truths, rng.integers(5, size=400)):
        rows = unit_rows(rng.normal(size=(20, 32))[clusters] + 0.3 * rng.normal(size=(400, 32)))
        skills.append(skill_on_target(rows @ rows.T, nearest(rows @ rows.T, 5), labels, clusters))
    assert skills[0] == pytest.approx(1) and weights_of(np.array(skills))[1] < 0.1


def test_one_label_of_each_class_does_not_collapse_where_the_pool_has_no_vote(monkeypatch):
    monkeypatch.setattr("transfer_risk.methods.class_means.purity", lambda *_: 0.0)
    options = {"classes": 5, "noise": 3.0, "width": 256}
    pool, truths = shifted(40, 1, **options)
    model = tr.train(shifted(1, 2, **options), unlabelled=pool)
    assert tr.evaluate(model, (pool, truths)).accuracy > 0.5  # chance is 0.2


@pytest.mark.parametrize(
    ("classes", "present"), [("ab", [0, 1]), ("abc", [0, 1, 2]), ("abc", [0, 2]), ("", None)]
)
def test_stored_boosting_predicts_what_lightgbm_does_for_a_target_row(classes, present):
    rng = np.random.default_rng(0)
    marked = np.float32(np.c_[rng.normal(size=(300, 3)), rng.random(300) < 0.5])
    values, new = marked[:, 0] * marked[:, 1] + marked[:, 3], rng.normal(size=(50, 3))
    labels = np.take(present, np.digitize(values, [0.3, 1]), mode="clip") if classes else values
    options = {0: {}, 2: {"objective": "binary"}, 3: {"objective": "multiclass", "num_class": 3}}
    options = options[len(classes)] | {"verbosity": -1}
    fitted = lightgbm.train(options, lightgbm.Dataset(marked, labels), 20)
    wanted = fitted.predict(np.c_[new, np.ones(50)]).reshape(50, -1)
    stored = boosted_forest(fitted, plain_rows(0 * new), tuple(classes))
    found = stored.probabilities(new) if classes else stored.logits(new)
    np.testing.assert_allclose(found[:, -wanted.shape[1] :], wanted, atol=1e-5)


def test_no_boosted_leaf_holds_under_three_rows():
    rng = np.random.default_rng(0)
    points, labels = np.float32(rng.normal(size=(60, 3))), rng.integers(2, size=60)
    task = plain_rows(points), np.ones(60), labels, rng.exponential(size=60), ("a", "b")
    counts = np.bincount(boost(*task, {"min_data_in_leaf": 3}).leaves(points).ravel())
    assert counts[counts > 0].min() == 3


@any_seed
def test_the_logistic_member_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    (features, labels), weights = shifted(20, seed, classes=3, width=6), rng.uniform(0.5, 3, 60)
    theirs = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8, max_iter=999)
    wanted = theirs.fit(features, labels, weights).predict_proba(features)
    found = softmax(features @ logistic(features, labels, 3, weights, 2.0))
    np.testing.assert_allclose(found, wanted, atol=0.01)


def test_the_stack_finds_the_true_mix_from_many_labels_and_keeps_its_prior_with_none():
    rng, prior = np.random.default_rng(0), np.array([0.1, 0.1, 0.8])
    answers = rng.normal(size=(4000, 3, 1))
    truths = 0.7 * answers[:, 0] + 0.3 * answers[:, 1] + 0.3 * rng.normal(size=(4000, 1))
    np.testing.assert_allclose(
        stack_weights(answers, truths, prior, np.ones(4000)), [0.7, 0.3, 0], atol=0.02
    )
    np.testing.assert_allclose(
        stack_weights(answers[:0], truths[:0], prior, np.ones(0)), prior, atol=1e-6
    )


@any_seed
def test_a_kernel_on_centres_is_nearly_the_kernel_on_its_rows(seed):
    rng = np.random.default_rng(seed)
    points, new = rng.normal(size=(2, 200, 6)) / 6**0.5
    duals = np.linalg.solve(similarities(points, points) + np.eye(200), np.sin(2 * points[:, :1]))
    exact = Kernel.on_rows((), Scaler(np.zeros(6), np.ones(6), False), points, duals, np.zeros(1))
    kernel = on_centres(exact, np.arange(200))
    wanted = similarities(new, points) @ duals
    assert np.std(kernel.logits(new) - wanted) < 0.05 * wanted.std()
    assert len(kernel.landmarks) <= 50 and similarities(kernel.landmarks, points).max() < 0.9999


def test_with_every_row_labelled_smooth_noise_shows_no_skill():
    rng = np.random.default_rng(0)
    rows, labels = unit_rows(rng.normal(size=(300, 3))), rng.integers(3, size=300)
    assert skill_on_target(rows @ rows.T, nearest(rows @ rows.T, 5), labels, rows.argmax(1)) < 0.1
