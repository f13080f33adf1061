"""A study of a real target, under a real dvc process."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import transfer_risk as tr
from tests.support import commit, contents, read_rows, repro, run, sentences, set_params, write_rows
from transfer_risk.core.cache import Cache
from transfer_risk.reporting import advice

pytestmark = pytest.mark.slow
SOURCES = ("handwritten", "printed", "signs")


def read_plan(study):
    return json.loads((study / "metrics/plan.json").read_text())["mine"]


def write_project(home, digits, settings):
    for name in ("few", *SOURCES):
        shutil.copytree(digits / name, home / name)
    files = sorted(shutil.copytree(digits / "rest", home / "rest").glob("*/*"))
    rows = [{"path": f.relative_to(home), "label": f.parent.name} for f in files]
    few = [{"path": f.relative_to(home), "label": f.parent.name} for f in home.glob("few/*/*")]
    write_rows(home / "test.csv", rows[::2])
    write_rows(home / "mine.csv", few + [row | {"label": ""} for row in rows[1::2]])
    flags = [f"--domain={name}={name}" for name in SOURCES]
    flags += ["--domain=mine=mine.csv", "--target=mine", "--test=mine=test.csv"]
    run(home, "transfer-risk", "init", "study", *flags)
    set_params(home / "study", label_next={"count": 4}, **settings)
    assert repro(home / "study") == {"download", "plan", "report"}
    commit(home / "study")


@pytest.fixture(scope="module")
def finished(once, digits, settings):
    """A project folder that holds the data and, beside it, the study."""
    return once("project", lambda home: write_project(home, digits, settings))


@pytest.fixture
def home(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "project")


def test_the_study_gives_what_the_api_gives(finished, settings):
    plan, study = read_plan(finished / "study"), finished / "study"
    model = tr.train(
        finished / "mine.csv", sources=[finished / n for n in SOURCES], settings=settings
    )
    assert plan["expected_accuracy"] == pytest.approx(
        model.provenance["expected_accuracy"], abs=1e-6
    )
    for one in (model, study / plan["model"]):
        assert plan["accuracy"] == pytest.approx(
            tr.evaluate(one, finished / "test.csv").accuracy, abs=1e-6
        )
    assert plan["labels"] == 12 and repro(study) == set()
    assert f"reached {plan['accuracy']:.1%}" in (study / "artifacts/report.html").read_text()


def test_new_labels_encode_nothing_and_show_in_the_diff(home, tmp_path, monkeypatch):
    # Other tests write to the shared cache, so this one counts the entries of a copy.
    with closing(sqlite3.connect(Cache().file)) as shared:
        monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path))
        shared.execute("VACUUM INTO ?", [str(Cache().file)])
    study, before = home / "study", tr.cache_info().entries["features"]
    rows = read_rows(study / "artifacts/label_next/mine.csv")
    write_rows(
        study / "labels/mine/first.csv", [r | {"label": r["path"].split("/")[-2]} for r in rows]
    )
    assert repro(study) == {"plan", "report"}
    assert read_plan(study)["labels"] == 16 and tr.cache_info().entries["features"] == before
    set_params(study, review={"max_accuracy_drop": None})
    assert "+4" in run(study, "make", "diff")
    assert not {r["path"] for r in rows} & {
        r["path"] for r in read_rows(study / "artifacts/label_next/mine.csv")
    }


def test_changed_test_data_fails_the_diff_even_at_the_same_size_and_time(home):
    test, times = home / "test.csv", (home / "test.csv").stat()
    test.write_bytes(test.read_bytes().replace(b",7\r\n", b",1\r\n", 1))
    os.utime(test, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "plan" in repro(home / "study")
    assert "test data of mine changed" in run(home / "study", "transfer-risk", "diff", status=1)


def test_a_clone_elsewhere_gives_the_same_results(finished, home, tmp_path):
    run(home, "git", "clone", "study", "clone")
    tracked = b"".join(v for k, v in contents(home / "clone").items() if k.parts[0] != ".git")
    assert (
        str(finished).encode() not in tracked
        and b"file:" not in (home / "clone/requirements.txt").read_bytes()
    )
    repro(home / "clone")
    assert read_plan(home / "clone") == read_plan(finished / "study")


def test_methods_encoders_and_sources_can_be_swept(home, settings):
    study = home / "study"
    changes = {
        "head": "plan.method=head",
        "one": "sources=[signs]",
        "edges": "plan.encoders=[gradients]",
    }
    for name, change in changes.items():
        run(study, "dvc", "exp", "run", "--temp", "--name", name, "-S", change)
    runs = {one.name: one.metrics for one in tr.compare(study).experiments}
    assert set(runs) == {"workspace", *changes}
    assert len({json.dumps(metrics) for metrics in runs.values()}) == 4
    same = {"head": {"method": "head"}, "one": {"sources": [home / "signs"]}}
    for name, options in (same | {"edges": {"encoders": ["gradients"]}}).items():
        options = {"sources": [home / source for source in SOURCES]} | options
        model = tr.train(home / "mine.csv", settings=settings, **options)
        wanted = (
            model.provenance["expected_accuracy"],
            tr.evaluate(model, home / "test.csv").accuracy,
        )
        assert tuple(runs[name].values()) == pytest.approx(wanted, abs=1e-5), name


def test_the_advice_to_try_the_thorough_effort_is_a_command_that_dvc_takes(home):
    _, command = advice.in_study([], [], "", "")["thorough"]
    assert "Queued experiment" in run(home / "study", *command.split(), "--queue")


def test_a_study_of_text_needs_no_test_set(text_encoder, tmp_path):
    for name, count, seed in (("mine", 20, 0), ("theirs", 40, 1)):
        pairs = enumerate(zip(*sentences(count, seed), strict=True))
        rows = [{"text": t, "label": k * (name != "mine" or n < 6)} for n, (t, k) in pairs]
        write_rows(tmp_path / f"{name}.csv", rows)
    domains = {name: tmp_path / f"{name}.csv" for name in ("mine", "theirs")}
    study = tr.init_study(tmp_path / "study", domains, targets=["mine"])
    set_params(study, plan={"encoders": [text_encoder]})
    repro(study)
    assert read_plan(study)["accuracy"] is None and read_plan(study)["labels"] == 6
    assert tr.evaluate(study / read_plan(study)["model"], sentences(30, 2)).accuracy > 0.8
