"""The monitor on tables, and the test of an audit that grows."""

import numpy as np
import pandas as pd
import pytest

import transfer_risk as tr
from tests.support import saved
from transfer_risk.checks.audit import guarantee
from transfer_risk.checks.sequential import is_proven

TITLES = [a + b for a in "abcdefg" for b in "wxyz"]


def loans(people, seed, visits=1, first_day=0, days=365):
    """Income decides the label, and the region a little. A person's rows are nearly equal."""
    rng, who = np.random.default_rng(seed), np.arange(people).repeat(visits)
    rows = pd.DataFrame(rng.normal(size=(people, 28))[who], columns=TITLES)
    rows += rng.normal(0, 0.1, rows.shape)
    rows["income"] = rng.normal(50, 10, people)[who] + rng.normal(size=len(who))
    rows["region"] = rng.choice(["north", "south", "west"], people)[who]
    rows["shop"] = [f"shop {n}" for n in rng.zipf(1.3, len(who)) % 400]
    rows["opened"] = np.datetime64("2024-01-01") + np.sort(
        first_day + rng.integers(days, size=len(who))
    )
    rows["client_id"] = [f"c{seed}-{n}" for n in who]
    is_paid = rows["income"] + 4 * (rows["region"] == "west") + rng.normal(0, 3, people)[who] > 51
    return rows.assign(label=np.where(is_paid, "paid", "late"))


@pytest.fixture(scope="module")
def model():
    return tr.train(loans(300, 0))


@pytest.mark.parametrize("visits", [1, 10])
def test_later_dates_and_new_people_seldom_raise_an_alarm(visits):
    alarms = []
    for seed in range(4):
        model = tr.train(loans(400 // visits, seed, visits))
        batches = (
            loans(200 // visits, 100 + 10 * seed + n, visits, 365 + 30 * n, 30) for n in range(10)
        )
        alarms += [tr.monitor(model, batch).drifted for batch in batches]
    assert np.mean(alarms) <= 0.05


DAMAGE = {
    "gaps": ("income", lambda rows: rows.assign(income=np.nan)),
    "scale": ("income", lambda rows: rows.assign(income=rows["income"] / 12)),
    "shift": ("income", lambda rows: rows.assign(income=rows["income"] + 6)),
    "missing": ("income", lambda rows: rows.rename(columns={"income": "salary"})),
    "new values": ("region", lambda rows: rows.replace({"region": {"west": "W"}})),
}


@pytest.mark.parametrize("change", DAMAGE)
def test_a_changed_column_that_matters_is_named_first(model, change):
    title, damage = DAMAGE[change]
    found = tr.monitor(model, damage(loans(200, 1, first_day=400).assign(ax=lambda f: f["ax"] + 1)))
    assert [(one.column, one.change) for one in found.columns] == [(title, change), ("ax", "shift")]
    assert found.drifted and found.expected_accuracy is None and found.interval is None


def test_a_column_that_always_wandered_is_no_drift_until_it_goes_blank():
    def with_seasons(rows):
        return rows.assign(heat=np.cos(rows["opened"].dt.day_of_year / 58) + rows["ax"] / 5)

    model = tr.train(with_seasons(loans(400, 0)))
    january = with_seasons(loans(200, 1, first_day=366, days=30))
    assert not tr.monitor(model, january).drifted
    assert [one.column for one in tr.monitor(model, january.assign(heat=None)).columns] == ["heat"]


def test_the_command_names_the_column_and_promises_no_accuracy(cli, model, tmp_path):
    tr.save_model(model, stored := tmp_path / "model")
    new = saved(tmp_path / "new.csv", loans(200, 1).rename(columns={"income": "salary"}))
    printed = cli("monitor", stored, new, "--report", tmp_path / "page.html").out
    assert "Is it now 'salary'?" in printed and "accuracy" not in printed
    assert "<strong>income</strong>" in (tmp_path / "page.html").read_text()


def test_predict_warns_of_rows_outside_all_that_it_has_seen(model):
    rows = loans(200, 1, first_day=900).assign(shop="shop 1")
    assert not tr.predict(model, rows).warnings
    assert (
        "'income' in 100%" in tr.predict(model, rows.assign(income=rows["income"] * 12)).warnings[0]
    )
    assert "'income' is blank in 100%" in tr.predict(model, rows.assign(income=None)).warnings[0]


@pytest.mark.parametrize("precision", [0.5, 0.9, 0.95])
def test_an_audit_that_is_asked_after_every_label_errs_no_more_than_it_may(precision):
    """With a precision that is just too low, nearly all of the doubt is used, and no more."""
    most, rng = int(80 / (1 - precision)), np.random.default_rng(0)
    wrongs = np.cumsum(rng.random((4000, most)) > precision, 1)
    needed = [
        next(right for right in range(2 * most) if is_proven(right, wrong, precision, 0.1))
        for wrong in range(wrongs.max() + 1)
    ]
    is_promised = (np.arange(1, most + 1) - wrongs >= np.array(needed)[wrongs]).any(1)
    assert 0.08 < is_promised.mean() < 0.11


def test_a_top_tenth_with_64_of_103_promises_a_half():
    chances = np.r_[np.full(103, 0.6), np.full(933, 0.05)]
    is_it = np.r_[np.arange(103) < 64, np.arange(933) % 20 == 0]
    assert guarantee(chances, is_it, 0.5, chances, "back").threshold == 0.6
