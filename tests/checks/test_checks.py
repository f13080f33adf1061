import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import transfer_risk as tr
from tests.support import read_rows, seeds, shifted, write_rows
from transfer_risk.checks.audit import audited_shares, guarantee
from transfer_risk.outcomes.classes import softmax


def draw(per_class, seed, named=8, **law):
    features, labels = shifted(per_class, seed, **{"noise": 1.2, "shift": 0.2} | law)
    return features[labels < named], labels[labels < named]


def test_classes_that_nobody_named_are_found_counted_and_rejected(tmp_path):
    task = {"target": draw(10, 0, 6), "sources": [draw(60, 100, 6)]}
    pool, (new, truths) = draw(40, 1)[0], draw(40, 2)
    found = tr.predict(tr.train(**task, unlabelled=pool), new, reject_unfamiliar=True)
    assert roc_auc_score(truths >= 6, found.unfamiliarity) > 0.95
    assert np.mean(np.equal(found.labels, None) == (truths >= 6)) > 0.88
    mixed, clean = (tr.rank(**task, unlabelled=one, risks=False) for one in (pool, pool[:240]))
    assert mixed.unfamiliar_share == pytest.approx(0.25, abs=0.08) and clean.unfamiliar_share == 0
    assert any("fits no class" in text for text in mixed.warnings) and not clean.warnings
    chosen = tr.label_next(**task, unlabelled=pool, count=4).indices
    assert {row // 40 for row in chosen} >= {6, 7}
    clusters = tr.check(**task, unlabelled=pool, report=tmp_path / "page.html").unfamiliar
    assert np.mean([int(name) >= 240 for names in clusters for name in names]) > 0.8


def test_none_of_these_is_no_class_and_teaches_the_model():
    target, pool, (new, truths) = draw(5, 0, 6), draw(30, 1)[0], draw(30, 2)
    answered = [target, (pool[180::10], ["none of these"] * 6)]
    before, after = (tr.train(one, unlabelled=pool) for one in (target, answered))
    assert after.classes == before.classes
    strange = [tr.predict(one, new[truths >= 6]).unfamiliarity.mean() for one in (before, after)]
    assert 1 - strange[1] < (1 - strange[0]) / 10


def test_wrong_labels_are_suspected_and_clean_ones_are_not():
    features, truths = draw(10, 0)
    given, sources = truths.copy(), [draw(60, 100)]
    given[::5] = (truths[::5] + 3) % 8
    found = tr.check((features, given), sources, unlabelled=draw(20, 1)[0])
    assert len(found.doubt) == 80 and sorted(one.row for one in found.suspects) == [
        *range(0, 80, 5)
    ]
    assert all(one.suggested_label == str(truths[one.row]) for one in found.suspects)
    assert not tr.check((features, truths), sources).suspects
    ranking = tr.rank((features, given), sources, risks=False)
    accuracy = tr.evaluate(tr.train((features, given), sources=sources), draw(50, 2)).accuracy
    assert ranking.plan.interval[1] >= accuracy and "16 labels" in ranking.warnings[0]


def test_copies_conflicts_and_a_misspelt_class_are_named(cli, tmp_path):
    features, labels = draw(10, 0, 2)
    names = [*np.array(["forest", "mountain"])[labels], "forest", "forest"]
    names[15] = "mountian"
    rows = zip(np.r_[features, features[[0, 19]]].tolist(), names, strict=True)
    path = write_rows(tmp_path / "set.csv", [{"features": x, "label": y} for x, y in rows])
    found = cli("check", "--target", path, "--json").json
    assert (found["copies"], found["conflicts"]) == ([["0", "20"]], [["19", "21"]])
    assert found["misspelt"] == {"mountian": "mountain"} and found["suspects"][0]["row"] == 15
    assert "set.csv, line 17: the label 'mountian'" in cli("rank", "--target", path).err


def test_a_promised_precision_is_seldom_broken_and_frees_most_of_what_it_could():
    rng, broken, shares = np.random.default_rng(0), [], []
    for _ in range(200):
        sure = 1 - rng.random(300) ** 6 / 2
        found = guarantee(sure, rng.random(300) < sure, 0.95, sure)
        # Above a threshold, the true precision has a closed form.
        broken.append(found.threshold is not None and (1 - found.threshold) / 7 > 0.05)
        shares.append(found.share)
    assert np.mean(broken) <= 0.1 and np.mean(shares) > 0.8 * 0.7 ** (1 / 6)


def test_a_promise_holds_however_often_it_is_asked_for():
    """The precision is just too low, and the audit grows until it gets a promise."""
    rng, sure, promised = np.random.default_rng(0), np.linspace(0.9, 0.99, 1000), []
    for _ in range(300):
        right, drawn = rng.random(1000) < 0.945, rng.permutation(sure)
        asked = (guarantee(drawn[:n], right[:n], 0.95, sure) for n in range(40, 1001, 60))
        promised.append(any(found.threshold is not None for found in asked))
    assert np.mean(promised) <= 0.1


def test_the_size_of_audit_that_the_message_names_is_enough():
    sure = np.linspace(0.6, 0.9, 100)
    refusal = guarantee(sure[::3], sure[::3] > 0, 0.95, sure).message
    least = int(re.search(r"takes about (\d+)", refusal)[1])
    assert guarantee(sure[:least], sure[:least] > 0, 0.95, sure).threshold is not None
    assert binomtest(least, least, 0.95, "greater").pvalue <= 0.1


def test_the_class_shares_intervals_hold_at_less_width_than_counting():
    rng, truth = np.random.default_rng(0), np.array([0.6, 0.3, 0.1])
    marks = np.eye(3)[rng.choice(3, 20_000, p=truth)]
    chances = softmax(5 * marks + 1.5 * rng.normal(size=marks.shape) + [0, 0, 1])
    audits = rng.integers(20_000, size=(200, 200))
    _, low, high = np.array([audited_shares(chances[n], marks[n], chances) for n in audits]).T
    assert np.mean((truth >= low.T) & (truth <= high.T)) > 0.88
    assert np.mean(high - low) < 0.55 * np.mean(3.29 * np.sqrt(truth * (1 - truth) / 200))


def test_an_audit_is_drawn_labelled_and_turned_into_a_threshold(cli, tmp_path):
    (pool, truths), model, audit = draw(60, 1, noise=2), tmp_path / "model", tmp_path / "audit.csv"
    np.save(path := tmp_path / "pool.npy", pool)
    tr.train(draw(10, 0, noise=2), unlabelled=pool, output=model)
    cli("label-next", "--unlabelled", path, "--random", "--count", 200, "-o", audit)
    rows = read_rows(audit)
    assert not any(row["suggested_label"] for row in rows)
    write_rows(audit, [row | {"label": truths[int(row["row"])]} for row in rows])
    found = cli("evaluate", model, audit, "--precision", 0.9, "--unlabelled", path, "--json").json
    labels = np.array(tr.predict(model, pool, abstain=found["guarantee"]["threshold"]).labels)
    given = np.not_equal(labels, None)
    assert given.mean() == found["guarantee"]["share"] > 0.5
    assert np.mean(labels[given] == truths[given].astype(str)) > 0.9
    assert sum(low <= 1 / 8 <= high for _, low, high in found["class_shares"].values()) >= 7
    with pytest.raises(tr.InputError, match="cannot audit"):
        tr.evaluate(model, draw(10, 0, noise=2), precision=0.9)


@seeds
def test_a_new_domain_is_drift_and_new_class_shares_are_not(seed):
    model = tr.train(draw(5, 0), unlabelled=draw(40, 1)[0])
    same, skewed = draw(25, 10 + seed)[0], draw([130] + [10] * 7, 20 + seed)[0]
    found = [tr.monitor(model, new) for new in (same, skewed, draw(25, 100 * seed + 100)[0])]
    assert [one.drifted for one in found] == [False, False, True]
    assert found[0].output_risk < 0.05 and found[1].output_risk == pytest.approx(0.525, abs=0.05)
    assert found[0].interval[0] <= tr.evaluate(model, draw(25, 10 + seed)).accuracy


def test_drift_sets_the_exit_status_and_an_older_model_says_what_to_do(cli, tmp_path):
    model = tr.train(draw(5, 0), unlabelled=draw(40, 1)[0], output=tmp_path / "model")
    np.save(new := tmp_path / "new.npy", draw(25, 100)[0])
    assert "have drifted" in cli("monitor", tmp_path / "model", new).out
    cli("monitor", tmp_path / "model", new, "--fail-on-drift", status=1)
    tr.save_model(replace(model, reference=None), tmp_path / "older")
    assert "Train it again" in cli("monitor", tmp_path / "older", new, status=2).err


def test_predictions_that_collapse_onto_one_class_get_a_warning():
    pool = draw([300] + [5] * 7, 1)[0]
    warnings = tr.train(draw(3, 0), unlabelled=pool).provenance["warnings"]
    assert any("of the pool in the class '0'" in text for text in warnings)
