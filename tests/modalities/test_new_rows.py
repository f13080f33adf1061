"""A model reads each new row by itself, as a person would."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import transfer_risk as tr
from tests.support import ROOT, patients, saved
from transfer_risk.modalities.tables.spelling import Cells

DAYS = pd.date_range("2025-01-01", periods=300)


@pytest.fixture(scope="module")
def model():
    """It predicts the day of the year and a tenth of the amount, which were spelt plainly."""
    amounts = np.random.default_rng(0).uniform(0, 2000, 300).round(1)
    rows = {"day": DAYS.astype(str), "sum": amounts, "label": DAYS.day_of_year + amounts / 10}
    return tr.train(pd.DataFrame(rows))


def answer(model, days, sums, **columns):
    rows = pd.DataFrame({"day": days, "sum": sums})
    return tr.predict(model, rows, settings={"columns": columns})


@pytest.mark.parametrize(
    ("row", "other", "readings", "choice"),
    [
        (
            ("01/07/2025", "5"),
            ("25/07/2025", "5"),
            ("2025-01-07", "2025-07-01"),
            {"dates": "day-first"},
        ),
        (("2025-03-01", "1,250"), ("2025-03-01", "3,5"), ("1250", "1.25"), {"decimals": "comma"}),
    ],
)
def test_a_cell_with_two_readings_never_follows_its_company(model, row, other, readings, choice):
    place, both = int("decimals" in choice), list(zip(row, other, strict=True))
    usual, chosen = (
        answer(model, *([one if n == place else cell] for n, cell in enumerate(row))).values[0]
        for one in readings
    )
    alone = answer(model, *([cell] for cell in row))
    assert alone.values[0] == usual != chosen and f"{row[place]!r}" in alone.warnings[0]
    with pytest.raises(tr.InputError, match=f"{row[place]!r}.*two ways.*--{next(iter(choice))}"):
        answer(model, *both)
    found = answer(model, *both, **choice)
    assert found.values[0] == pytest.approx(chosen) and not found.warnings


def test_cells_with_one_reading_are_read_in_any_mix_of_spellings(model):
    mixed = answer(model, ["25/07/2025", "07/26/2025", "2025-07-27"], ["3,5", "4.5", "1.250,5"])
    plain = answer(model, ["2025-07-25", "2025-07-26", "2025-07-27"], [3.5, 4.5, 1250.5])
    assert list(mixed.values) == list(plain.values) and not mixed.warnings
    assert answer(model, ["01.07.2025"], [1]).values == answer(model, ["2025-07-01"], [1]).values


def test_two_files_of_one_target_may_each_have_their_own_spelling(tmp_path):
    rows = patients(60).assign(income=lambda frame: (frame["income"] / 100).round(3))
    first, plain = saved(tmp_path / "a.csv", rows[:30]), saved(tmp_path / "b.csv", rows[30:])
    german = saved(tmp_path / "c.csv", rows[30:], sep=";", decimal=",")
    np.testing.assert_array_equal(tr.embed([first, german]), tr.embed([first, plain]))


def days_of(*texts):
    cells = Cells(pd.Series(texts, dtype=object))
    return cells.spread(cells.days(False, 2020))


@pytest.mark.parametrize(
    "zone",
    [" CET", " GMT+2", "Z", "-05:00", " +0530", " UTC", "+01:00[Europe/Paris]", " Asia/Tokyo"],
)
def test_a_time_is_that_of_its_local_clock(zone):
    assert (
        days_of(f"2026-01-02 18:00:00{zone}", f"1/2/2026 6:00 PM{zone}").tolist() == [20455.75] * 2
    )


def test_any_year_is_read():
    texts = ["9999-12-31", "0001-01-01", "1600-02-29", "2262-05-01 12:00:00.1234"]
    wanted = np.array([text[:19] for text in texts], "M8[s]").astype(int) / 86400
    np.testing.assert_array_equal(days_of(*texts, "12/31/9999"), [*wanted, wanted[0]])


def test_a_zone_in_a_frame_or_in_parquet_changes_no_hour(tmp_path):
    times = pd.date_range("2026-01-01", periods=400, freq="157min")
    naive = pd.DataFrame({"seen": times, "label": np.where(times.hour < 12, "early", "late")})
    zoned = naive.assign(seen=times.tz_localize("America/Chicago"))
    zoned.to_parquet(tmp_path / "zoned.parquet")
    model = tr.train(zoned[:200])
    for test in (naive, zoned, pl.from_pandas(zoned), tmp_path / "zoned.parquet"):
        assert tr.evaluate(model, test).accuracy > 0.97
    in_utc = zoned.assign(seen=zoned["seen"].dt.tz_convert("UTC"))
    assert "only one side is in UTC" in tr.predict(model, in_utc).warnings[0]


def test_new_values_are_counted_and_a_column_can_be_left_blank():
    rows = patients(200).assign(dose="No")
    model, new = tr.train(rows), rows.copy()
    new.loc[3, "dose"], new.loc[[4, 5], "smokes"] = "Up", "a pipe"
    [warning] = tr.predict(model, new).warnings
    assert "'dose' in 1 row, such as 'Up'" in warning and "'smokes' in 2 rows" in warning
    assert tr.monitor(model, new).examples == 200 and not tr.predict(model, rows).warnings
    ignored = tr.predict(model, rows.assign(age="old"), settings={"columns": {"ignore": ["age"]}})
    assert ignored.labels == tr.predict(model, rows.assign(age=None)).labels


@pytest.mark.parametrize("outcome", ["classes", "number"])
def test_the_manuals_steps_give_onnx_the_answers_of_predict(tmp_path, monkeypatch, outcome):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), patients(600)
    seconds = rng.integers(3 * 3600, size=600)
    rows = rows.assign(
        at=(pd.Timestamp("2026-03-01 09:00") + pd.to_timedelta(seconds, "s")).astype(str),
        wait=[f"0:{minutes:02}:10" for minutes in rng.integers(60, size=600)],
        member=rng.choice(["Yes", "No", ""], 600),
    )
    amount = np.exp(seconds / 5000 + (rows["smokes"] == "daily") + rng.normal(0, 0.2, 600))
    rows["label"] = amount.round(2) if outcome == "number" else np.where(amount > 4, "a", "b")
    model = tr.train(saved(tmp_path / "old.csv", rows[:300]))
    tr.export(model, "model.onnx")
    rows.loc[::7, "smokes"], rows.loc[::11, "at"] = "DAILY ", ""
    wanted = tr.predict(model, saved(tmp_path / "new.csv", rows[300:]))
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "docs/shipping.md").read_text(), re.DOTALL)[1],
        found := {},
    )
    if outcome == "number":
        np.testing.assert_allclose(found["answers"][1], wanted.intervals, rtol=1e-3, atol=1e-3)
    else:
        np.testing.assert_allclose(found["answers"][0], wanted.probabilities, atol=1e-3)


def test_a_code_with_a_letter_is_a_new_value_where_all_others_were_numbers():
    rows = patients(60).assign(diagnosis=list(map(str, range(401, 431))) * 2)
    model, new = tr.train(rows), rows[:2].assign(diagnosis=["V57", "428"])
    found = tr.predict(model, new)
    assert "'diagnosis' in 1 row, such as 'V57'" in found.warnings[0]
    blank = tr.predict(model, new.assign(diagnosis=["", "428"]))
    np.testing.assert_array_equal(found.probabilities, blank.probabilities)


def test_a_column_of_limits_alone_holds_bands_so_a_new_word_is_no_error():
    rows = patients(200).assign(glucose=np.resize(["None", ">200", ">300"], 200))
    found = tr.predict(tr.train(rows), rows[:3].assign(glucose=["Norm", ">200", "None"]))
    assert len(found.labels) == 3 and "'glucose' in 1 row, such as 'Norm'" in found.warnings[0]
