import math

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from tests.support import any_seed, as_examples, blobs
from transfer_risk.core.settings import Settings, SplitSettings
from transfer_risk.data.examples import split_examples
from transfer_risk.methods.head import Head
from transfer_risk.methods.training import tuned_head
from transfer_risk.paper import scores as formulas
from transfer_risk.paper.sources.candidate import Candidate
from transfer_risk.paper.sources.scorers import SCORERS


@any_seed
def test_nce_and_hard_leep_are_the_negative_conditional_entropy(seed):
    predicted, labels = np.random.default_rng(seed).integers(4, size=(2, 50))
    expected = mutual_info_score(predicted, labels) - entropy(np.bincount(labels))
    assert formulas.nce(predicted, labels) == pytest.approx(expected)
    assert formulas.leep(np.eye(4)[predicted], labels) == pytest.approx(expected)


def test_leep_on_a_worked_case():
    soft = np.array([[0.8, 0.2], [0.2, 0.8]])
    assert formulas.leep(soft, np.array([0, 1])) == pytest.approx(math.log(0.8**2 + 0.2**2))


@any_seed
def test_logme_agrees_with_scikit_learns_evidence(seed):
    features, labels = blobs(15, seed, noise=1.5)
    flat = dict.fromkeys(("alpha_1", "alpha_2", "lambda_1", "lambda_2"), 0)
    model = BayesianRidge(fit_intercept=False, compute_score=True, tol=1e-9, **flat)
    evidence = [model.fit(features.astype(float), labels == k).scores_[-1] for k in range(4)]
    assert formulas.logme(features, labels) == pytest.approx(np.mean(evidence) / 60, abs=1e-4)


@any_seed
def test_h_score_agrees_with_its_definition(seed):
    features, labels = blobs(3, seed)
    shrunk = LedoitWolf().fit(features.astype(float))
    means = np.stack([features[labels == label].mean(0) for label in labels])
    expected = np.trace(shrunk.precision_ @ np.cov(means.T, bias=True)) * (1 - shrunk.shrinkage_)
    assert formulas.h_score(features, labels) == pytest.approx(expected, rel=1e-4)


@any_seed
def test_knn_agrees_with_scikit_learn(seed):
    features, labels = blobs(5, seed, noise=2)
    model = KNeighborsClassifier(1, metric="cosine")
    expected = cross_val_score(model, features, labels, cv=LeaveOneOut()).mean()
    assert formulas.knn(features, labels) == pytest.approx(expected)


def test_worked_cases():
    points, halves = np.arange(4.0)[:, None], np.array([0, 0, 1, 1])
    assert formulas.otce(points, halves, points + 7, 1 - halves) == pytest.approx(0)
    assert formulas.otce(points, halves, points, np.arange(4) % 2) == pytest.approx(-math.log(2))
    two = np.array([[0.9, 0.1], [0.7, 0.3]])
    assert formulas.cot(two, np.ones(2)) == pytest.approx((0.9 + 0.3) / 2)
    held_out = np.array([[0.95, 0.05], [0.8, 0.2], [0.6, 0.4]])  # one error: the threshold is 0.8
    assert formulas.atc(two, held_out, np.array([0, 0, 1])) == 0.5
    assert formulas.nuclear_norm(np.eye(4)) == pytest.approx(1)
    assert formulas.nuclear_norm(np.full((4, 4), 0.25)) == pytest.approx(0.25)
    assert formulas.pas(np.eye(2), np.arange(2), np.array([[4.0, 3.0]])) == pytest.approx(0.5)


def test_the_temperature_that_made_the_labels_is_recovered():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, (20_000, 3))
    labels = rng.multinomial(1, softmax(logits / 2.5, 1)).argmax(1)
    assert formulas.fit_temperature(logits, labels) == pytest.approx(2.5, rel=0.05)


@pytest.fixture(scope="module")
def candidate():
    examples = as_examples(*blobs(30))
    return Candidate(tuned_head(None, examples, Settings()), examples)


@pytest.mark.parametrize("name", SCORERS)
def test_every_scorer_keeps_the_contract(name, candidate):
    scorer = SCORERS[name]
    easy, hard = (as_examples(*blobs(20, 1, noise)) for noise in (0.3, 4))
    pair = candidate.pair_with(easy)
    assert scorer.credit and scorer(pair) == scorer(candidate.pair_with(easy))
    if name not in ("fixed", "random"):
        assert scorer(pair) > scorer(candidate.pair_with(hard))
    bare = scorer(Candidate(Head(16, None, ())).pair_with(easy))
    assert (bare is None) == bool({"source_data", "classifier"} & set(scorer.needs))
    easy.labels[:] = -1
    assert (scorer(candidate.pair_with(easy)) is None) == ("labels" in scorer.needs)


def test_a_pair_holds_no_test_example_and_its_pools_order_tells_no_class(candidate):
    target = as_examples(*blobs(40, 1))
    split = split_examples(target, SplitSettings(), 0)
    pair = candidate.pair_with(split.pool(target))
    label_of = {row.tobytes(): n for row, n in zip(target.features, target.labels, strict=True)}
    pool = [row.tobytes() for row in pair.pool_features]
    assert set(pool) == {row.tobytes() for row in target.features[split.pool_rows]}
    assert len(pair.target_labels) == 12
    assert np.mean(np.diff([label_of[row] for row in pool]) == 0) < 0.4  # by chance, a quarter
