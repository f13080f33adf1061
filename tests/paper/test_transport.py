import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import linear_sum_assignment, linprog
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance

from tests.support import any_seed, samples
from transfer_risk import InputError, SolverError, wasserstein
from transfer_risk.core.settings import InputRiskSettings
from transfer_risk.paper.ot.exact import check_size, solve
from transfer_risk.paper.ot.pixels import FLOAT32, int8_kernel, pixel_cost
from transfer_risk.paper.ot.tall import TOLERANCE, solve_tall
from transfer_risk.paper.risk.input import input_risk, settings_for


def images(count, seed, size=8):
    return np.random.default_rng(seed).integers(0, 256, (count, 3, size, size), dtype=np.uint8)


@any_seed
def test_weighted_transport_agrees_with_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(7, 3)), rng.normal(size=(5, 3))
    a, b = rng.random(7), rng.random(5)
    marginals = np.vstack([np.kron(np.eye(7), np.ones(5)), np.kron(np.ones(7), np.eye(5))])
    best = linprog(cdist(x, y).ravel() ** 2, A_eq=marginals, b_eq=np.r_[a / a.sum(), b / b.sum()])
    assert wasserstein(x, y, 2, x_weights=a, y_weights=b).value == pytest.approx(best.fun**0.5)


@pytest.mark.parametrize("scale", [1e-16, 1, 1e16])
@pytest.mark.parametrize("sizes", [(30, 30), (5, 960), (1, 4)])
def test_one_dimension_agrees_with_scipy_at_any_scale(sizes, scale):
    rng = np.random.default_rng(0)
    x, y = scale * rng.normal(size=sizes[0]), scale * rng.exponential(size=sizes[1])
    assert wasserstein(x, y).value / wasserstein_distance(x, y) == pytest.approx(1, rel=1e-9)


@pytest.mark.parametrize("p", [1, 1.5, 3])
@given(x=samples(4), y=samples(4), z=samples(4))
def test_metric_axioms(x, y, z, p):
    xy = wasserstein(x, y, p).value
    assert wasserstein(x, x[::-1], p).value == 0 < wasserstein(x, x + 1, p).value
    assert xy == pytest.approx(wasserstein(y, x, p).value)
    assert xy <= wasserstein(x, z, p).value + wasserstein(z, y, p).value + 1e-12
    assert xy <= wasserstein(x, y, p + 1).value + 1e-12


@pytest.mark.parametrize(("p", "outlier"), [(1, 1e16), (2, 1e9), (40, 100)])
def test_a_far_outlier_does_not_hide_the_rest(p, outlier):
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    expected = ((np.abs(np.sort(x) - np.sort(y)) ** p).sum() / 31) ** (1 / p)
    assert wasserstein([*x, outlier], [*y, outlier], p).value == pytest.approx(expected)


def test_mixed_types_do_not_wrap_around():
    x, y = np.array([0, 10], np.uint8), np.array([200, 250], np.float32)
    assert wasserstein(x, y).value == pytest.approx(220)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([np.nan], {}, "NaN"),
        ([np.inf], {}, "infinite"),
        ([], {}, "empty"),
        ([[1, 2]], {}, "2 values a point"),
        (["a"], {}, "real numbers"),
        ([1], {"p": 0.5}, "at least 1"),
        ([1], {"x_weights": [1, 2]}, "one per point"),
        ([1, 2], {"x_weights": [1, -1]}, "non-negative"),
    ],
)
def test_bad_samples_are_refused(x, options, message):
    with pytest.raises(InputError, match=message):
        wasserstein(x, [1.0], **options)


@pytest.mark.filterwarnings("ignore:numItermax")
def test_a_solver_that_stops_short_is_an_error():
    with pytest.raises(SolverError, match="stopped short"):
        solve(np.random.default_rng(0).random((60, 50)), max_iterations=3)


def test_a_problem_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"needs about 23,040\.0 GB"):
        check_size(600_000, 600_000)
    huge = np.broadcast_to(images(1, 0), (600_000, 3, 8, 8))
    with pytest.raises(InputError, match="GB of memory"):
        input_risk(huge, huge, InputRiskSettings(method="exact"))


@pytest.mark.parametrize("name", ["float32", "int8"])
def test_pixel_costs_are_exact_even_at_the_extremes(name):
    kernel = FLOAT32 if name == "float32" else int8_kernel()
    if kernel is None:
        pytest.skip("this processor has no fast int8 product")
    a, b = images(20, 0, 100), images(33, 1, 100)
    a[0], a[1], b[0], b[1] = 0, 255, 0, 255
    squares = np.array([((b.astype(int) - one) ** 2).sum((1, 2, 3)) for one in a])
    np.testing.assert_array_equal(pixel_cost(a, b, kernel), np.sqrt(squares / 30_000) / 255)


@any_seed
def test_input_risk_agrees_with_an_assignment(seed):
    a, b = images(12, seed), images(12, seed + 100)
    cost = cdist(a.reshape(12, -1) / 255, b.reshape(12, -1) / 255) / np.sqrt(192)
    matched, risk = cost[linear_sum_assignment(cost)], input_risk(a, b)
    assert risk.value == pytest.approx(matched.mean(), abs=1e-12)
    assert (risk.cheapest[0][2], risk.costliest[0][2]) == pytest.approx(
        (matched.min(), matched.max())
    )


def test_an_estimate_says_so_and_is_close():
    a, b = images(400, 0), images(300, 1) // 2
    estimate = input_risk(a, b, InputRiskSettings(exact_limit=1000, sample_size=150))
    assert estimate.method == "estimate" and estimate.standard_error > 0
    assert estimate.value == pytest.approx(input_risk(a, b).value, rel=0.02)


def test_one_large_source_makes_all_of_a_targets_risks_estimates():
    settings = InputRiskSettings(exact_limit=1000)
    assert settings_for(settings, 10, [50, 100]).method == "exact"
    assert settings_for(settings, 10, [50, 101]).method == "estimate"


@any_seed
def test_the_sparse_solver_agrees_with_the_dense_one(seed):
    rng = np.random.default_rng(seed)
    cost = 1 - rng.dirichlet(rng.random(25) * 0.3 + 0.01, 600)
    shares = rng.dirichlet(np.ones(25))
    result = solve_tall(cost, shares)
    assert result.value == pytest.approx(solve(cost, None, shares).value, abs=TOLERANCE)
    np.testing.assert_allclose(result.plan.sum(0), shares, atol=1e-9)
    np.testing.assert_allclose(result.plan.sum(1), 1 / 600, atol=1e-9)
