import json
import sys

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest

import transfer_risk as tr
from tests.support import patients, run

TARGET, SOURCE, TEST = patients(16), patients(300, 1), patients(200, 2)


@pytest.fixture(scope="module")
def model():
    return tr.train(TARGET, SOURCE)


def continental(frame, path):
    """As a German spreadsheet saves it, with a title, a total and its own spellings."""
    income = [f"{x:,.2f}".translate(str.maketrans(",.", ".,")) for x in frame["income"]]
    seen = pd.to_datetime(frame["seen"]).dt.strftime("%d.%m.%Y")
    saved = (
        frame.assign(income=income, seen=seen).replace("nan", "N/A").to_csv(sep=";", index=False)
    )
    path.with_suffix(".csv").write_text(
        f"Patients\n\n{saved}Total;;;;\n".replace(
            "Total;;", f"Total;{frame['income'].sum():.2f};".replace(".", ",")
        ),
        encoding="utf-8-sig",
    )
    return path.with_suffix(".csv")


def saved_by(method, suffix, **options):
    def save(frame, path):
        getattr(frame, method)(path.with_suffix(suffix), index=False, **options)
        return path.with_suffix(suffix)

    return save


FORMS = {
    "csv": saved_by("to_csv", ".csv", na_rep="?"),
    "tsv": saved_by("to_csv", ".tsv", sep="\t"),
    "parquet": saved_by("to_parquet", ".parquet"),
    "excel": saved_by("to_excel", ".xlsx"),
    "continental": continental,
    "polars": lambda frame, _: pl.from_pandas(frame),
    "frame and labels": lambda frame, _: (frame.drop(columns="label"), list(frame["label"])),
    "reordered": lambda frame, _: frame[frame.columns[::-1]],
    "with an identifier": lambda frame, _: frame.assign(patient_id=np.arange(len(frame)) + 70),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(form, model, tmp_path):
    target, source = (FORMS[form](one, tmp_path / str(len(one))) for one in (TARGET, SOURCE))
    found = tr.predict(tr.train(target, source), TEST).probabilities
    np.testing.assert_allclose(found, tr.predict(model, TEST).probabilities, atol=1e-4)


def test_it_learns_and_says_which_columns_matter_and_differ(model):
    assert tr.evaluate(model, TEST).accuracy > 0.88
    ranking = tr.rank(TARGET, [SOURCE.assign(income=SOURCE["income"] / 1000)], unlabelled=TEST)
    assert list(ranking.columns)[:2] == ["age", "smokes"]
    assert next(iter(ranking.sources[0].differing_columns)) == "income"
    assert any("'income' is about 0.00" in text for text in ranking.warnings)


def test_a_column_that_gives_the_label_away_is_named_and_can_be_ignored():
    target, source = (one.assign(ward=one["label"].str[0]) for one in (TARGET, SOURCE))
    [warning] = tr.train(target, source).provenance["warnings"]
    assert "'ward' gives the label away" in warning
    ignoring = tr.train(target, source, settings={"columns": {"ignore": ["ward"]}})
    assert not ignoring.provenance["warnings"] and len(tr.predict(ignoring, TEST).labels) == 200


def test_sources_may_differ_in_columns_but_predict_needs_its_own(model):
    other = tr.train(TARGET, SOURCE.drop(columns="income").assign(height=170))
    assert tr.evaluate(other, TEST).accuracy > 0.85
    assert len(tr.predict(model, TEST.assign(smokes="a pipe")).labels) == 200
    with pytest.raises(tr.InputError, match=r"lacks 1 column that the model needs: 'age'"):
        tr.predict(model, TEST.drop(columns="age"))
    with pytest.raises(tr.InputError, match=r"index 3: 'old' in the column 'age' is no number"):
        tr.predict(model, TEST.assign(age=["old" if n == 3 else n for n in range(200)]))


def test_onnx_runtime_takes_the_raw_columns(model, tmp_path):
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "model.onnx"))
    facts = session.get_modelmeta().custom_metadata_map
    frame = TEST.assign(seen=TEST["seen"].to_numpy("datetime64[D]").astype(int))
    kinds = {"features": np.float32, "categories": object}
    inputs = {name: frame[json.loads(facts[name])].to_numpy(kind) for name, kind in kinds.items()}
    found = session.run(["probabilities"], inputs)[0]
    np.testing.assert_allclose(found, tr.predict(model, TEST).probabilities, atol=0.01)


@pytest.mark.slow
def test_ranking_tables_never_imports_torch(tmp_path):
    for name, frame in {"mine": TARGET, "other": SOURCE}.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    code = (
        "import sys, transfer_risk as tr; tr.rank('mine.csv', ['other.csv']); print(*sys.modules)"
    )
    assert "torch" not in run(tmp_path, sys.executable, "-c", code).split()
