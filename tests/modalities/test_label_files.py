"""Text, embeddings and label files, in each form that users have them."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from PIL import Image

import transfer_risk as tr
from tests.support import blobs, read_rows, sentences, write_rows
from transfer_risk.data import limits
from transfer_risk.modalities.reading import read_dataset
from transfer_risk.pipeline.params import read_params

FEATURES, LABELS = blobs(3)
FRAME = pd.DataFrame(FEATURES).add_prefix("f").assign(label=LABELS)
VECTORS = pd.DataFrame({"embedding": list(FEATURES), "label": LABELS})
WRITERS = {
    "a.npz": lambda path: np.savez(path, X=FEATURES, y=LABELS),
    "a.npy": lambda path: (
        np.save(path, FEATURES),
        np.save(path.with_name("a.labels.npy"), LABELS),
    ),
    "wide.parquet": FRAME.to_parquet,
    "lists.parquet": VECTORS.to_parquet,
    "indexed.csv": FRAME.to_csv,
    "a.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "a.jsonl": lambda path: VECTORS.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_file_of_embeddings_reads_the_same(name, tmp_path):
    WRITERS[name](tmp_path / name)
    domain = read_dataset("set", tmp_path / name)
    np.testing.assert_allclose(domain.items, FEATURES, atol=1e-6)
    assert domain.label_texts == list(map(str, LABELS))


@pytest.mark.parametrize(
    "data",
    [
        (FRAME.drop(columns="label"), FRAME[["label"]].where(FRAME.index.to_series() > 0, axis=0)),
        (scipy.sparse.csr_matrix(FEATURES), pd.array([None, *LABELS[1:]], "Int64")),
        (torch.tensor(FEATURES, requires_grad=True), torch.tensor([-1, *LABELS[1:]])),
        (FEATURES.tolist(), pd.Categorical([None, *LABELS[1:]])),
    ],
)
def test_pandas_scipy_and_torch_hand_over_the_same_data(data):
    domain = read_dataset("set", data)
    np.testing.assert_array_equal(domain.items, FEATURES)
    assert domain.label_texts == [None, *map(str, LABELS[1:])]


def test_text_goes_through_every_command(cli, text_encoder, tmp_path):
    def rows(count, seed):
        return [{"body": t, "mood": k} for t, k in zip(*sentences(count, seed), strict=True)]

    target, test = (
        write_rows(tmp_path / "mine.csv", rows(3, 0)),
        write_rows(tmp_path / "test.csv", rows(40, 1)),
    )
    (source := tmp_path / "theirs.jsonl").write_text("\n".join(map(json.dumps, rows(60, 2))))
    columns, model = ["--text-column", "body", "--label-column", "mood"], tmp_path / "model"
    task = ["--target", target, "--source", source, "--encoder", text_encoder, *columns]
    [row] = cli("rank", *task, "--report", tmp_path / "page.html", "--json").json["sources"]
    sides = (tr.embed(sentences(*n)[0], encoders=[text_encoder]) for n in ((3, 0), (60, 2)))
    assert row["input_risk"] == pytest.approx(tr.distance(*sides).input_risk, rel=1e-5)
    cli("train", *task, "-o", model)
    assert cli("evaluate", model, test, *columns, "--json").json["accuracy"] > 0.85
    assert tr.predict(model, ["fine great superb", "dull poor awful"]).labels == ["good", "bad"]


def test_a_label_that_looks_like_a_formula_comes_back_as_itself(cli, text_encoder, tmp_path):
    texts, labels = sentences(5)
    signed = [{"good": "+ve", "bad": "-ve"}[label] for label in labels]
    model = tr.train((texts, signed), encoders=[text_encoder], output=tmp_path / "model")
    listed = write_rows(tmp_path / "in.csv", [{"text": text} for text in texts])
    cli("predict", tmp_path / "model", listed, "-o", tmp_path / "out.csv")
    assert {row["label"] for row in read_rows(tmp_path / "out.csv")} == {"'+ve", "'-ve"}
    assert tr.evaluate(model, tmp_path / "out.csv").accuracy == 1


def test_distinct_classes_are_never_silently_merged():
    features, labels = blobs(3, classes=2)
    assert set(tr.train((features, np.array(["x²", "x2"])[labels])).classes) == {"x²", "x2"}
    with pytest.raises(tr.InputError, match="'A' and 'a'"):
        tr.train((features, np.array(["A", "a"])[labels]))
    apart = tr.train((features, np.array(["A", "a"])[labels]), settings={"class_map": {"A": "big"}})
    assert apart.classes == ("a", "big")
    with pytest.raises(tr.InputError, match="Did you mean 'mug'"):
        tr.train(
            (features, np.array(["mug", "pen"])[labels]), settings={"class_map": {"mugg": "cup"}}
        )


@pytest.mark.parametrize("last", ["Total,10,30", ",10,30"])
def test_a_row_of_totals_is_not_data(last, tmp_path):
    (tmp_path / "t.csv").write_text(f"name,x,y\na,1,2\nb,2,5\nc,3,9\nd,4,14\n{last}\n")
    [source] = tr.regress(
        tmp_path / "t.csv", [{"x": [1, 2, 3, 4], "y": [2, 5, 9, 14]}], "y", ignore=["name"]
    )
    assert source.regret == pytest.approx(0, abs=1e-12)


def test_limits_are_checked_before_the_work(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", features=np.zeros((1000, 1000)))
    monkeypatch.setattr(limits, "ARRAY_BYTES", 10**6)
    (tmp_path / "deep").joinpath(*"d" * 70).mkdir(parents=True)
    (tmp_path / "a.zip").touch()
    for name, message in (("a.npz", "limit"), ("deep", "folders deep"), ("a.zip", "Unpack it")):
        with pytest.raises(tr.InputError, match=message):
            read_dataset("set", tmp_path / name)
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    (tmp_path / "params.yaml").write_text("\n".join(["a0: &a0 [0]", *levels]))
    with pytest.raises(tr.InputError, match="repeats too much"):
        read_params(tmp_path / "params.yaml")


STUDIO = {"data": {"text": "a"}, "annotations": [{"result": [{"value": {"choices": ["x"]}}]}]}
SAMPLES = {
    "paths.csv": b'path,label\n"a.png",cat\nb.png,dog\nc.png,\n',
    "marks.csv": b"filename,cat,dog\na.png,1,0\nb.png,0,1\n",
    "numbers.csv": b"f0;f1;label\n1.5;2;0\n3;4e2;1\n",
    "list.txt": b"a.png 0\nb.png 1\n",
    "texts.jsonl": b'{"text": "a", "label": 1}\n{"text": "b", "label": [2]}\n',
    "vectors.jsonl": b'{"features": [1, 2], "label": "a"}\n{"features": [3, 4], "label": null}\n',
    "studio.json": json.dumps([STUDIO]).encode(),
    "params.yaml": b"domains: {a: x, b: y}\nseeds: [0, 1]\nsplit:\n  test_fraction: 0.5\n",
    "table.csv": b"x,y\n1,2\n2,4.5\n3,7\n4,9\n",
}
PIECES = [
    *(bytes([byte]) for byte in b'",;\t\n\r\0[]{}:-&*\xff'),
    b"null",
    b"1e999",
    b"[[1]]",
    b"{}",
]


@pytest.mark.parametrize("name", [*SAMPLES, "a.npz", "a.npy", "lists.parquet", "a.tif", "a.png"])
def test_a_damaged_file_gives_a_result_or_an_input_error(name, tmp_path):
    path, rng, refused = tmp_path / name, np.random.default_rng(0), 0
    if name in SAMPLES:
        path.write_bytes(SAMPLES[name])
    else:
        WRITERS.get(name, Image.fromarray(np.eye(9, dtype=np.uint16) * 999).save)(path)
    read = {
        "params.yaml": read_params,
        "table.csv": lambda file: tr.regress(file, [file], "y"),
        **dict.fromkeys(
            ("a.tif", "a.png"),
            lambda file: tr.distance(file, file, settings={"resize": {"size": 32}}),
        ),
    }.get(name, lambda file: read_dataset("set", file))
    whole = path.read_bytes()
    for _ in range(150):
        content = bytearray(whole)
        for at in rng.integers(len(whole), size=rng.integers(1, 4)):
            content[at : at + rng.integers(6)] = PIECES[rng.integers(len(PIECES))]
        path.write_bytes(content)
        try:
            read(path)
        except tr.InputError:
            refused += 1
    assert refused
