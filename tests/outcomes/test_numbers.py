import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

import transfer_risk as tr
from tests.support import amounts, read_rows, sentences, write_rows
from transfer_risk.outcomes.registry import find_outcome

SOURCES = {"a": amounts(300, 1, level=50, scale=3), "b": amounts(300, 2, level=-9, scale=0.2)}
TEST = amounts(1000, 3, level=1000)


@pytest.mark.parametrize(
    ("labels", "outcome", "warns"),
    [
        (np.arange(40) * 1.1, "number", False),
        (["1,5", "2,25", "3", "7,1"], "number", False),
        ([0.5, 1, 1.5] * 9, "classes", False),
        (np.arange(40), "classes", False),
        (np.arange(40) ** 2, "number", False),
        (np.arange(40).repeat(3) ** 2, "classes", True),
        (["<0.5", *np.arange(1, 20) * 1.1], "number", False),
        (["1.5", "2.5", "3.5", "many"], "classes", False),
    ],
)
def test_the_outcome_is_told_from_the_labels(labels, outcome, warns):
    found, warnings = find_outcome("auto", map(str, labels))
    assert found.name == outcome
    assert ("--outcome number" in " ".join(warnings)) == warns


def test_sources_at_another_level_and_scale_halve_the_error_of_a_ridge_and_intervals_hold():
    ours, theirs, covered, held, widths = [], [], [], [], []
    for seed in range(10, 20):
        target = amounts(12, seed, level=1000)
        model = tr.train(target, sources=SOURCES)
        found, (low, high) = tr.evaluate(model, TEST), model.provenance["interval"]
        ours.append(found.error)
        theirs.append(np.mean((RidgeCV().fit(*target).predict(TEST[0]) - TEST[1]) ** 2) ** 0.5)
        covered.append(found.coverage)
        widths.append(high / low)
        held.append(low <= found.error <= high)
    assert np.mean(ours) < 0.65 * np.mean(theirs)
    assert 0.83 < np.mean(covered) < 0.97 and sum(held) >= 7
    assert np.median(widths) < 4


def test_a_source_with_shuffled_labels_gets_no_weight_and_the_risk_bounds_the_regret():
    features, values = amounts(300, 4)
    bad = {"bad": (features, np.random.default_rng(0).permutation(values))}
    ranking = tr.rank(amounts(30, 5), SOURCES | bad, unlabelled=TEST[0])
    assert ranking.sources[-1].name == "bad" and ranking.plan.sources["bad"] < 0.1
    assert ranking.plan.verdict == "transfer" and ranking.plan.expected_accuracy is None
    assert ranking.plan.expected_error < ranking.target_only_error
    by_name = {row.name: row for row in ranking.sources}
    # The source a lies 50 above the target, and its spread is three times as large.
    spread = TEST[1].std()
    assert by_name["a"].output_risk == pytest.approx(51.6**2 + (2 * spread) ** 2, rel=0.05)
    assert all(0 < row.output_risk <= row.regret for row in ranking.sources)


def test_with_no_labels_the_sources_answer_and_with_many_all_of_them_count():
    same = [amounts(300, 1), amounts(300, 2)]
    assert (
        tr.evaluate(tr.train(None, sources=same, unlabelled=TEST[0]), amounts(300, 3)).error < 0.9
    )
    few, many = (tr.evaluate(tr.train(amounts(n, 0, level=1000)), TEST).error for n in (60, 900))
    assert many < few < 1.1


def test_a_number_that_is_far_off_is_the_first_suspect():
    features, values = amounts(40, 0)
    values[7] += 12
    [first, *_] = tr.check((features, values), SOURCES).suspects
    assert first.row == 7 and float(first.suggested_label) == pytest.approx(values[7] - 12, abs=3)


def test_the_commands_predict_choose_and_measure(cli, tmp_path):
    def file(name, data):
        rows = [
            {"a": x[0], "b": x[1], "c": x[2], "price": round(y)} for x, y in zip(*data, strict=True)
        ]
        return write_rows(tmp_path / name, rows)

    target, test = (
        file("mine.csv", amounts(30, 0, 900, 99)),
        file("test.csv", amounts(50, 1, 900, 99)),
    )
    task = ["--target", target, "--label-column", "price", "--outcome", "number"]
    cli("train", *task, "-o", model := tmp_path / "model")
    cli("predict", model, test, "-o", tmp_path / "out.csv")
    rows, found = read_rows(tmp_path / "out.csv"), tr.predict(model, test)
    np.testing.assert_allclose([float(row["label"]) for row in rows], found.values, rtol=1e-6)
    assert (found.intervals[:, 0] < found.values).all() and list(rows[0])[2:] == ["low", "high"]
    truths = [float(row["price"]) for row in read_rows(test)]
    measured = cli("evaluate", model, test, "--report", tmp_path / "e.html", "--json").json
    assert measured["error"] == pytest.approx(np.mean((found.values - truths) ** 2) ** 0.5)
    chosen = cli("label-next", *task, "--unlabelled", test, "--count", 3, "--json").json
    assert len(list(map(float, chosen["suggested_labels"]))) == 3
    assert "no probability" in cli("predict", model, test, "--abstain", status=2).err


def test_images_and_texts_can_have_numbers(digits, text_encoder):
    files = sorted(digits.glob("printed/*/*"))
    values = np.array([int(file.parent.name) + 0.001 * n for n, file in enumerate(files)])
    options = {"encoders": ["gradients"], "settings": {"resize": {"size": 32}}}
    model = tr.train((files[::2], values[::2]), **options)
    assert tr.evaluate(model, (files[1::2], values[1::2])).r_squared > 0.7
    texts, labels = sentences(40)
    values = np.equal(labels, "good") + np.linspace(0, 0.01, 80)
    model = tr.train((texts[:60], values[:60]), encoders=[text_encoder])
    assert tr.evaluate(model, (texts[60:], values[60:])).r_squared > 0.5
