import copy
import math

import numpy as np
import ot
import pytest
import torch
from scipy.stats import entropy
from sklearn.linear_model import LinearRegression

import transfer_risk as tr
from tests.support import any_seed, as_examples, blobs
from transfer_risk.core.settings import OutputRiskSettings, Settings
from transfer_risk.methods.head import Head
from transfer_risk.methods.training import tuned_head
from transfer_risk.methods.tuning import head_module
from transfer_risk.paper.risk.labels import explain, label_transport
from transfer_risk.paper.sources.output_risk import descend, output_risk


@any_seed
@pytest.mark.parametrize("p", [1, 2, 3.5])
def test_the_triangle_bound_holds(seed, p):
    rng = np.random.default_rng(seed)
    model, target, labels = (rng.normal(rng.normal(), size=(n, 2)) for n in (9, 14, 20))
    assert 0 < tr.wasserstein_risk(model, target, p) <= tr.triangle_bound(model, target, labels, p)


@any_seed
def test_kl_agrees_with_scipy_and_cross_entropy_lies_within_its_bounds(seed):
    model, target, labels = np.random.default_rng(seed).dirichlet(np.ones(5), 3)
    assert tr.kl_risk(model, target) == pytest.approx(entropy(target, model))
    low, high = tr.cross_entropy_bounds(model, labels)
    assert low <= -(target @ np.log(model)) <= high
    assert (low + high) / 2 == pytest.approx(entropy(labels) + entropy(labels, model))


def test_the_singular_part_adds_its_entropy():
    assert tr.kl_risk([1, 0, 0], [0, 0.5, 0.5]) == pytest.approx(math.log(2))
    assert tr.kl_risk([1, 0], [0.5, 0.5]) == pytest.approx(0)
    with pytest.raises(tr.InputError, match="sum to 1"):
        tr.kl_risk([0.5, 0.6], [0.5, 0.5])


@any_seed
def test_c_starts_at_zero_and_never_decreases(seed):
    rng = np.random.default_rng(seed)
    combine = tr.polynomial({tuple(rng.random(2) * 3): rng.random() for _ in range(3)})
    x, y, step = rng.random(3)
    assert combine(0, 0) == 0
    assert combine(x, y) <= min(combine(x + step, y), combine(x, y + step))
    assert tr.linear(0.1)(x, y) == pytest.approx(y + 0.1 * x)


@pytest.mark.parametrize(
    "terms", [{(0, 0): 1}, {(1, 0): -1}, {(-1, 0): 1}, {(1, 0): 0}, {(1, 0): math.nan}, {1: 1}]
)
def test_coefficients_that_break_the_conditions_are_refused(terms):
    with pytest.raises(tr.InputError):
        tr.polynomial(terms)


@pytest.mark.parametrize("kind", ["function", "torch", "sklearn"])
def test_the_minimum_finds_both_transports_across_dimensions(kind):
    source = np.random.default_rng(0).normal(size=(30, 2))
    labels = source @ [2.0, -1.0]
    layer = torch.nn.Linear(2, 1, bias=False)
    layer.weight.data = torch.tensor([[2.0, -1.0]])
    module = torch.nn.Sequential(layer, torch.nn.Dropout())
    models = {"function": lambda x: x @ [2, -1], "sklearn": LinearRegression().fit(source, labels)}
    risk = tr.minimum_risk(
        models.get(kind, module),
        *(source, np.column_stack([np.full(30, 9), source + 3]), 10 * labels),
        input_transports={"first": lambda x: x[:, :2], "last": lambda x: x[:, 1:] - 2.5},
        output_transports={"same": lambda y: y, "tenfold": lambda y: 10 * (y - 0.5)},
    )
    assert (risk.input_transport, risk.output_transport) == ("last", "tenfold")
    assert (risk.input_risk, risk.output_risk) == pytest.approx((0.5**0.5, 0), abs=1e-4)
    assert risk.value == pytest.approx(0.1 * 0.5**0.5, abs=1e-4)
    assert module.training


def test_a_transport_of_the_wrong_width_is_named():
    with pytest.raises(tr.InputError, match="input transport identity"):
        tr.minimum_risk(abs, np.ones((3, 2)), np.ones((3, 4)), [1])


@any_seed
def test_for_hard_predictions_the_output_risk_is_the_total_variation(seed):
    rng = np.random.default_rng(seed)
    predicted, shares = np.eye(5)[rng.integers(5, size=40)], rng.dirichlet(np.ones(5))
    expected = np.abs(predicted.mean(0) - shares).sum() / 2
    assert label_transport(predicted, shares).value == pytest.approx(expected)


def test_the_explanation_names_the_class_that_is_never_predicted():
    predicted = np.eye(3)[[0, 0, 2]]
    why = explain(predicted, label_transport(predicted, np.ones(3)).plan, ("a", "b", "c"))
    assert why.by_class == pytest.approx({"a": 0, "b": 1, "c": 0})
    assert why.confusions == [("a", "b", pytest.approx(1 / 3))]


@pytest.mark.parametrize("options", [{}, {"p": 2.0}, {"divergence": "kl"}])
def test_the_descent_is_adamw_on_the_gradient_that_torch_and_pot_give(options):
    labelled, head = as_examples(*blobs(3)), Head(16, 8, "0123")
    plain, settings = head_module(copy.deepcopy(head)), OutputRiskSettings(**options)
    optimizer = torch.optim.AdamW(plain.parameters(), 0.001)
    rows, shares = (torch.full((n,), 1 / n, dtype=torch.float64) for n in (12, 4))
    for _ in range(10):
        optimizer.zero_grad()
        chances = plain(torch.from_numpy(labelled.features)).double().softmax(1)
        if settings.divergence == "kl":
            (-shares @ chances.mean(0).log()).backward()
        else:
            ot.emd2(rows, shares, (1 - chances) ** settings.p).backward()
        optimizer.step()
    *_, last = descend(head, labelled, settings)
    for name, value in plain.state_dict().items():
        np.testing.assert_allclose(last.weights[name], value, atol=1e-5)


@pytest.mark.parametrize(
    ("labels", "per_class", "scoring"),
    [(3, 10, "pool"), (4, 4, "cross_fitted"), (1, 1, "no_steps"), (0, 5, "no_steps")],
)
@pytest.mark.parametrize("options", [{}, {"divergence": "kl"}, {"p": 2.0}])
def test_scoring_stays_out_of_sample(labels, per_class, scoring, options):
    source = tuned_head(None, as_examples(*blobs(20)), Settings())
    before, pool = copy.deepcopy(source.weights), as_examples(*blobs(per_class, 1, shift=1))
    pool.labels[np.arange(len(pool)) % per_class >= labels] = -1
    risk = output_risk(source, pool, np.ones(4), OutputRiskSettings(**options))
    assert risk.scoring == scoring
    assert len(risk.curve) == (1 if scoring == "no_steps" else 11)
    assert 0 <= risk.value == risk.curve[-1] <= risk.curve[0]
    np.testing.assert_equal(source.weights, before)
