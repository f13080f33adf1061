import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import transfer_risk as tr
from tests.support import seeds, shifted
from transfer_risk.engine.lesson import Lesson
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.members import evened_linear
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods import summaries
from transfer_risk.methods.class_means import MeansLearner
from transfer_risk.methods.whitening import Geometry, whiten

pytestmark = pytest.mark.slow  # each claim takes many fits

SOURCES = {"a": shifted(60, 100), "b": shifted(60, 200)}
POOL, TEST = shifted(40, 1)[0], shifted(200, 2)


def accuracy(sources, labels=3, test=TEST, pool=POOL):
    """Return the mean over a few draws of the labels."""
    models = (tr.train(shifted(labels, n), sources=sources, unlabelled=pool) for n in range(3, 7))
    return np.mean([tr.evaluate(model, test).accuracy for model in models])


def test_a_small_set_keeps_its_residuals_in_place_of_their_scatter():
    features, labels = shifted(5, 0, classes=3)
    found = summaries.summarise(features, np.arange(15), labels, np.arange(3), 3)
    wanted = sum(4 * np.cov(features[labels == label].T) for label in range(3))
    np.testing.assert_allclose(found.residuals.T @ found.residuals, wanted, atol=1e-2)


@seeds
def test_streamed_summaries_equal_the_textbook_ones(seed, monkeypatch):
    monkeypatch.setattr(summaries, "_ROWS_PER_JOB", 17)
    features, labels = shifted(20, seed, classes=3)
    found = summaries.summarise(features + 100, np.arange(60), labels, np.arange(3), 3)
    parts = [features[labels == label] for label in range(3)]
    np.testing.assert_allclose(found.means - 100, [part.mean(0) for part in parts], atol=1e-4)
    np.testing.assert_allclose(found.scatter, sum(19 * np.cov(part.T) for part in parts), atol=1e-2)


def test_with_thousands_of_uneven_labels_it_is_as_good_as_discriminant_analysis():
    mixing = np.eye(48) + np.random.default_rng(0).normal(size=(48, 48)) / 7
    sizes = np.array([1500, 800, 400, 200, 100, 100, 50, 50])
    (x, y), (xt, yt) = (shifted(sizes, seed, noise=3) for seed in (3, 4))
    best = LinearDiscriminantAnalysis().fit(x @ mixing, y).score(xt @ mixing, yt)
    assert tr.evaluate(tr.train((x @ mixing, y)), (xt @ mixing, yt)).accuracy > best - 0.02


def test_it_beats_the_script_and_gains_from_each_ingredient():
    xs, ys = (np.concatenate(side) for side in zip(*SOURCES.values(), strict=True))
    script = []
    for xt, yt in (shifted(3, n) for n in range(3, 7)):
        weights = np.r_[np.ones(len(ys)), np.full(len(yt), len(ys) / len(yt))]
        model = LogisticRegression(C=10).fit(normalize(np.r_[xs, xt]), np.r_[ys, yt], weights)
        script.append(model.score(normalize(TEST[0]), TEST[1]))
    whole = accuracy(SOURCES)
    assert whole > np.mean(script) + 0.03
    assert whole > accuracy(SOURCES, pool=None) > accuracy({"a": SOURCES["a"]}, pool=None)
    assert accuracy({}) > accuracy({}, pool=None)


@pytest.mark.parametrize("good", [{}, SOURCES], ids=["alone", "beside good ones"])
@pytest.mark.parametrize("damage", ["random labels", "shuffled names", "other classes"])
def test_a_bad_source_costs_at_most_a_point(damage, good):
    features, labels = shifted(200, 300)
    labels = {
        "random labels": np.random.default_rng(0).permutation(labels),
        "shuffled names": (labels + 1) % 8,
        "other classes": labels + 10,
    }[damage]
    assert accuracy(good | {"bad": (features, labels)}) >= accuracy(good) - 0.01


def test_sources_with_some_of_the_classes_add_up():
    (xa, ya), (xb, yb) = SOURCES.values()
    parts = {"low": (xa[ya < 5], ya[ya < 5]), "high": (xb[yb > 2], yb[yb > 2])}
    assert accuracy(parts, 1) > accuracy({"low": parts["low"]}, 1) > accuracy({}, 1)


def test_a_skewed_pool_is_recognised_and_used():
    sizes = np.array([200, 100, 50, 30, 20, 20, 20, 20])
    pool, test = shifted(sizes, 1)[0], shifted(4 * sizes, 2)
    ranking = tr.rank(shifted(3, 3), SOURCES, unlabelled=pool, risks=False)
    np.testing.assert_allclose(list(ranking.class_shares.values()), sizes / sizes.sum(), atol=0.06)
    assert accuracy(SOURCES, test=test, pool=pool) > accuracy(SOURCES, test=test, pool=None)


def test_a_class_with_no_label_yet_is_kept_on_request():
    some = tuple(side[:12] for side in shifted(2, 3))
    keep = {"plan": {"keep_source_classes": True}}
    assert tr.train(some, sources=SOURCES).classes == tuple("012345")
    model = tr.train(some, sources=SOURCES, unlabelled=POOL, settings=keep)
    assert tr.evaluate(model, TEST).by_class["7"].recall > 0.6


def test_a_prediction_ignores_the_rest_of_its_batch():
    model = tr.train(shifted(3, 3), sources=SOURCES, unlabelled=POOL)
    alone, among = (tr.predict(model, rows).probabilities[0] for rows in (TEST[0][:1], TEST[0]))
    np.testing.assert_allclose(alone, among, atol=1e-12)


def test_of_two_encoders_the_informative_one_gets_the_weight(digits, weights, tmp_path):
    from safetensors.numpy import load_file, save_file

    state = load_file(weights)
    save_file(state | {"conv1.weight": 0 * state["conv1.weight"]}, tmp_path / "blind.safetensors")
    encoders = [f"{tmp_path}/blind.safetensors@resnet18", "gradients"]
    model = tr.train(
        digits / "few", digits / "printed", encoders=encoders, settings={"resize": {"size": 32}}
    )
    assert model.provenance["encoders"]["gradients"] > 0.95
    assert tr.evaluate(model, digits / "rest").accuracy > 0.8


def test_an_encoder_whose_skill_stays_in_the_source_loses_its_weight():
    (source, labels), (pool, _) = shifted(40, 100, noise=1), shifted(30, 1, noise=1)
    noise = np.random.default_rng(0).normal(size=pool.shape).astype(np.float32)
    summary = summaries.summarise(source, np.arange(len(labels)), labels, np.arange(8), 8)
    spaces = [whiten(Geometry.of(rows), [summary], 8) for rows in (pool, noise)]
    form = MeansLearner(spaces, tuple("abcdefgh"), np.ones(2))
    assert form.fit(np.full(len(pool), -1)).encoder_weights[0] > 0.95


@seeds
def test_labels_from_the_border_of_two_classes_do_not_discredit_a_good_source(seed):
    source = shifted(200, 100, classes=2, noise=2)
    (pool, truth), test = (shifted(n, seed + n, classes=2, noise=2) for n in (300, 200))
    before = tr.train(None, source, unlabelled=pool)
    order = np.argsort(tr.predict(before, pool).probabilities.max(1))
    hardest = np.r_[order[truth[order] == 0][:4], order[truth[order] == 1][:4]]
    labelled, rest = (pool[hardest], truth[hardest]), np.delete(pool, hardest, 0)
    after = tr.train(labelled, source, unlabelled=rest)
    assert sum(after.provenance["sources"].values()) > 0.5
    assert tr.evaluate(after, test).accuracy > tr.evaluate(before, test).accuracy - 0.03


@seeds
def test_swapped_names_do_not_overrule_one_label_of_each_of_two_classes(seed):
    features, labels = shifted(200, 100, classes=2, noise=2)
    target, pool, test = (shifted(n, seed + n, classes=2, noise=2) for n in (1, 40, 80))
    alone, misled = (
        tr.evaluate(tr.train(target, sources=sources, unlabelled=pool[0]), test).accuracy
        for sources in ([], [(features, 1 - labels)])
    )
    assert misled >= alone - 0.01


def gaussians(sizes, seed, classes=5, noise=3.5, shift=0.0):
    """Classes in 64 dimensions. A source has them shifted."""
    own, moved = (np.random.default_rng(n).normal(size=(classes, 64)) for n in (7, 8))
    labels = np.repeat(np.arange(classes), sizes)
    spread = np.random.default_rng(seed).normal(size=(len(labels), 64))
    return np.float32((own + shift * moved)[labels] + noise * spread), labels


def fitted(target, sources, sizes=200, **law):
    """Return the accuracy and the provenance, where the pool has these class sizes."""
    model = tr.train(target, sources=sources, unlabelled=gaussians(sizes, 2, **law)[0])
    test = gaussians(4 * np.array(sizes), 3, **law)
    return tr.evaluate(model, test).accuracy, model.provenance


GOOD = {"good": gaussians(100, 1, shift=0.4)}


def test_a_thousand_more_labels_of_one_class_do_not_hurt():
    changes = []
    for seed in range(10, 13):
        few, more = gaussians(3, seed), gaussians([1000, 0, 0, 0, 0], 20)
        after, facts = fitted([few, more], GOOD)
        changes.append(after - fitted(few, GOOD)[0])
        assert facts["sources"]["good"] > 0.9
    assert np.mean(changes) > -0.01


@pytest.mark.parametrize("labels", [3, [297, 3], 50])
def test_a_rare_class_is_handled_however_the_labels_were_drawn(labels):
    law = {"classes": 2, "noise": 3}
    source = gaussians(250, 1, shift=0.4, **law)
    found = [
        fitted(gaussians(labels, seed, **law), [source], [990, 10], **law) for seed in (10, 11, 12)
    ]
    assert min(accuracy for accuracy, _ in found) > 0.985
    assert np.mean([facts["expected_accuracy"] for _, facts in found]) > 0.96


@pytest.mark.parametrize("jitter", [0.3, 1, 3.5])
def test_a_source_of_jittered_copies_gets_no_weight(jitter):
    features, labels = target = gaussians(3, 10)
    noise = jitter * np.random.default_rng(0).normal(size=(450, 64))
    copies = {"copies": (features.repeat(30, 0) + noise, labels.repeat(30))}
    accuracy, facts = fitted(target, GOOD | copies)
    assert facts["sources"]["copies"] == 0 and accuracy > fitted(target, GOOD)[0] - 0.005


@pytest.mark.parametrize("classes", [2, 5])
def test_on_pure_noise_the_forecast_is_near_chance(classes):
    def forecast(rng):
        target = rng.normal(size=(10 * classes, 64)), np.arange(10 * classes) % classes
        model = tr.train(target, unlabelled=rng.normal(size=(1000, 64)))
        return model.provenance["expected_accuracy"]

    found = np.mean([forecast(np.random.default_rng(seed)) for seed in range(8)])
    assert found == pytest.approx(1 / classes, abs=0.05)


def test_a_class_of_several_clusters_is_not_taken_for_its_mean():
    def crossed(count, seed):
        rng = np.random.default_rng(seed)
        signs = rng.choice([-1, 1], (count, 2))
        features = rng.normal(size=(count, 40)) + 2 * signs.repeat(20, 1) + [1] * 40
        return features, 1 * (signs[:, 0] == signs[:, 1])

    assert tr.evaluate(tr.train(crossed(80, 0)), crossed(400, 1)).accuracy > 0.95


def test_raw_columns_do_as_well_in_any_unit():
    features, labels = load_wine(return_X_y=True)
    source, target, test = np.array_split(np.random.default_rng(0).permutation(178), [60, 75])
    for units in (1, np.geomspace(1000, 0.001, 13)):
        parts = [(features[rows] * units, labels[rows]) for rows in (target, source, test)]
        assert tr.evaluate(tr.train(*parts[:2]), parts[2]).accuracy > 0.93


def test_the_evened_member_is_not_swayed_by_the_shares_of_a_few_labels():
    """A level of the target's own would learn that only these labels' classes occur."""
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    centres = rng.normal(size=(12, 64))

    def draw(labels):
        return (centres[labels] + 2.5 * rng.normal(size=(len(labels), 64))), labels

    source, test = draw(np.arange(600) % 12), draw(np.arange(1200) % 12)
    target = draw(rng.integers(12, size=8))
    task = read_task(Workspace(tr.Settings()), target, {"a": source}, draw(np.arange(240) % 12)[0])
    evened = evened_linear.fit(Lesson(Materials(task), task.plan(task.sources))).predictor
    ours = np.array(task.classes, int)[evened.logits(test[0]).argmax(1)]
    rows, labels = np.r_[source[0], target[0]], np.r_[source[1], target[1]]
    script = LogisticRegression(C=1 / 0.3, max_iter=1000)
    script.fit(rows / target[0].std() / 8, labels, np.r_[np.ones(600), np.full(8, 75)])
    assert np.mean(ours == script.predict(test[0] / target[0].std() / 8)) > 0.95
