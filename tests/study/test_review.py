"""What a diff refuses and what it leaves unsaid, on made-up results."""

import numpy as np
import pytest
from scipy.stats import ttest_rel

from tests.support import seeds
from transfer_risk.pipeline.params import ReviewSettings
from transfer_risk.study.plan_diff import news_text
from transfer_risk.study.replay_diff import Results, problems, sentences


def results(lost, tau=0.5, pearson=-0.9, first_seed=0):
    draws = {("a", str(n)): {"lost": one, "tau": tau} for n, one in enumerate(lost, first_seed)}
    regrets = {("a", ""): {"lost": np.mean(lost)}}
    return Results({"pearson": pearson}, {}, {}, draws, regrets, "fp32 on cpu")


def refusals(old, new):
    return " ".join(problems(old, new, ReviewSettings()))


def test_a_better_choice_passes_whatever_the_correlations_do():
    old, new = results([0.1, 0.12, 0.08]), results([0, 0.01, 0], tau=0.1, pearson=-0.1)
    assert not refusals(old, new)
    assert "better sources" in sentences(old, new)[0] and "beyond noise" in sentences(old, new)[0]
    assert "max_regret_rise" in refusals(new, old)
    assert "max_correlation_loss" in refusals(old, results([0.1, 0.12, 0.08], tau=0.1))


@seeds
def test_a_worse_choice_is_refused_where_a_paired_test_finds_it(seed):
    rng = np.random.default_rng(seed)
    before = rng.uniform(0, 0.2, 6)
    after = before + rng.normal(0.06, 0.08, 6)
    is_worse = ttest_rel(after, before, alternative="greater").pvalue < 0.05
    is_past = np.mean(after - before) > 0.02
    assert bool(refusals(results(before), results(after))) == (is_worse and is_past)


@pytest.mark.parametrize(("lost", "is_refused"), [(0.01, False), (0.3, True)])
def test_with_other_seeds_the_targets_means_are_compared(lost, is_refused):
    assert bool(refusals(results([0, 0]), results([lost, lost], first_seed=5))) == is_refused


def test_only_new_warnings_are_given_and_once_each():
    step = ["Label more.", "The interval is wide.", "dvc repro"]
    old = {"findings": ["About 12% fits no class.", "Source b1 is odd."], "steps": [step]}
    new = {"findings": ["About 14% fits no class.", "Source b1 is odd.", "Source b2 is odd."]}
    before = dict.fromkeys(("leeds", "york"), old)
    _, text = news_text(before, dict.fromkeys(before, new | {"steps": [step]}))
    assert text == "- leeds, york: Source b2 is odd."
    assert news_text(before, before) == []
