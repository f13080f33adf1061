"""What comes out of a model can be used, and a message names the true cause."""

import errno
import fcntl
import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import openpyxl
import pandas as pd
import pytest
from tokenizers import Tokenizer

import transfer_risk as tr
from tests.support import blobs, needs_real_data, patients, read_rows, saved, sentences
from transfer_risk.api.arguments import Request
from transfer_risk.api.labelling import open_session
from transfer_risk.encoders.encoder import ENGLISH, find_text_backbone
from transfer_risk.encoders.languages import is_english
from transfer_risk.labelling.session import Change

READERS = {
    ".csv": lambda path: pd.read_csv(path, dtype=str),
    ".tsv": lambda path: pd.read_csv(path, sep="\t", dtype=str),
    ".xlsx": lambda path: pd.read_excel(path, dtype=str),
    ".parquet": pd.read_parquet,
    ".json": lambda path: pd.DataFrame(json.loads(path.read_text())["predictions"]),
    ".jsonl": lambda path: pd.read_json(path, lines=True, dtype=False),
}


def visits(count, seed):
    return patients(count, seed).assign(
        visit_id=[f"00{seed}1234567890123{row:04}" for row in range(count)],
        TicketId=[f"T-{seed}-{row}" for row in range(count)],
        patient_id=[f"P{seed}-{row // 4}" for row in range(count)],
    )


@pytest.fixture(scope="module")
def model():
    return tr.train(visits(120, 0))


@pytest.mark.parametrize("suffix", READERS)
def test_predictions_have_the_format_of_their_name_and_every_identifier(model, tmp_path, suffix):
    rows, path = visits(20, 1), tmp_path / f"out{suffix}"
    for _ in range(2):  # our own answers may be replaced
        found = tr.predict(model, saved(tmp_path / "new.csv", rows), output=path)
    written = READERS[suffix](path)
    for title in ("visit_id", "TicketId", "patient_id"):
        assert list(written[title]) == list(rows[title])
    assert list(written["label"]) == found.labels
    np.testing.assert_allclose(
        written["probability_ill"].astype(float), found.probabilities[:, 0], atol=1e-6
    )


def test_a_workbook_to_fill_in_keeps_text_as_text_and_goes_back_in(tmp_path):
    rows = patients(40).assign(ward=["=1+1", "b\x0b2"] * 20)
    pool, sheet = saved(tmp_path / "pool.csv", rows.drop(columns="label")), tmp_path / "next.xlsx"
    chosen = tr.label_next(None, unlabelled=pool, count=12, output=sheet).indices
    book = openpyxl.load_workbook(sheet)
    assert "f" not in {cell.data_type for row in book.active for cell in row}
    for cells, row in zip(list(book.active)[1:], chosen, strict=True):
        cells[5].value = rows["label"][row]
    book.save(sheet)
    assert not set(tr.label_next(sheet, unlabelled=pool, count=28).indices) & set(chosen)


def test_no_output_replaces_an_array_of_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    features, labels = blobs(5)
    (
        np.save("x.npy", features),
        np.save("x.labels.npy", labels),
        np.savez("gold.npz", X=features, y=labels),
    )
    before, model = {path: path.read_bytes() for path in tmp_path.iterdir()}, tr.train("x.npy")
    for name in ("x.labels.npy", "gold.npz", "x.npy"):
        for write in (
            tr.predict,
            lambda _, data, output: tr.embed(data, output=output),
            lambda *_, output: tr.train(blobs(5), output=output),
        ):
            with pytest.raises(tr.InputError, match="Give another name"):
                write(model, features, output=name)
    with pytest.raises(tr.InputError, match=r"End it with \.csv"):
        tr.predict(model, features, output="new.npz")
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_model_of_one_site_is_judged_on_that_site(tmp_path):
    def sites(count, seed):
        rows = patients(count, seed).assign(site=np.resize(["york", "bath"], count))
        return rows.assign(age=rows["age"] + 25 * (rows["site"] == "bath"))

    tr.train(sites(200, 0), domain_column="site", target_domain="york", output=tmp_path / "model")
    model, test = tmp_path / "model", sites(300, 1)
    whole = tr.evaluate(model, test, against=tr.train(sites(200, 0)))
    assert (whole.examples, whole.accuracy) == (150, tr.evaluate(model, test[::2]).accuracy)
    assert "150 rows of bath" in whole.warnings[0] and tr.monitor(model, test).examples == 150
    other = tr.evaluate(model, test, settings={"columns": {"target_domain": "bath"}})
    assert other.accuracy == tr.evaluate(model, test[1::2]).accuracy < whole.accuracy
    found = tr.predict(model, test)
    assert len(found.labels) == 300 and "does not hold for those" in found.warnings[0]


def houses(count, seed, noisy_by):
    rng = np.random.default_rng(seed)
    size, noise, kind = (
        rng.normal(size=count),
        rng.normal(size=count),
        rng.choice(list("ab"), count),
    )
    prices = {
        "price": 200 * np.exp(0.8 * size + 0.25 * noise),
        "kind": 900 + 160 * size + np.where(kind == "a", 100, 20) * noise,
        "nothing": 900 + 160 * size + 50 * noise,
    }
    return pd.DataFrame({"size": size, "kind": kind, "label": prices[noisy_by].round(2)})


@pytest.mark.parametrize("noisy_by", ["price", "kind", "nothing"])
def test_an_interval_holds_for_every_kind_of_row_and_only_wrong_labels_are_suspects(noisy_by):
    rows, test = houses(400, 0, noisy_by), houses(2000, 1, noisy_by)
    held = test["label"].between(*tr.predict(tr.train(rows), test).intervals.T)
    for some in (
        test["size"] > 0.84,
        test["size"] < -0.84,
        test["kind"] == "a",
        test["kind"] == "b",
    ):
        assert 0.82 < held[some].mean() < 0.99
    cheap = rows["size"].sort_values().index[60]
    rows.loc[cheap, "label"] *= 10
    suspects = [one.row for one in tr.check(rows).suspects]
    assert suspects[0] == cheap and len(suspects) <= 4


def test_copies_in_a_wide_table_are_found_unless_their_identifiers_differ():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.choice(list("abc"), (200, 20)), columns=list("ABCDEFGHIJKLMNOPQRST"))
    rows = pd.concat([rows.assign(label=rows["A"] > "a")] * 2, ignore_index=True)[:203]
    assert tr.check(rows).copies == [[str(n), str(200 + n)] for n in range(3)]
    rows.loc[200, "label"] = not rows["label"][0]
    found = tr.check(rows.assign(case_id=[f"c{n}" for n in [*range(202), 2]]))
    assert (found.copies, found.conflicts) == ([["2", "202"]], [])
    assert not any("identical" in warning for warning in found.warnings)


def test_slips_are_named_never_suggested_and_do_the_model_no_harm(tmp_path):
    rows = patients(200).replace({"label": {"ill": "yes", "well": "no"}})
    rows.loc[[0, 6, 9, 11], "label"] = ["n0", "y", "yse", "pending"]
    found = tr.check(saved(tmp_path / "set.csv", rows), report=tmp_path / "page.html")
    assert found.misspelt == {"n0": "no", "y": "yes", "yse": "yes"}
    assert {0, 6, 9, 11} <= {one.row for one in found.suspects} and len(found.suspects) < 10
    assert {one.suggested_label for one in found.most_doubted} == {"yes", "no"}
    assert "<td>set.csv, line 2</td><td><strong>n0</strong>" in (tmp_path / "page.html").read_text()
    model, test = tr.train(rows), patients(400, 1).replace({"ill": "yes", "well": "no"})
    assert min(model.forecast.accuracy, tr.evaluate(model, test).accuracy) > 0.88


def test_a_model_that_is_worse_than_the_mean_is_called_so(cli, tmp_path):
    rows = houses(200, 0, "nothing")
    tr.train(rows, output=tmp_path / "model")
    for shift, is_worse in ((0, False), (400, True)):
        test = saved(
            tmp_path / "test.csv", houses(200, 1, "nothing").eval(f"label = label + {shift}")
        )
        printed = cli("evaluate", tmp_path / "model", test).out
        assert ("is worse than always giving the mean" in printed) == is_worse


def test_any_changed_byte_of_a_models_header_is_an_input_error(model, tmp_path):
    tr.save_model(model, path := tmp_path / "model")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    end = 8 + int.from_bytes(whole[:8], "little")
    for place in [*range(200), *rng.integers(end - 8, size=500)]:
        changed = bytearray(whole)
        changed[place] ^= 1 << rng.integers(8)
        path.write_bytes(changed)
        try:
            found = tr.load_model(path)
        except tr.InputError:
            continue
        np.testing.assert_equal(found.head.arrays(), model.head.arrays())
        assert found.forecast == model.forecast and found.encoders == model.encoders


def refuse(number):
    def refusing(*_, **__):
        raise OSError(number, os.strerror(number))

    return refusing


def test_a_drive_without_permissions_or_locks_still_takes_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "copymode", refuse(errno.EPERM))
    monkeypatch.setattr(fcntl, "flock", refuse(errno.ENOLCK))
    request = Request(path := tmp_path / "labels.csv", {}, blobs(5)[0], None, tr.Settings())
    session = open_session(request, None, None, 0.9)
    for row in range(2):
        session.answer([Change(row, "a")])
    session.close()
    assert len(read_rows(path)) == 2


def test_a_file_that_another_program_holds_open_is_called_so(model, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "replace", refuse(errno.EACCES))
    with pytest.raises(tr.InputError, match="Close any program that has it open"):
        tr.predict(model, patients(5), output=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_end_of_a_long_text_counts_in_predict_and_in_onnx(text_encoder, tmp_path):
    texts, labels = sentences(20)
    long = [("it was the book " * (70 + 10 * (n % 5))) + text for n, text in enumerate(texts)]
    features = tr.embed([long[0], long[10]], encoders=[text_encoder])
    assert not np.allclose(*features, atol=1e-4)
    model = tr.train((long, labels), encoders=[text_encoder])
    new = [*long[:5], texts[0], "it " * 254, "it " * 255, "it " * 5000]
    wanted = tr.predict(model, new)
    assert "1 text of over 4,096 tokens" in wanted.warnings[0]
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "model.onnx"))
    tokens = Tokenizer.from_str(
        session.get_modelmeta().custom_metadata_map["tokenizer"]
    ).encode_batch(new)
    inputs = {
        "input_ids": [one.ids for one in tokens],
        "attention_mask": [one.attention_mask for one in tokens],
    }
    np.testing.assert_allclose(session.run(None, inputs)[0], wanted.probabilities, atol=1e-3)


@needs_real_data  # it downloads the encoder
@pytest.mark.slow
def test_links_and_handles_are_in_no_language():
    english, end = find_text_backbone(ENGLISH), " @xKqzWbn_t https://t.example/aZkQpXwv #tbtxq"
    assert is_english(english, ["Look at the apples for sale today" + end] * 10)
    assert not is_english(english, ["Schau dir heute die günstigen Werkzeuge an" + end] * 10)
