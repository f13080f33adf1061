import numpy as np
import pytest
from scipy.stats import kendalltau

from tests.support import any_seed
from transfer_risk.paper.choice import conclusion, fixed_order, judge_choice, lead_over, noise_floor


@any_seed
def test_the_figures_agree_with_scipy_and_with_counting(seed):
    rng = np.random.default_rng(seed)
    scores, accuracies = rng.random((5, 2, 4)), rng.random((5, 2, 4)).round(1) + np.eye(4)[3] / 100
    found, pairs = judge_choice(scores, accuracies), np.c_[scores, accuracies].reshape(10, 2, 4)
    assert found.tau == pytest.approx(np.mean([kendalltau(*pair)[0] for pair in pairs]), abs=1e-5)
    lost = [truth.max() - truth[score.argmax()] for score, truth in pairs]
    assert found.lost == pytest.approx(np.mean(lost), abs=1e-5)
    assert found.lost_low <= found.lost <= found.lost_high


def test_chance_gains_nothing_and_only_a_real_score_is_called_better():
    accuracies = np.random.default_rng(0).random((30, 3, 4))
    chance, perfect = (judge_choice(one, accuracies) for one in (0 * accuracies, accuracies))
    assert (chance.gain, chance.tau, perfect.lost, perfect.tau) == (0, 0, 0, 1)
    assert "cannot tell" in conclusion(chance) and "better" in conclusion(perfect)
    assert "worse" in conclusion(judge_choice(-accuracies, accuracies))


def test_the_floor_of_two_equal_sources_has_a_closed_form():
    deviation = (0.25 / 400) ** 0.5
    assert noise_floor([np.full((1, 2), 0.5)], [400]) == pytest.approx(
        deviation / np.pi**0.5, rel=0.1
    )
    assert noise_floor([np.array([[0.2, 0.9]])], [400]) == 0


def test_the_fixed_order_never_looks_at_its_own_target():
    accuracies = [np.array([[0.9, 0.1]]), np.array([[0.4, 0.5]])]
    first, second = fixed_order(accuracies, [["a", "b"], ["a", "b"]])
    assert first.argmax() == 1 and second.argmax() == 0


def test_a_lead_is_paired_so_the_targets_spread_does_not_blur_it():
    gaps = np.random.default_rng(0).uniform(0.1, 0.5, (20, 3, 1))
    accuracies = 0.9 - np.concatenate([0 * gaps, gaps, gaps + 0.01], axis=2)
    second, third = (np.broadcast_to(np.eye(3)[n], accuracies.shape) for n in (1, 2))
    assert list(lead_over(third, second, accuracies).values()) == pytest.approx([0.01] * 3)
    assert judge_choice(second, accuracies).lost_high > judge_choice(third, accuracies).lost_low
