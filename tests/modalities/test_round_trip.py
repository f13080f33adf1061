"""One labelled set, written in every form, reads back as itself."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies

import transfer_risk as tr
from tests.support import blobs, sentences
from transfer_risk.data.spreadsheet import csv_text
from transfer_risk.modalities.reading import read_dataset

WORDS = strategies.text("abcé語\"',;=+@ \n", min_size=1, max_size=12)
ROWS = strategies.lists(
    strategies.fixed_dictionaries(
        {
            "text": WORDS.map(lambda text: f"a {text} z"),
            "label": strategies.sampled_from(["cat", "two words", "é", "a=b", None]),
        }
    ),
    min_size=2,
    max_size=6,
)


def studio(rows):
    def answers(label):
        result = {"from_name": "kind", "type": "choices", "value": {"choices": [label]}}
        return [{"result": [result]}] if label else []

    return json.dumps(
        [{"data": {"text": r["text"]}, "annotations": answers(r["label"])} for r in rows]
    )


def as_text(make, encoding="utf-8"):
    return lambda rows, path: path.write_text(make(rows), encoding=encoding, newline="")


def as_csv(encoding="utf-8", **options):
    return as_text(lambda rows: pd.DataFrame(rows).to_csv(index=False, **options), encoding)


WRITERS = {
    "plain.csv": as_csv(),
    "excel.csv": as_csv("utf-8-sig", sep=";", lineterminator="\r\n"),
    "quoted.tsv": as_csv(sep="\t", quoting=csv.QUOTE_ALL),
    "ours.csv": as_text(lambda rows: csv_text(rows, ["text", "label"])),
    "list.json": as_text(json.dumps),
    "lines.jsonl": as_text(lambda rows: "\n".join(map(json.dumps, rows))),
    "lines.json": as_text(lambda rows: "\n".join(map(json.dumps, rows))),
    "studio.json": as_text(studio),
    "set.parquet": lambda rows, path: (
        pd.DataFrame(rows).astype({"label": "category"}).to_parquet(path)
    ),
    "set.xlsx": lambda rows, path: pd.DataFrame(rows).to_excel(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
@given(rows=ROWS)
def test_texts_and_labels_come_back(name, rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("set") / name
    WRITERS[name](rows, path)
    found = read_dataset("set", path)
    assert found.items == [row["text"] for row in rows]
    assert found.label_texts == [row["label"] for row in rows]


def test_a_carriage_return_stays_in_its_cell_and_cannot_start_a_formula():
    rows = list(csv.reader(csv_text([{"name": "a\r=1+1"}, {"name": "\r=2"}], ["name"]).split("\n")))
    assert rows[1:3] == [["a\r=1+1"], ["'\r=2"]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_label_file_that_cannot_be_read_is_never_overwritten(encoding, tmp_path):
    (path := tmp_path / "next.csv").write_text("text,label\ncafé,good\n", encoding=encoding)
    before = path.read_bytes()
    for option in ("output", "page"):
        with pytest.raises(tr.InputError, match="may hold labels"):
            tr.label_next(None, unlabelled=blobs(3)[0], **{option: path})
    assert path.read_bytes() == before


def test_a_bad_cell_and_a_missing_column_are_named(tmp_path):
    frame = pd.DataFrame(np.ones((3, 40), object)).add_prefix("f").assign(label=list("aab"))
    frame.loc[1, "f7"] = "N/A"
    frame.to_csv(path := tmp_path / "set.csv", index=False)
    with pytest.raises(tr.InputError, match="line 3: 'N/A' in the column 'f7'"):
        tr.train(path)
    with pytest.raises(tr.InputError, match="no column named 'kind'"):
        tr.train(path, settings={"columns": {"label": "kind"}})


def test_a_command_says_what_it_read(cli, text_encoder, tmp_path):
    texts, labels = sentences(3)
    frame = pd.DataFrame({"review": texts, "note": "x", "class": [None, *labels[1:]]})
    frame.to_csv(path := tmp_path / "set.csv", index=False)
    printed = cli("rank", "--target", path, "--encoder", text_encoder, "--json")
    assert "6 examples from review; 5 labelled by class in 2 classes; without note" in printed.err
    assert printed.json["read"][0]["unused_columns"] == ["note"]
