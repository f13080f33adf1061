import numpy as np
import pytest

import transfer_risk as tr
from tests.support import blobs
from transfer_risk.forecast.calibration import TERMS, Evidence, estimate, fit, shipped


def simulated(rng):
    """A task in which the label error alone tells the truth, up to noise."""
    errors = rng.uniform(0.1, 0.4, 5)
    terms = {name: rng.uniform(0, 0.1, 5).tolist() for name in TERMS["several_labels"][1]}
    terms |= dict.fromkeys(("label_error", "disagreement"), errors.tolist())
    evidence = Evidence("several_labels", terms, [0.2] * 5, True, 30)
    return evidence, 1 - errors + rng.normal(0, 0.02, 5)


def test_a_fit_recovers_the_weights_and_its_interval_covers_new_tasks():
    rng = np.random.default_rng(0)
    fitted = fit([simulated(rng) for _ in range(300)])
    assert fitted.weights["label_error"] + fitted.weights["disagreement"] == pytest.approx(1, 0.05)
    assert fitted.weights["roughness"] < 0.05
    covered = []
    for evidence, truths in (simulated(rng) for _ in range(300)):
        for one, truth in zip(estimate(evidence, {"several_labels": fitted}), truths, strict=True):
            covered.append(one.interval[0] <= truth <= one.interval[1])
    assert 0.87 < np.mean(covered) < 0.93


def test_the_shipped_fit_is_monotone_in_every_term():
    assert {name: tuple(one.weights) for name, one in shipped().items()} == {
        name: terms for name, (_, terms) in TERMS.items()
    }
    assert all(min(one.weights.values()) >= 0 for one in shipped().values())


@pytest.mark.parametrize("labels", [1, 3, 10])
def test_the_expected_accuracy_matches_a_real_transfer_on_other_data(labels):
    target, test, source = (blobs(n, n, 1.8, classes=8) for n in (labels, 200, 150))
    noise = (source[0], np.random.default_rng(0).permutation(source[1]))
    unlabelled = blobs(30, 7, 1.8, classes=8)[0]
    best, worst = tr.rank(target, {"noise": noise, "good": source}, unlabelled=unlabelled).sources
    predicted = tr.predict(tr.train(target, source), test[0]).labels
    accuracy = np.mean(np.array(predicted, int) == test[1])
    assert best.name == "good" and best.interval[0] <= accuracy <= best.interval[1]
    assert worst.verdict != "transfer" and (best.verdict == "transfer" or labels == 10)
