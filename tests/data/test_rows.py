"""An example is a place in a file, and two equal rows are two examples."""

import logging

import numpy as np
import pandas as pd
import pytest

import transfer_risk as tr
from tests.support import patients, read_rows, saved
from transfer_risk.modalities.reading import read_dataset


def categories(count, seed):
    """Three categories, whose label follows a rule nine times in ten."""
    rng = np.random.default_rng(seed)
    colour = rng.choice(["red", "green", "blue"], count)
    is_warm = (colour == "red") ^ (rng.random(count) < 0.1)
    return pd.DataFrame({"colour": colour, "label": np.where(is_warm, "warm", "cold")})


def test_equal_rows_all_count_and_are_no_fault():
    model = tr.train(categories(2000, 0))
    found = tr.evaluate(model, categories(2000, 1))
    assert found.accuracy > 0.88 and model.forecast.accuracy == pytest.approx(0.9, abs=0.03)
    assert model.provenance["labelled_images"] == 2000 and not model.provenance["warnings"]
    chances = tr.predict(model, pd.DataFrame({"colour": ["red"]})).probabilities
    assert chances[0, 1] == pytest.approx(0.9, abs=0.04)


def test_an_audit_is_a_random_sample_of_rows_and_a_new_one_differs(cli, tmp_path):
    pool = patients(2000, 1).drop(columns="label")
    pool.iloc[:500] = pool.iloc[0].to_numpy()
    flags = ["--unlabelled", saved(tmp_path / "pool.csv", pool), "--random", "--count", 300]
    for name in "ab":
        cli("label-next", *flags, "-o", tmp_path / f"{name}.csv")
    first, second = (pd.read_csv(tmp_path / f"{name}.csv") for name in "ab")
    assert 0.1 < np.mean(first["income"] == pool["income"][0]) < 0.4
    assert set(first["income"].dropna()) != set(second["income"].dropna())


def test_an_audit_is_refused_only_where_its_overlap_is_beyond_chance():
    honest = tr.evaluate(tr.train(categories(300, 0)), categories(400, 1), precision=0.75)
    assert honest.guarantee.threshold is not None
    leaked = pd.concat([patients(200, 0)[:100], patients(100, 1)])
    with pytest.raises(tr.InputError, match=r"trained on about \d+ of the 200 test examples"):
        tr.evaluate(tr.train(patients(200, 0)), leaked, precision=0.75)


def test_a_category_named_total_is_no_line_of_totals(tmp_path):
    frame = patients(200)
    frame.insert(0, "cover", np.resize(["Total", "Partial", "None", "Sum"], 200))
    path = saved(tmp_path / "set.csv", frame)
    assert len(tr.predict(tr.train(path), path).labels) == 200


def test_a_line_of_totals_is_told_by_its_numbers(tmp_path):
    frame = pd.DataFrame({"shop": list("abcde"), "sales": [3, 4, 5, 6, 8], "label": list("xyxyx")})
    frame.loc[5] = ["Total", 26, ""]
    domain = read_dataset("set", saved(tmp_path / "set.csv", frame))
    assert len(domain) == 5 and "set.csv, line 7" in domain.warnings[0]


def test_answers_hold_their_warnings_even_where_the_log_is_silenced(tmp_path, caplog):
    caplog.set_level(logging.ERROR, "transfer_risk")
    frame = patients(120).assign(mass=np.r_[999_999_999, np.arange(119) % 40])
    path = saved(tmp_path / "set.csv", frame)
    model = tr.train(path)
    for warnings in (model.provenance["warnings"], tr.check(path).warnings, tr.rank(path).warnings):
        assert sum("set.csv, line 2: 999999999" in warning for warning in warnings) == 1
    found = tr.predict(model, path)
    assert (found.warnings, found.read[0].examples, caplog.text) == ([], 120, "")


def test_messages_name_the_file_and_the_line_that_a_spreadsheet_shows(tmp_path):
    frame = patients(120).assign(label=lambda f: np.where(f["age"] > 50, "ill", "well"))
    row = int(frame["age"].idxmax())
    frame.loc[row, "label"] = "well"
    [first, *_] = tr.check(saved(tmp_path / "set.csv", frame)).most_doubted
    assert first.row == row and first.place.endswith(f"set.csv, line {row + 2}")


@pytest.mark.parametrize("command", ["predict", "embed"])
def test_no_output_replaces_a_filled_label_file(command, cli, tmp_path):
    data, filled = (saved(tmp_path / f"{n}.csv", patients(40, n)) for n in (0, 1))
    tr.train(data, output=tmp_path / "model")
    before = read_rows(filled)
    arguments = [tmp_path / "model", data] if command == "predict" else [data]
    assert "label" in cli(command, *arguments, "-o", filled, status=2).err
    assert read_rows(filled) == before
    for _ in range(2):  # its own output may be written again
        cli(command, *arguments, "-o", tmp_path / "own.csv")
