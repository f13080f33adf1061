"""No fit is done twice, and sparing one changes nothing that matters."""

import sys

import pandas as pd
import pytest

import transfer_risk as tr
from tests.support import amounts, patients, run, saved
from transfer_risk.engine.members import boosting


@pytest.fixture
def fits(monkeypatch, tmp_path):
    """The number of rows in each boosting fit, under a cache of this test's own."""
    monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path / "cache"))
    sizes, boost = [], boosting.boost

    def counted(rows, *rest):
        sizes.append(len(rows.points))
        return boost(rows, *rest)

    monkeypatch.setattr(boosting, "boost", counted)
    return sizes


@pytest.mark.parametrize("is_number", [False, True])
def test_train_after_rank_gives_the_same_file_and_warnings_with_no_fit(fits, tmp_path, is_number):
    frames = [
        patients(200, seed).assign(case_id=range(200 * seed, 200 * seed + 200)) for seed in (0, 1)
    ]
    if is_number:
        frames = [frame.assign(label=1.5 * frame["age"] + frame.index / 999) for frame in frames]
    frames[1]["income"] *= 100
    task = saved(tmp_path / "mine.csv", frames[0]), saved(tmp_path / "theirs.csv", frames[1])
    fresh = tr.train(*task, output=tmp_path / "fresh")
    tr.rank(*task)
    fits.clear()
    kept = tr.train(*task, output=tmp_path / "kept")
    assert not fits and (tmp_path / "kept").read_bytes() == (tmp_path / "fresh").read_bytes()
    assert kept.provenance["warnings"] == fresh.provenance["warnings"] != []


@pytest.mark.parametrize("change", ["label", "cell", "identifier", "costs", "seed", "source"])
def test_any_change_to_the_task_is_fitted_anew(fits, change):
    rows = patients(100).assign(case_id=range(100))
    tr.rank(rows)
    fits.clear()
    cells = {"label": ("label", "ill"), "cell": ("age", 19), "identifier": ("case_id", 777)}
    if change in cells:
        rows.loc[(rows["label"] == "well").idxmax(), cells[change][0]] = cells[change][1]
    options = {
        "costs": {"costs": {"ill": 3}},
        "seed": {"seed": 1},
        "source": {"sources": patients(50, 1)},
    }
    tr.train(rows, **options.get(change, {}))
    assert fits


def test_train_needs_no_cache_that_it_can_use(fits, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/cache-v2.sqlite").write_text("not a database" * 99)
    assert tr.train(patients(100)).forecast.accuracy > 0.7


@pytest.mark.parametrize(("rows", "count"), [(20_000, 1), (5000, 2)])
def test_a_fold_that_hides_hardly_any_row_gives_the_last_fit(fits, rows, count):
    features, values = amounts(rows, 0)
    frame = pd.DataFrame(features[:, :3], columns=["age", "mass", "pulse"])
    tr.train(frame.assign(label=values))
    assert len(fits) == count and max(fits) > 0.97 * rows


def test_a_job_on_a_core_has_one_openmp_thread(tmp_path):
    code = """
import lightgbm, threadpoolctl
from transfer_risk.core.jobs import map_on_cores
def threads(_):
    return max(one["num_threads"] for one in threadpoolctl.threadpool_info())
print(max(map_on_cores(threads, range(4))), threads(None))
"""
    assert run(tmp_path, sys.executable, "-c", code, env={"OMP_NUM_THREADS": "3"}) == "1 3\n"
