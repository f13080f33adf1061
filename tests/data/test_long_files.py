"""A file that is read in pieces gives what Python's own reader gives for the whole of it."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow
import pytest
from hypothesis import given, settings, strategies

from transfer_risk import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data import csv_files
from transfer_risk.data.formats import read_records
from transfer_risk.data.headers import Titles
from transfer_risk.data.text_columns import TextColumn, plain_numbers
from transfer_risk.modalities.tables.spelling import Cells

CELLS = ["1.5", "007", "", "", "é", " a ", "\u00a0b", "'=1", "\ufeffc", '"x,y"', '"say ""no"""']
CELLS += ['5" nail', ' "p"', '"two\nlines"', '"\n"', "NA", "size", "Size", "kind"]
ODD_LINES = ["", ",,", " , ,", "size,kind,label", "SIZE, Kind,label", "kind,size,label", "1", "```"]
rows = strategies.lists(strategies.sampled_from(CELLS), min_size=3, max_size=3).map(",".join)
lines = strategies.one_of(rows, rows, strategies.just("1,a,b"), strategies.sampled_from(ODD_LINES))


def read(path, size):
    try:
        with patch.multiple(csv_files, FIRST_PIECE=min(size, 10**6), PIECE=size):
            found = read_records(path, Titles(ColumnSettings()))
    except InputError as error:
        return str(error)
    places = list(found.lines), list(found.numbers or ())
    return found.header, list(map(list, found.columns)), *places


@settings(max_examples=400)
@given(
    body=strategies.lists(lines, max_size=12),
    size=strategies.integers(16, 60),
    ending=strategies.sampled_from(["\n", "\r\n"]),
    delimiter=strategies.sampled_from(",;\t"),
    is_ended=strategies.booleans(),
)
def test_pieces_change_no_cell_and_no_line(
    tmp_path_factory, body, size, ending, delimiter, is_ended
):
    path = tmp_path_factory.getbasetemp() / "pieces.csv"
    text = "\n".join(["size,kind,label", *body]) + "\n" * is_ended
    path.write_text(text.replace(",", delimiter), "utf-8", newline=ending)
    assert read(path, size) == read(path, 10**6)


def test_a_plain_file_is_held_by_arrow_as_pandas_reads_it(tmp_path):
    frame = pd.DataFrame({"size": np.arange(90_000) / 8, "kind": "a, b", "label": "007"})
    frame.to_csv(path := tmp_path / "long.csv", index=False)
    found = read_records(path, Titles(ColumnSettings()))
    assert all(isinstance(column, TextColumn) for column in found.columns)
    assert list(map(list, found.columns)) == pd.read_csv(path, dtype=str).T.to_numpy().tolist()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (
            '1,"a,b\n1,a,b\n1,a",b',
            "line 42: a quote opens a cell that swallows the rows up to line 44",
        ),
        ('1,"a,b', "line 42 is not valid CSV"),
        ("1,a,b,c", "line 42: more cells"),
        ("label,size,kind", "line 42 is a second header"),
    ],
)
@pytest.mark.parametrize("size", [50, 64, 10**6])
def test_a_late_mistake_is_named_by_its_line(tmp_path, bad, message, size):
    good = ["1,a,b"] * 40
    (path := tmp_path / "bad.csv").write_text("\n".join(["size,kind,label", *good, bad, *good]))
    assert message in read(path, size)


@given(strategies.lists(strategies.text("0123456789.eE+-naNAifx_ ", max_size=5), min_size=1))
def test_arrow_takes_as_numbers_only_what_the_cells_would(texts):
    texts = list(map(str.strip, texts))
    quick, cells = plain_numbers(pyarrow.array(texts)), Cells(pd.Series(texts, dtype=object))
    if quick is not None:
        np.testing.assert_allclose(quick, cells.spread(cells.numbers(False)), rtol=1e-15)
        assert list(np.isnan(quick)) == list(cells.codes < 0)
