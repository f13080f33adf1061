"""The folds and the units, against their definitions."""

import numpy as np
import pytest
from scipy.sparse.csgraph import floyd_warshall

from tests.support import any_seed
from transfer_risk.data.units import design_effect, joined_by, likeness, row_worth
from transfer_risk.forecast.splitter import Splitter


def split(question, units, times=None, known=False):
    labels, rows = np.arange(len(units)) % 2, np.arange(len(units))
    times = np.full(len(units), np.nan) if times is None else 1.0 * times
    return Splitter(question, labels, units, times, rows).split(np.full(2, known), np.ones(2) / 2)


@any_seed
def test_a_unit_is_all_that_any_chain_of_keys_joins(seed):
    keys = np.random.default_rng(seed).integers(-1, 40, size=(2, 30))
    touches = np.any([(key[:, None] == key) & (key >= 0) for key in keys], 0)
    units = joined_by(30, keys)
    np.testing.assert_array_equal(units[:, None] == units, np.isfinite(floyd_warshall(touches)))


def test_a_group_is_hidden_whole():
    folds, is_checked = split("new groups", np.arange(30) // 5)
    assert is_checked and sorted(np.concatenate([fold.scored for fold in folds])) == [*range(30)]
    assert all(set(np.bincount(fold.scored // 5)) <= {0, 5} for fold in folds)


@any_seed
def test_a_forward_fold_has_earlier_rows_of_other_units_to_learn_from(seed):
    rng = np.random.default_rng(seed)
    units, times = rng.integers(rng.choice([6, 40, 900]), size=120), rng.integers(50, size=120)
    folds, is_checked = split("new groups on later dates", units, times)
    scored = np.concatenate([fold.scored for fold in folds])
    assert is_checked and len(set(scored)) == len(scored) >= 25
    for fold in folds:
        allowed = fold.allows(units, times)
        assert times[allowed].max() < times[fold.scored].min()
        assert not set(units[allowed]) & set(units[fold.scored])


@pytest.mark.parametrize("known", [False, True])
def test_two_dates_make_one_fold_and_one_date_makes_none(known):
    rows = np.arange(40)
    for first in (4, 36):
        [fold], is_checked = split("later dates", rows, rows >= first, known)
        assert is_checked and sorted(fold.scored) == [*range(first, 40)]
    assert split("later dates", rows, 0 * rows, known) == ([], False)


def test_one_group_makes_no_fold():
    assert split("new groups", np.zeros(40, int)) == ([], False)


def test_rows_that_fare_alike_count_as_one():
    rng, groups = np.random.default_rng(0), np.arange(2000) // 5
    assert design_effect(rng.normal(size=400)[groups], groups) == pytest.approx(5)
    assert design_effect(rng.normal(size=2000), groups) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("shared", [0, 0.3, 1])
def test_the_likeness_is_the_part_of_the_variance_that_a_unit_shares(shared):
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(2000), rng.integers(1, 8, 2000))
    own, common = rng.normal(size=len(units)), rng.normal(size=2000)[units]
    found = likeness(shared**0.5 * common + (1 - shared) ** 0.5 * own, units)
    assert found == pytest.approx(shared, abs=0.03)
    assert row_worth(units, 1).sum() == pytest.approx(2000)
