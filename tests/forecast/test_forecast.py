from dataclasses import replace

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import seeds, shifted
from transfer_risk.forecast.calibration import estimate, fit
from transfer_risk.forecast.evidence import Census, gather
from transfer_risk.forecast.goal import labels_for_goal
from transfer_risk.forecast.trial import Trial
from transfer_risk.outcomes.classes import softmax, wilson_interval

SOURCES = {"a": shifted(60, 100), "b": shifted(60, 200), "c": shifted(60, 300)}
POOL, TEST = shifted(30, 1)[0], shifted(200, 2)


def rank(target, sources=SOURCES, pool=POOL, **options):
    return tr.rank(target, sources, unlabelled=pool, risks=False, **options)


def holds(interval, accuracy):
    return interval[0] <= accuracy <= interval[1]


def simulated(rng, labels=30):
    """Logits whose true temperature is unknown, so that the accuracy has a closed form."""
    logits = rng.normal(size=(400, 4)) * rng.uniform(1, 5)
    chances = softmax(logits)
    drawn = (chances.cumsum(1) < rng.random((400, 1))).sum(1)
    rows, truths = np.arange(400), drawn[:labels]
    scores, held = logits * rng.uniform(0.3, 3), rows[:labels]
    trial = Trial(rows, scores, truths, held, held, "new rows like these", True)
    census = Census(tuple("abcd"), np.bincount(truths), np.full(4, 0.25), True, False, True)
    evidence = gather(trial, np.ones(labels), census)
    return evidence, chances.max(1).mean(), 1.0


@pytest.mark.slow
def test_a_fitted_interval_covers_new_tasks_and_many_labels_overrule_a_wrong_prior():
    rng = np.random.default_rng(0)
    fits = {"checked": (fitted := fit([simulated(rng) for _ in range(150)]))}
    cases = [simulated(rng) for _ in range(150)]
    assert 0.85 < np.mean([holds(estimate(e, fits)[1], truth) for e, truth, _ in cases]) < 1
    evidence, truth, _ = simulated(rng, labels=400)
    wrong = {"checked": replace(fitted, weights={"level": -1.0})}
    assert estimate(evidence, wrong)[0] == pytest.approx(truth, abs=0.04)


@pytest.mark.parametrize("labels", [0, 1, 3, 10])
def test_the_interval_holds_on_a_family_that_the_calibration_never_saw(labels):
    covered = []
    for seed in range(3, 9):
        model = tr.train(
            shifted(labels, seed) if labels else None, sources=SOURCES, unlabelled=POOL
        )
        covered.append(holds(model.provenance["interval"], tr.evaluate(model, TEST).accuracy))
        # Even labels do not show the class shares, which adds to the doubt of counting.
        counting = np.ptp(wilson_interval(model.forecast.accuracy, max(8 * labels, 8)))
        assert np.ptp(model.forecast.interval) < 1.6 * counting
    assert sum(covered) >= 5


@seeds
@pytest.mark.slow
def test_rounding_and_order_move_the_forecast_by_under_half_a_point(seed):
    rng, target = np.random.default_rng(seed), shifted(1 + seed % 3, seed + 3)

    def disturb(features, labels):
        rows = rng.permutation(len(labels))
        return features[rows] * 1.000001, labels[rows]

    sources = {name: disturb(*SOURCES[name]) for name in "cab"}
    after = rank(disturb(*target), sources, disturb(POOL, POOL)[0])
    assert after.plan.expected_accuracy == pytest.approx(
        rank(target).plan.expected_accuracy, abs=0.005
    )


def test_a_sources_forecast_ignores_the_other_candidates():
    [alone] = rank(shifted(2, 3), {"b": SOURCES["b"]}).sources
    [among] = [row for row in rank(shifted(2, 3)).sources if row.name == "b"]
    assert (alone.expected_accuracy, alone.interval) == (among.expected_accuracy, among.interval)


def test_one_large_class_does_not_speak_for_the_others():
    features, labels = shifted(30, 3, noise=3.5)
    target = tuple(part[np.r_[0:30, 30:240:30]] for part in (features, labels))
    equal = rank(target, {}, None, shares="equal").plan
    truth = tr.evaluate(tr.train(target, shares="equal"), shifted(200, 2, noise=3.5))
    assert holds(equal.interval, truth.accuracy) and equal.expected_accuracy < 0.7
    assert equal.balanced_accuracy == pytest.approx(np.mean(list(equal.recall_by_class.values())))
    skewed = rank(target, {}, None, shares=dict(zip("01234567", [50] + [1] * 7, strict=True))).plan
    assert skewed.expected_accuracy > equal.expected_accuracy + 0.2


@pytest.mark.parametrize("jitter", [0, 0.05])
def test_copies_in_a_source_are_not_evidence(jitter):
    target, (features, labels) = shifted(3, 3, noise=3.5), shifted(10, 100, noise=3.5)
    copies = target[0] + jitter * np.random.default_rng(0).normal(size=target[0].shape)
    clean = rank(target, [(features, labels)], None)
    leaky = rank(target, [(np.r_[features, copies], np.r_[labels, target[1]])], None)
    assert leaky.plan.expected_accuracy == pytest.approx(clean.plan.expected_accuracy, abs=0.01)
    assert any("near copies" in text for text in leaky.warnings) and not clean.warnings


def test_a_model_that_was_trained_on_the_labels_is_not_judged_by_them():
    target, test = shifted(3, 3, noise=3.5), shifted(200, 2, noise=3.5)
    sources = {"saved": tr.train(target)}
    ranking = rank(target, sources, shifted(30, 1, noise=3.5)[0])
    assert holds(
        ranking.plan.interval, tr.evaluate(tr.train(target, sources=sources), test).accuracy
    )
    assert any("was trained on copies" in text for text in ranking.warnings)


@pytest.mark.parametrize("labels", [1, 3])
def test_the_verdict_tells_a_good_source_from_an_untrained_one(labels):
    features, names = SOURCES["a"]
    sources = {
        "good": SOURCES["a"],
        "noise": (features, np.random.default_rng(0).permutation(names)),
    }
    for seed in range(3, 7):
        verdicts = {row.name: row.verdict for row in rank(shifted(labels, seed), sources).sources}
        assert verdicts == {"good": "transfer", "noise": "no_gain"}


def test_warnings_reach_the_result_and_the_page(tmp_path):
    part = tuple(side[:300] for side in SOURCES["a"])
    ranking = tr.rank(shifted(3, 3), {"part": part}, report=tmp_path / "page.html")
    [warning] = [text for text in ranking.warnings if "lacks 3 classes" in text]
    assert warning in (tmp_path / "page.html").read_text()


def test_a_higher_goal_takes_more_labels_until_it_is_out_of_reach():
    counts = [labels_for_goal(0.7, goal, 30, 10, 1.0) for goal in (0.6, 0.75, 0.8, 0.999)]
    assert counts[0] == 0 < counts[1] < counts[2] and counts[3] is None
    assert rank(shifted(1, 3), goal=0.9999).goal.more_labels is None
