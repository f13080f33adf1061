import math

import numpy as np
import pytest
from hypothesis import given, strategies
from scipy.stats import norm
from sklearn.linear_model import LinearRegression

import transfer_risk as tr
from tests.support import any_seed, seeds
from transfer_risk.paper.regression import simulate


def table(weights, rows=60, seed=0):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(rows, 2)) @ [[1, 0.5], [0, 1]] + seed).round(3)
    return {"a": x[:, 0], "b": x[:, 1], "y": (x @ weights + rng.normal(0, 0.1, rows)).round(3)}


def arrays(columns):
    return np.column_stack([columns["a"], columns["b"]]), columns["y"]


def save(path, columns, separator=","):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("\n".join(separator.join(map(str, row)) for row in rows))
    return path


@seeds
def test_the_closed_forms_agree_with_monte_carlo(seed):
    rng = np.random.default_rng(seed)
    laws = [(rng.normal(size=4), np.cov(rng.normal(size=(4, 6)))) for _ in range(2)]
    theirs, ours = (rng.multivariate_normal(*law, 400_000) for law in laws)
    x, y = ours[:, :3], ours[:, 3]
    moved, best = (LinearRegression().fit(d[:, :3], d[:, 3]).predict(x) for d in (theirs, ours))
    risk = tr.regression_risk(*(tr.GaussianTask(*law) for law in laws))
    density = [norm(side.mean(), side.std()).logpdf(best) for side in (best, moved)]
    measured = (
        np.mean((np.sort(moved) - np.sort(best)) ** 2),
        np.mean(density[0] - density[1]),
        np.mean((moved - y) ** 2 - (best - y) ** 2),
    )
    assert (risk.wasserstein, risk.kl, risk.regret) == pytest.approx(measured, rel=0.05, abs=0.01)


@any_seed
def test_the_risk_is_below_the_measured_regret(seed):
    rng = np.random.default_rng(seed)
    theirs, ours = (arrays(table(rng.normal(size=2), seed=n)) for n in (seed % 9, 9))
    errors = [
        np.mean((LinearRegression().fit(*d).predict(ours[0]) - ours[1]) ** 2)
        for d in (theirs, ours)
    ]
    risk = tr.regression_risk(*(tr.GaussianTask.from_data(*d) for d in (theirs, ours)))
    assert risk.regret == pytest.approx(errors[0] - errors[1])
    assert risk.wasserstein <= errors[0] - errors[1] + 1e-12


@given(strategies.tuples(*[strategies.floats(0.01, 100)] * 4))
def test_talagrands_relation(laws):
    bound = tr.talagrand_bound(tr.gaussian_kl_risk(*laws), laws[1])
    assert tr.gaussian_wasserstein_risk(*laws) <= bound * (1 + 1e-9) + 1e-9
    assert tr.talagrand_bound(tr.gaussian_kl_risk(0, 2, 3, 2), 2) == pytest.approx(9)  # tight


def test_kl_is_infinite_when_one_law_is_a_point():
    assert tr.gaussian_kl_risk(0, 0, 0, 1) == tr.gaussian_kl_risk(0, 1, 0, 0) == math.inf


def test_the_simulation_spans_near_and_far_tasks():
    regrets = [risk.regret for risk in simulate(50, 3, 0)]
    assert max(regrets) > 1000 * min(regrets)


@pytest.mark.parametrize("scale", [1e-16, 1e16])
def test_units_change_nothing_but_the_units(scale):
    target, source = table([1, 2]), table([1, 1], seed=1)
    [plain] = tr.regress(target, [source], "y")
    target, source = (t | {"a": t["a"] * scale, "y": t["y"] / scale} for t in (target, source))
    assert tr.regress(target, [source], "y")[0].regret * scale**2 == pytest.approx(plain.regret)


def test_collinear_and_constant_columns_change_nothing(caplog):
    tables = [table([1, 2]), table([1, 1], seed=1)]
    target, source = (t | {"twice": 2 * t["a"], "one": np.ones(60)} for t in tables)
    expected = tr.regress(tables[0], tables[1:], "y")[0].regret
    assert tr.regress(target, [source], "y")[0].regret == pytest.approx(expected)
    assert "collinear" in caplog.text


def test_gaps_and_too_few_rows_are_reported(caplog):
    source = table([1, 1])
    source["a"][:5] = np.nan
    assert tr.regress(table([1, 2], rows=2), [source], "y")[0].rows == 55
    assert "left out 5 rows" in caplog.text and "fits noise" in caplog.text


def test_the_command_matches_columns_by_name(cli, tmp_path):
    target, near = table([1, 2]), table([1, 1.9], seed=1)
    found = cli(
        *("regress", "--label", "y", "--json", "--target", save(tmp_path / "t.csv", target)),
        *("--source", save(tmp_path / "far.csv", table([-1, -2], seed=2))),
        *("--source", save(tmp_path / "near.csv", {k.upper(): near[k] for k in "yba"}, ";")),
    ).json["sources"]
    assert [source["name"] for source in found] == ["near", "far"]
    assert found[0]["regret"] == pytest.approx(tr.regress(target, [near], "y")[0].regret)


def test_an_ambiguous_number_names_the_line_and_the_cure(cli, tmp_path):
    path, clean = tmp_path / "t.csv", tmp_path / "clean.csv"
    clean.write_text("a;y\n1;2\n1.5;3\n4;5\n")
    path.write_text("a;y\n1;2\n1,500;3\n4;5\n")
    command = ("regress", "--target", path, "--source", clean, "--label", "y")
    message = cli(*command, status=2).err
    assert "t.csv, line 3" in message and "--decimal-comma" in message
    assert cli(*command, "--decimal-comma", "--json").json["sources"][0]["regret"] == 0
    path.write_text("a;y\n1;2 kg\n1,5;3 kg\n4;5 kg\n")  # this comma can only mark decimals
    assert cli(*command, "--json").json["sources"][0]["regret"] == 0
