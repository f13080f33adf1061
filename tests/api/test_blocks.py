"""A long table is answered in blocks, which change no answer and no warning."""

import json
import tracemalloc
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import transfer_risk as tr
from tests.support import patients, saved

OLD = patients(300).assign(case_id=range(300), site=np.resize(["north", "south"], 300))
NEW = patients(900, 1).assign(case_id=[f"0{n}" for n in range(900)], site="north")
NEW.loc[:300, "site"] = "south"
NEW.loc[[5, 450, 890], "smokes"] = "pipe"
NEW.loc[500:, "age"] += 500


@pytest.fixture(scope="module")
def model():
    return tr.train(OLD, domain_column="site", target_domain="north")


@pytest.fixture
def in_blocks(monkeypatch):
    """Return a function after which even a short file is read in many blocks."""
    sizes = {
        "data.csv_files.FIRST_PIECE": 2000,
        "data.csv_files.PIECE": 5000,
        "data.formats._LEAST_START": 60,
        "data.formats._PARQUET_CELLS": 700,
        "engine.blocks.MOST_FEATURES": 1000,
    }
    return lambda: [monkeypatch.setattr(f"transfer_risk.{k}", size) for k, size in sizes.items()]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"abstain": 0.8, "reject_unfamiliar": True, "explain": True},
        {"top": "10%", "positive": "ill", "explain": True},
        {"settings": {"columns": {"target_domain": "north"}}},
    ],
)
@pytest.mark.parametrize("kind", ["csv", "parquet", "frame"])
def test_blocks_change_nothing(model, in_blocks, tmp_path, kind, options):
    NEW.to_parquet(tmp_path / "new.parquet")
    saved(tmp_path / "new.csv", NEW)
    rows = NEW if kind == "frame" else tmp_path / f"new.{kind}"
    whole = tr.predict(model, rows, **options)
    in_blocks()
    found = tr.predict(model, rows, **options)
    pd.testing.assert_frame_equal(found.to_frame(), whole.to_frame())
    np.testing.assert_allclose(found.unfamiliarity, whole.unfamiliarity)
    assert (found.warnings, found.read) == (whole.warnings, whole.read)
    assert "'smokes' in" in " ".join(found.warnings) and "outside" in found.warnings[-1]
    if found.short_list:
        assert asdict(found.short_list)["in_all"] == pytest.approx(whole.short_list.in_all)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
def test_every_format_is_written_block_by_block(model, in_blocks, tmp_path, suffix):
    readers = {
        "csv": pd.read_csv,
        "tsv": lambda path, **types: pd.read_csv(path, sep="\t", **types),
        "json": lambda path, **_: pd.DataFrame(json.loads(path.read_text())["predictions"]),
        "jsonl": lambda path, **types: pd.read_json(path, lines=True, **types),
        "parquet": lambda path, **_: pd.read_parquet(path),
        "xlsx": pd.read_excel,
    }
    rows, output = saved(tmp_path / "new.csv", NEW), tmp_path / f"answers.{suffix}"
    wanted = tr.predict(model, rows).to_frame()
    in_blocks()
    for _ in range(2):  # our own file may be replaced
        found = tr.predict(model, rows, output=output, keep=False)
    pd.testing.assert_frame_equal(readers[suffix](output, dtype={"case_id": str}), wanted)
    assert not found.labels and found.read[0].examples == len(NEW)


def test_an_error_in_a_late_block_leaves_no_output(cli, model, in_blocks, tmp_path):
    tr.save_model(model, stored := tmp_path / "model")
    rows = saved(tmp_path / "new.csv", NEW.assign(age=[*NEW["age"][:-1], "old"]))
    in_blocks()
    for flags in ([], ["--json"], ["-o", tmp_path / "answers.csv"]):
        printed = cli("predict", stored, rows, *flags, status=2)
        assert "line 901" in printed.err and "'old'" in printed.err and not printed.out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "new.csv"]


@pytest.mark.parametrize(("doubt", "misfit"), [(400, 880), (880, 400)])
@pytest.mark.parametrize(
    ("title", "usual", "cells"),
    [("seen", "2024-05-06", ["01/07/2024", "25/07/2024"]), ("income", "7", ["1.250", "3,5"])],
)
def test_a_spelling_in_one_block_puts_a_cell_of_another_in_doubt(
    model, in_blocks, tmp_path, title, usual, cells, doubt, misfit
):
    rows = NEW.assign(**{title: usual})
    rows.loc[[doubt, misfit], title] = cells
    in_blocks()
    with pytest.raises(tr.InputError, match=f"line {doubt + 2}.*two ways, and '{cells[1]}'"):
        tr.predict(model, saved(tmp_path / "new.csv", rows))


def test_a_domain_that_no_block_has_is_refused(model, in_blocks, tmp_path):
    in_blocks()
    with pytest.raises(tr.InputError, match=r"No row .* 'west'"):
        chosen = {"columns": {"target_domain": "west"}}
        tr.predict(model, saved(tmp_path / "new.csv", NEW), settings=chosen)


def test_memory_does_not_grow_with_the_file(model, in_blocks, tmp_path):
    in_blocks()
    peaks = []
    for copies in (1, 1, 8):  # the first run loads the libraries
        rows = saved(tmp_path / "new.csv", pd.concat([NEW] * copies))
        tracemalloc.start()
        tr.predict(model, rows, output=tmp_path / f"{len(peaks)}.csv", keep=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
