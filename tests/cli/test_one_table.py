"""One table goes in, and a table that can be joined to it comes out."""

import json
import shlex

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from tokenizers import Tokenizer

import transfer_risk as tr
from tests.support import patients, read_rows, saved, sentences

SITE = ["--domain-column", "site", "--target-domain", "leeds"]


def cases(seed=0):
    frame = patients(240, seed).assign(site=np.resize(["leeds", "york", "hull"], 240))
    frame.insert(0, "reference", [f"R{seed}-{n:03}" for n in range(240)])
    return frame


def test_a_domain_column_gives_what_separate_files_give(cli, tmp_path):
    frame, path = cases(), saved(tmp_path / "all.csv", cases())
    cli("train", "--target", path, *SITE, "-o", tmp_path / "model")
    parts = {site: part.drop(columns="site") for site, part in frame.groupby("site")}
    apart = tr.train(parts.pop("leeds"), parts)
    together = tr.predict(tmp_path / "model", cases(1))
    assert together.ids == list(cases(1)["reference"])
    np.testing.assert_allclose(
        together.probabilities, tr.predict(apart, cases(1)).probabilities, atol=1e-4
    )
    wrong = cli("rank", "--target", path, *SITE[:3], "Leads", status=2).err
    assert "leeds" in wrong and "Leads" in wrong


def test_the_printed_command_builds_the_model_of_the_headline(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = cases()
    swapped = frame["label"].map({"ill": "well", "well": "ill"})
    frame["label"] = frame["label"].mask(frame["site"] == "hull", swapped)
    frame = frame.rename(columns={"label": "$(touch x)"})
    saved(tmp_path / "all.csv", frame)
    flags = ["--target", "all.csv", *SITE, "--label-column", "$(touch x)"]
    found = cli("rank", *flags, "--json").json
    assert found["plan"]["left_out"] == ["hull"] and "hull" not in found["advice"].split(":")[0]
    assert sum(one["weight"] for one in found["plan"]["members"].values()) == pytest.approx(1)
    command = found["steps"][0]["command"]
    assert "'$(touch x)'" in command
    cli(*shlex.split(command)[1:])
    model = tr.load_model("model.safetensors")
    assert model.forecast.accuracy == pytest.approx(found["plan"]["expected_accuracy"])


def test_predictions_mistakes_and_sheets_carry_the_identifier(cli, tmp_path):
    frame = cases().rename(columns={"reference": "tag", "label": "verdict"})
    frame.loc[200:, "verdict"] = None
    path, model = saved(tmp_path / "all.csv", frame), tmp_path / "model"
    flags = ["--target", path, "--id-column", "tag", "--label-column", "verdict"]
    cli("train", *flags, "-o", model)
    cli("predict", model, path, "-o", tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found["tag"]) == list(frame["tag"])
    assert list(found["probability_ill"] > 0.5) == list(found["label"] == "ill")
    assert list(found["probability_ill"] + found["probability_well"]) == pytest.approx(
        [1] * 240, abs=1e-5
    )
    cli("label-next", *flags, "-o", tmp_path / "next.csv")
    assert {row["tag"] for row in read_rows(tmp_path / "next.csv")} < set(frame["tag"][200:])
    test = cases(1).set_axis(frame.columns, axis=1)
    cli("evaluate", model, saved(tmp_path / "test.csv", test), "--mistakes", tmp_path / "wrong.csv")
    wrong = test["tag"][np.array(tr.predict(model, test).labels) != test["verdict"]]
    assert len(wrong) and sorted(row["id"] for row in read_rows(tmp_path / "wrong.csv")) == sorted(
        wrong
    )


def test_python_keeps_a_frames_index_and_takes_rows_of_a_request():
    model, new = tr.train(patients(100)), patients(5, 1).set_axis(list("edcba"))
    found = tr.predict(model, new).to_frame()
    assert list(found.index) == list("edcba")
    assert tr.predict(model, new.to_dict("records")).labels == list(found["label"])


def test_the_estimator_takes_a_frame_with_its_domains():
    frame, test = patients(240), patients(200, 1)
    labels, domains = frame.pop("label"), np.where(np.arange(240) < 20, -1, 1)
    fitted = tr.TransferClassifier().fit(frame, labels, sample_domain=domains)
    assert fitted.score(test.drop(columns="label"), test["label"]) > 0.88


def tickets(per_class, seed):
    texts, labels = sentences(per_class, seed)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"message": texts, "wait": rng.normal(size=len(texts)).round(2)})
    frame["channel"] = rng.choice(["web", "phone"], len(texts))
    return frame.assign(label=np.where(frame["wait"] > 0.8, "late", labels))


def test_a_text_model_remembers_its_columns(cli, text_encoder, tmp_path):
    path = saved(tmp_path / "set.csv", tickets(20, 0).rename(columns={"label": "topic"}))
    flags = ["--text-column", "message", "--label-column", "topic", "--encoder", text_encoder]
    cli("train", "--target", path, *flags, "-o", tmp_path / "model")
    assert len(cli("predict", tmp_path / "model", path, "--json").json["predictions"]) == 40
    assert cli("evaluate", tmp_path / "model", path, "--json").json["examples"] == 40


@pytest.mark.slow
def test_text_and_columns_both_teach_and_export(text_encoder, tmp_path):
    model, test = tr.train(tickets(75, 0), encoders=[text_encoder]), tickets(100, 1)
    assert len(model.encoders) == 2 and tr.evaluate(model, test).accuracy > 0.85
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "model.onnx"))
    facts = session.get_modelmeta().custom_metadata_map
    tokens = Tokenizer.from_str(facts["tokenizer"]).encode_batch(list(test["message"]))
    feed = {
        "features": test[json.loads(facts["features"])].to_numpy(np.float32),
        "categories": test[json.loads(facts["categories"])].to_numpy(object),
        "input_ids": np.array([one.ids for one in tokens]),
        "attention_mask": np.array([one.attention_mask for one in tokens]),
    }
    wanted = tr.predict(model, test, settings={"features": {"precision": "fp32"}}).probabilities
    np.testing.assert_allclose(session.run(["probabilities"], feed)[0], wanted, atol=1e-3)


def test_descriptions_alone_train_a_model_of_text(text_encoder):
    words = {"good": "fine great lovely superb", "bad": "awful broken dull poor"}
    pool = sentences(40, 1)[0]
    model = tr.train(None, unlabelled=pool, describe=words, encoders=[text_encoder])
    assert tr.evaluate(model, sentences(50, 2)).accuracy > 0.75
