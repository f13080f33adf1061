import html

import numpy as np
import pytest
from scipy.stats import binom, binomtest
from sklearn import metrics

import transfer_risk as tr
from tests.support import shifted

TEST = shifted(np.arange(20, 100, 10), 2)


@pytest.fixture(scope="module")
def model():
    return tr.train(shifted(3, 3), shifted(60, 100), unlabelled=shifted(30, 1)[0])


def test_the_figures_agree_with_scikit_learn_and_scipy(model):
    found, predicted = tr.evaluate(model, TEST), np.array(tr.predict(model, TEST[0]).labels, int)
    hits, matrix = int(np.sum(predicted == TEST[1])), metrics.confusion_matrix(TEST[1], predicted)
    assert found.accuracy == metrics.accuracy_score(TEST[1], predicted)
    assert found.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(TEST[1], predicted)
    )
    assert found.interval == pytest.approx(binomtest(hits, 440).proportion_ci(0.9, "wilson"))
    precisions = metrics.precision_score(TEST[1], predicted, average=None)
    assert [one.precision for one in found.by_class.values()] == pytest.approx(precisions)
    assert all(matrix[int(a), int(b)] == count for a, b, count in found.confusions)
    assert sum(count for *_, count in found.confusions) == 440 - hits
    sure = tr.predict(model, TEST[0]).probabilities.max(1)
    worst = metrics.recall_score(TEST[1], predicted, average=None).argmin()
    assert found.mistakes[0].label == found.worst_first()[0][0] == str(worst)
    assert found.mistakes[0].probability == sure[(predicted != TEST[1]) & (TEST[1] == worst)].max()


def test_two_models_differ_only_beyond_noise(model):
    weak = tr.train(shifted(1, 3))
    right = [np.array(tr.predict(m, TEST[0]).labels, int) == TEST[1] for m in (model, weak)]
    wins, losses = np.sum(right[0] & ~right[1]), np.sum(right[1] & ~right[0])
    found = tr.evaluate(model, TEST, against=weak).comparison
    assert found.beyond_noise and found.p_value == pytest.approx(
        2 * binom.cdf(losses, wins + losses, 0.5)
    )
    assert not tr.evaluate(model, TEST, against=model).comparison.beyond_noise


def test_examples_that_were_trained_on_are_counted(model, tmp_path):
    tr.save_model(model, tmp_path / "model")
    mixed = tuple(
        np.r_[a, b, c] for a, b, c in zip(TEST, shifted(3, 3), shifted(60, 100), strict=True)
    )
    found = tr.evaluate(tmp_path / "model", mixed)
    assert found.trained_on == 24 + 480 and "trained on 504" in found.warnings[0]
    assert tr.evaluate(model, TEST).warnings == []


def test_probabilities_are_calibrated_and_abstaining_removes_mistakes():
    model = tr.train(shifted(10, 3), shifted(60, 100), unlabelled=shifted(30, 1)[0])
    features, labels = shifted(400, 2)
    assert tr.evaluate(model, (features, labels)).calibration_error < 0.08
    kept = np.array(tr.predict(model, features, abstain=0.9).labels, float)
    assert (
        0.2 < np.isfinite(kept).mean() < 0.95
        and np.mean((kept == labels)[np.isfinite(kept)]) > 0.95
    )


def test_the_command_gives_a_table_json_and_a_page(cli, digits, small, tmp_path):
    model, page = tmp_path / "model", tmp_path / "page.html"
    cli("train", "--target", digits / "few", "-o", model, *small)
    found = cli("evaluate", model, digits / "signs", "--json", "--report", page).json
    assert f"Accuracy is {found['accuracy']:.1%}" in cli("evaluate", model, digits / "signs").out
    assert found["mistakes"][0]["name"] in html.unescape(page.read_text())
    assert "within noise" in cli("evaluate", model, model, digits / "signs").out
