"""Files as programs and people really write them."""

import tarfile

import numpy as np
import pandas as pd
import pytest
import tifffile
import xlsxwriter

import transfer_risk as tr
from tests.support import DATA, needs_real_data, patients, saved, sentences
from transfer_risk.data.spreadsheet import read_sheet
from transfer_risk.modalities.images.decoding import decode
from transfer_risk.modalities.reading import read_dataset
from transfer_risk.modalities.tables.roles import Roles
from transfer_risk.outcomes.registry import find_outcome


def workbook(path, write):
    with xlsxwriter.Workbook(path) as book:
        write(book, book.add_worksheet())
    return path


def test_a_formula_that_was_never_computed_is_refused(tmp_path):
    def formulas(*values):
        def write(_, sheet):
            for row, value in enumerate(values):
                sheet.write_formula(row, 1, f"={row}*2", None, value)

        return workbook(tmp_path / "book.xlsx", write)

    with pytest.raises(tr.InputError, match="cell B1: the formula has no saved value"):
        read_sheet(formulas(0, 0))
    assert read_sheet(formulas(0, 2)) == [["", "0"], ["", "2"]]


def test_a_workbooks_cells_are_read_as_they_are_shown(tmp_path):
    formats = [r"0.0\ %", "0%;[Red]-0%", r"0.0\%", '0.0" %"', "[h]:mm"]

    def write(book, sheet):
        for place, text in enumerate(formats):
            sheet.write(0, place, 1.25, book.add_format({"num_format": text}))
        sheet.write(0, 5, "two\r\nlines")

    [row] = read_sheet(workbook(tmp_path / "book.xlsx", write))
    assert row == ["125%", "125%", "1.25", "1.25", "1 day, 6:00:00", "two\nlines"]


@pytest.mark.parametrize(
    "units", ["years,€,,,", "(y),1/yr,-,yyyy-mm-dd,state", "years,,,,", "-,-,,,"]
)
def test_a_row_of_units_is_no_example(tmp_path, units):
    plain = saved(tmp_path / "plain.csv", patients(40))
    header, rest = plain.read_text().split("\n", 1)
    (path := tmp_path / "units.csv").write_text(f"{header}\n{units}\n{rest}")
    model = tr.train(path)
    assert "line 2: left out a row of units" in model.provenance["warnings"][0]
    np.testing.assert_equal(model.head.arrays(), tr.train(plain).head.arrays())


def test_a_first_example_with_words_for_numbers_stays(tmp_path):
    rows = patients(40).astype(str)
    rows.loc[0, ["age", "income"]] = "unknown", "refused"
    assert len(read_dataset("set", saved(tmp_path / "set.csv", rows))) == 40


@pytest.mark.parametrize("sums", [[412.5, 97.2, 1800.75], range(310, 4000, 370)])
def test_amounts_that_are_mostly_zero_are_amounts(sums):
    assert find_outcome("auto", map(str, [0] * 130 + list(sums)), True)[0].name == "number"
    assert find_outcome("auto", map(str, [0] * 130 + [1, 2, 3]), True)[0].name == "classes"


def test_true_and_false_beside_a_column_of_classes_are_questioned():
    texts, topics = sentences(10)
    rows = pd.DataFrame({"text": texts, "topic": topics, "label": np.arange(20) % 3 > 0})
    assert "--label-column topic" in read_dataset("set", rows).warnings[0]
    assert not read_dataset("set", rows.drop(columns="topic")).warnings


@pytest.mark.parametrize("bits", range(9, 17))
def test_an_image_of_any_depth_is_as_bright_as_its_twin(tmp_path, bits):
    grey = np.arange(1024).reshape(32, 32) // 4
    tifffile.imwrite(tmp_path / "deep.tif", np.uint16(np.rint(grey / 255 * (2**bits - 1))))
    np.testing.assert_array_equal(decode(tmp_path / "deep.tif", 32)[0][0], grey)


def test_a_value_that_most_rows_have_is_not_called_odd():
    rows = patients(200).assign(renovated=[1990, 2001, 1985, 2010] + [0] * 196)
    assert not tr.train(rows).provenance["warnings"]


def test_names_are_an_input_where_their_words_tell_the_label():
    rng = np.random.default_rng(0)
    things = rng.choice(["scarf", "hat", "saw", "drill"], 80)
    names = [f"{thing} {number}" for number, thing in enumerate(things)]
    rows = pd.DataFrame({"name": names, "price": rng.random(80)})

    def roles(labels):
        return Roles([read_dataset("set", rows.assign(label=labels))], ["name"], True)

    assert roles(np.isin(things, ["saw", "drill"])).kinds == {"name": "text"}
    people = roles(rng.random(80) < 0.5)
    assert people.kinds == {"name": "id"} and "--column name=text" in people.warnings[0]


@pytest.mark.slow
def test_init_takes_an_unlabelled_file_without_the_label_column(tmp_path):
    rows = patients(30).rename(columns={"label": "fate"})
    pool = saved(tmp_path / "pool.csv", rows.drop(columns="fate"))
    given = {"targets": ["mine"], "unlabelled": {"mine": pool}, "columns": {"label": "fate"}}
    study = tr.init_study(tmp_path / "study", {"mine": saved(tmp_path / "mine.csv", rows)}, **given)
    assert "mine: ../pool.csv" in (study / "params.yaml").read_text()


@needs_real_data
@pytest.mark.slow
def test_each_file_of_readmissions_trains_as_it_comes(tmp_path):
    with tarfile.open(DATA / "used_tables.tar.gz") as archive:
        members = [one for one in archive if one.name.startswith("readmission")]
        archive.extractall(tmp_path, members, filter="data")
    files = sorted(tmp_path.glob("*/*.csv"))
    for file, other in zip(files, files[1:] + files[:1], strict=True):
        assert tr.evaluate(tr.train(file), other).examples == len(pd.read_csv(other))
    assert len(files) == 7
