"""A column is read as it was meant, or its cell is named."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import transfer_risk as tr
from tests.support import patients, saved
from transfer_risk.modalities.reading import read_dataset
from transfer_risk.modalities.tables.columns import Date

RANDOM = np.random.default_rng(0)
SIGNAL, NOISE = RANDOM.normal(size=(2, 280))
AMOUNTS = (50 + 10 * SIGNAL).round(2)
DATES = pd.Timestamp("1975-01-01") + pd.to_timedelta((3000 * SIGNAL).round(), "D")
MINUTES = (700 + 120 * SIGNAL).astype(int)


def table(**columns):
    return pd.DataFrame(
        {**columns, "depth": NOISE.round(2), "label": np.where(SIGNAL > 0, "a", "b")}
    )


def accuracy(frame, folder, later=None):
    """Train on 80 rows, and test on the others, which come from `later` if that is given."""
    test = saved(folder / "test.csv", (frame if later is None else later)[80:])
    found = tr.evaluate(tr.train(saved(folder / "train.csv", frame[:80])), test)
    assert found.examples == 200
    return found.accuracy


SPELLINGS = {
    "units": [f"{value} kg" for value in AMOUNTS],
    "currency letters": [f"EUR {20 * value:,.2f}" for value in AMOUNTS],
    "brackets": [f"({-x:,.2f})" if x < 0 else f"{x:,.2f}" for x in 900 * SIGNAL],
    "limits": [f"<{40 + n % 9 / 7:.1f}" if x < 40 else x for n, x in enumerate(AMOUNTS)],
    "durations": [f"{n // 60}:{n % 60:02}:00" for n in MINUTES],
    "times of day": [f"{(n // 60 - 1) % 12 + 1}:{n % 60:02} {'AP'[n // 720]}M" for n in MINUTES],
    "months": DATES.strftime("%b %Y"),
    "years of two digits": DATES.strftime("%d-%b-%y"),
    "no end": [
        "9999-12-31" if x > 1.5 else f"{d:%Y-%m-%d}" for x, d in zip(SIGNAL, DATES, strict=True)
    ],
    "one huge cell": np.where(np.arange(280) == 7, 999_999_999, AMOUNTS),
    "NA beside blanks": np.where(SIGNAL > 0, "NA", np.where(SIGNAL > -1, "", "EU")),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_column_keeps_its_signal_however_it_is_spelt(name, tmp_path):
    assert accuracy(table(value=SPELLINGS[name]), tmp_path) > 0.9


@pytest.mark.parametrize("no_date", ["9999-12-31", "0001-01-01"])
@pytest.mark.parametrize(("days", "periods"), [(200, [7]), (800, [365.25, 7]), (20_000, [])])
def test_a_date_that_stands_for_none_does_not_widen_the_span(no_date, days, periods):
    far = np.datetime64(no_date).astype(float)
    values = np.r_[np.linspace(19_000 - days, 19_000, 90).round(), [far] * 10]
    assert Date("ends").fitted(values).periods == periods


def test_an_input_may_have_the_title_of_one_of_our_outputs(tmp_path):
    assert accuracy(table(probability=AMOUNTS / 100), tmp_path) > 0.9


def test_years_of_two_digits_fall_among_those_of_training(tmp_path):
    whole, short = (table(born=DATES.strftime(form)) for form in ("%Y-%m-%d", "%d-%b-%y"))
    assert accuracy(whole, tmp_path, short) > 0.9


@pytest.mark.parametrize("part", ["sources", "unlabelled"])
def test_a_huge_cell_elsewhere_does_not_turn_its_column_off(part):
    other = table(value=SPELLINGS["one huge cell"] + 0.001)
    other = other if part == "sources" else other.drop(columns="label")
    model = tr.train(table(value=AMOUNTS)[:30], **{part: other[:80]})
    assert tr.evaluate(model, table(value=AMOUNTS)[80:]).accuracy > 0.88


def test_hundreds_of_categories_all_teach():
    rng = np.random.default_rng(0)
    shop = rng.integers(150, size=1600)
    frame = pd.DataFrame({"shop": [f"shop {n}" for n in shop], "rain": rng.normal(size=1600)})
    frame["label"] = np.where(shop % 2, "busy", "quiet")
    assert tr.evaluate(tr.train(frame[:1200]), frame[1200:]).accuracy > 0.95


def test_a_cell_that_does_not_read_is_named(tmp_path):
    model, later = tr.train(table(mass=AMOUNTS)), table(mass=AMOUNTS).astype(object)
    later.loc[10, "mass"] = "heavy"
    with pytest.raises(tr.InputError, match=r"new.csv, line 12.*'heavy'"):
        tr.predict(model, saved(tmp_path / "new.csv", later))


def test_whole_prices_are_a_number_and_never_negative(tmp_path):
    frame = pd.DataFrame(
        {"size": SIGNAL, "label": (3000 * np.exp(1.5 * SIGNAL + NOISE / 2)).astype(int)}
    )
    found = tr.predict(tr.train(saved(tmp_path / "set.csv", frame[:80])), frame[80:])
    assert found.values.min() >= 0 and found.intervals.min() >= 0


def test_two_columns_that_could_be_the_label_are_not_guessed_at(tmp_path):
    frame = patients(40).assign(target=lambda f: (f["age"] % 2).map({0: "yes", 1: "no"}))
    path = saved(tmp_path / "set.csv", frame.rename(columns={"label": "class"}))
    with pytest.raises(tr.InputError, match="--label-column"):
        tr.train(path)
    assert tr.train(path, settings={"columns": {"label": "target"}}).classes == ("no", "yes")


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_stray_quote_swallows_no_row(separator, tmp_path):
    lines = ["text,label", *(f"a plain line {n},{'ab'[n % 2]}" for n in range(20))]
    lines[3] = '"so it begins,a'
    (path := tmp_path / "set.csv").write_text("\n".join(lines).replace(",", separator))
    if separator == "\t":  # quotes are plain text there
        assert len(read_dataset("set", path)) == 20
    else:
        with pytest.raises(tr.InputError, match=r"line 4 .*quotes"):
            read_dataset("set", path)


def test_json_as_pandas_writes_it_and_text_as_bytes_are_read(tmp_path):
    patients(30).to_json(tmp_path / "set.json")
    assert list(read_dataset("set", tmp_path / "set.json").label_texts) == list(
        patients(30)["label"]
    )
    assert list(read_dataset("set", (["é".encode(), b"b"], ["x", "y"])).items) == ["é", "b"]


def workbook(path, frame, edit):
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.itertuples(index=False)]:
        book.active.append(list(row))
    edit(book.active)
    book.save(path)
    return path


def test_a_workbook_reads_as_its_own_csv_does(tmp_path):
    def edit(sheet):
        for cell in sheet["A"][1:]:
            cell.number_format = "0%"
        sheet["XFD5000"].fill = openpyxl.styles.PatternFill("solid", fgColor="FFFF00")
        sheet.parent.create_sheet("notes").append(["ask Monday's shift"])

    rates = (AMOUNTS / 100).round(2)
    model = tr.train(workbook(tmp_path / "book.xlsx", table(rate=rates), edit))
    shown = saved(tmp_path / "book.csv", table(rate=[f"{rate:.0%}" for rate in rates]))
    assert tr.evaluate(model, shown).accuracy > 0.9


def test_merged_cells_are_filled_and_an_unsaved_formula_is_named(tmp_path):
    frame = table(mass=AMOUNTS)[:6].assign(label=list("aaabbb"))
    merged = workbook(tmp_path / "a.xlsx", frame, lambda sheet: sheet.merge_cells("C2:C4"))
    assert list(read_dataset("set", merged).label_texts) == list("aaabbb")
    with pytest.raises(tr.InputError, match="formula"):
        read_dataset("set", workbook(tmp_path / "b.xlsx", frame.assign(mass="=1+1"), id))


@pytest.mark.parametrize("title", ["school", "school_id"])
@pytest.mark.parametrize("schools", [(12, 30), (10, 4)])
def test_an_input_that_a_few_labels_took_for_an_identifier_is_still_read(title, schools):
    def pupils(count, seed, schools):
        frame = patients(count, seed)
        frame.insert(0, title, [f"school_{n % schools}" for n in range(count)])
        return frame

    model = tr.train(pupils(12, 0, schools[0]), {"others": pupils(300, 1, schools[1])})
    new = pupils(60, 2, schools[1])
    assert tr.evaluate(model, new).accuracy > 0.8
    assert len(tr.predict(model, new.drop(columns="label")).labels) == 60
