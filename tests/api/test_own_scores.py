"""A user's own score, through `rank`."""

import sys

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import blobs, patients, saved
from transfer_risk.paper.sources.scorers import SCORERS
from transfer_risk.pipeline.own_code import code_digest, load_function

NAMES = np.array(["a", "b", "c", "d"])


def named(data, classes=range(4)):
    rows = np.isin(data[1], classes)
    return data[0][rows], NAMES[data[1][rows]].tolist()


def scored(scores, **options):
    sources = {"near": named(blobs(20, 1)), "part": named(blobs(20, 2), [1, 3])}
    return tr.rank(named(blobs(3)), sources, unlabelled=blobs(9, 3)[0], scores=scores, **options)


def test_a_score_gets_both_sides_under_one_list_of_classes(tmp_path):
    pairs = []

    def accuracy(pair):
        pairs.append(pair)
        return np.mean(
            pair.source_model.logits(pair.target_features).argmax(1) == pair.target_labels
        )

    ranking = scored({"<b>": accuracy}, report=tmp_path / "page.html")
    near, part = sorted(ranking.sources, key=lambda source: source.name)
    assert list(near.scores) == list(near.score_seconds) == ["<b>", *SCORERS]
    assert (near.scores["<b>"], part.scores["<b>"]) == (1, 0.5)
    assert part.scores["source_accuracy"] == 0.5 and part.score_seconds["<b>"] > 0
    pair = pairs[1]
    assert pair.classes == ("b", "d", "a", "c") and set(pair.source_labels) == {0, 1}
    assert (len(pair.target_features), len(pair.pool_features), pair.source_size) == (12, 48, 40)
    given = {row.tobytes(): label for row, label in zip(*named(blobs(3)), strict=True)}
    for row, label in zip(pair.target_features, pair.target_labels, strict=True):
        assert given[row.tobytes()] == pair.classes[label]
    assert "<td>&lt;b&gt;</td>" in (tmp_path / "page.html").read_text()


def test_a_score_that_spoils_the_model_affects_no_other():
    def spoil(pair):
        pair.source_model.weights["output.weight"][:] = 0
        return float("nan")

    spoilt, plain = (scored(one).sources[0].scores for one in ({"spoil": spoil}, True))
    assert spoilt == plain | {"spoil": None}


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (
            {"mine": lambda pair: pair.pool_features.sort()},
            r"test_own_scores.py, line \d+.*read-only",
        ),
        ({"mine": lambda pair: pair.target_labels}, "type ndarray. Return one number"),
        ({"mine": lambda: 1}, "TypeError: .*0 positional"),
        ({"mine": "mine:score"}, "Give each name a function"),
        ({"leep": len}, "already called 'leep'"),
        (len, "name your functions"),
    ],
)
def test_a_faulty_score_is_named(scores, message):
    with pytest.raises(tr.InputError, match=message):
        scored(scores)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def test_the_command_takes_a_module_or_a_file(cli, home):
    (home / "lab").mkdir()
    (home / "lab/counting.py").write_text("def size(pair):\n    return pair.source_size\n")
    flags = ["--target", saved(home / "a.csv", patients(30))]
    flags += ["--source", saved(home / "b.csv", patients(77, 1))]
    flags += ["--score=module=lab.counting:size", "--score=file=lab/counting.py:size"]
    rows = [line.split()[:2] for line in cli("rank", *flags).out.splitlines()]
    assert ["module", "77.000"] in rows and ["file", "77.000"] in rows


@pytest.mark.parametrize(
    ("address", "text", "message"),
    [
        ("one", "", "Write it as in"),
        ("nowhere:size", "", "no file here"),
        ("two:sise", "def size(pair): pass", "no function 'sise'. Did you mean 'size'"),
        ("three:size", "\nimport absent_library", r"three.py, line 2: No module named 'absent"),
        ("four:size", "def size(:", "SyntaxError.*four.py, line 1"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_named(home, address, text, message):
    if text:
        (home / f"{address.split(':')[0]}.py").write_text(text)
    with pytest.raises(tr.InputError, match=message):
        load_function(address)


def test_a_digest_follows_the_users_files_without_running_them(home):
    (home / "pack").mkdir()
    files = {"mine.py": "import pack.a\nraise SystemExit\n", "pack/a.py": "from . import b\n"}
    for name, text in (files | {"pack/b.py": "", "other.py": ""}).items():
        (home / name).write_text(text)
    before = code_digest(home, "mine:score")
    (home / "other.py").write_text("x = 1")
    (home / "mine.py").write_bytes(files["mine.py"].replace("\n", "\r\n").encode())
    assert code_digest(home, "mine:score") == code_digest(home, "mine.py:score") == before
    (home / "pack/b.py").write_text("x = 1")
    assert code_digest(home, "mine:score") != before
    assert code_digest(home, "absent:score") is None and code_digest(home, "tabulate:tabulate")
