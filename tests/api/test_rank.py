import json
import re
import shutil
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image

import transfer_risk as tr
from tests.support import blobs, contents
from transfer_risk.encoders import extraction
from transfer_risk.paper.sources.scorers import SCORERS


@pytest.fixture
def rank(cli, digits, small):
    def call(target, *sources, more=(), **options):
        flags = [x for s in sources for x in ("--source", s if ":" in str(s) else digits / s)]
        return cli("rank", "--target", digits / target, *flags, *small, *more, **options)

    return call


def without_paths(answer):
    """Leave out what repeats the user's own spelling: the commands, and the files' names."""
    named = [re.sub(r" of \S+ may be wrong: .*?\. `", "", text) for text in answer["warnings"]]
    steps = [(step["decision"], step["reason"]) for step in answer["steps"]]
    return answer | {"read": None, "warnings": named, "steps": steps}


def test_the_same_domain_ranks_first_and_the_table_ends_with_advice(rank, digits):
    before, extra = contents(digits), ["--unlabelled", digits / "rest"]
    found = rank("few", "signs", "handwritten", more=[*extra, "--json", "--scores"]).json
    best, worst = found["sources"]
    assert (best["name"], worst["name"]) == ("handwritten", "signs")
    assert all(best[f"{kind}_risk"] < worst[f"{kind}_risk"] for kind in ("input", "transfer"))
    assert best["interval"][0] <= best["expected_accuracy"] <= best["interval"][1]
    assert list(best["scores"]) == list(SCORERS) and found["class_shares_origin"] == "estimated"
    assert rank("few", "signs", "handwritten", more=extra).out.endswith(found["advice"] + "\n")
    assert contents(digits) == before


def test_the_papers_estimator_is_c_of_the_two_risks(rank):
    [one] = rank("few", "signs", more=["--estimator", "paper", "--json"]).json["sources"]
    assert one["transfer_risk"] == pytest.approx(one["output_risk"] + 0.1 * one["input_risk"])


def test_file_names_formats_and_manifests_change_no_result(rank, digits, tmp_path):
    rows = ["label;path"]
    for number, path in enumerate(sorted((digits / "few").glob("*/*"), reverse=True)):
        Image.open(path).save(tmp_path / f"é {number}.BMP")
        rows.append(f"{path.parent.name};é {number}.BMP")
    (tmp_path / "few.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    clean, messy = (rank(t, "printed", more=["--json"]).json for t in ("few", tmp_path / "few.csv"))
    assert without_paths(clean) == without_paths(messy)


def test_a_second_rank_pays_only_for_what_is_new(rank, digits, tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path / "cache"))
    target, job, sizes = (
        shutil.copytree(digits / "few", tmp_path / "few"),
        extraction.features_job,
        [],
    )
    rank(target, "handwritten")
    monkeypatch.setattr(extraction, "features_job", lambda *a: sizes.append(len(a[2])) or job(*a))
    rank(target, "handwritten", "printed")
    Image.new("RGB", (9, 9), "red").save(target / "0" / "000.png")
    rank(target, "handwritten", "printed")
    assert sizes == [32, 32, 32, 1]


@pytest.mark.slow
def test_concurrent_runs_share_one_cache(digits, small, tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path))
    command = [sys.executable, "-m", "transfer_risk", "rank", "--json", *map(str, small)]
    command += ["--target", digits / "few", "--source", digits / "signs"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(run.communicate()[0]) for run in runs)
    assert first == second


def test_a_model_has_no_input_risk_so_none_is_ranked_on(rank, weights):
    model = f"model:{weights}@resnet18"
    found = rank("few", "printed", model, more=["--estimator", "paper", "--json"]).json["sources"]
    assert {one["name"] for one in found if one["input_risk"] is None} == {model}
    assert all(one["transfer_risk"] == one["output_risk"] for one in found)
    assert "@resnet50" in rank("few", f"model:{weights}", status=2).err


def test_a_rotated_target_is_recognised_and_the_model_applies_it(
    rank, cli, digits, small, tmp_path
):
    for part in ("few", "rest"):
        for path in shutil.copytree(digits / part, tmp_path / part).glob("*/*"):
            Image.open(path).rotate(90).save(path)
    found = rank(tmp_path / "few", "handwritten", more=["--transports", "all", "--json"]).json
    assert found["sources"][0]["input_transport"] == "rotate_270"
    predictions = []
    for folder in (digits, tmp_path):
        model, source = tmp_path / "model.safetensors", digits / "handwritten"
        options = ["--source", source, "--transports", "identity,rotate", "-o", model, *small]
        cli("train", "--target", folder / "few", *options)
        predictions.append(tr.predict(model, folder / "rest").labels)
    assert predictions[0] == predictions[1]


def test_identical_images_on_both_sides_get_a_warning(rank):
    assert "few shares 12 identical examples" in rank("few", "few").err


def test_mistakes_exit_with_one_message(rank, digits, tmp_path):
    shutil.copytree(digits / "few" / "0", tmp_path / "single" / "0")
    (tmp_path / "empty").mkdir()
    for target, more, message in [
        (tmp_path / "empty", [], "holds no images"),
        (tmp_path / "absent", [], "no folder"),
        (tmp_path / "single", ["--method", "head"], "only one class, '0'"),
        ("few", ["--shares", "0=1,1=1"], "leave out 4, 7"),
        ("few", ["--shares", "0=0,2"], "point and not a comma"),
        ("few", ["--shares", "0=0,1=1,4=1,7=1"], "share of '0' is zero"),
        ("few", ["--goal", 90], "between 0 and 1"),
        ("few", ["--size", 3], "at least 32"),
        ("few", ["--report", tmp_path], "Cannot write"),
    ]:
        result = rank(target, "printed", more=more, status=2)
        assert message in result.err and not result.out and result.err.count("\n") == 1


def test_with_no_labels_there_is_no_verdict_and_names_cannot_be_checked():
    sources = {"far": blobs(30, 1, shift=3), "near": blobs(30, 2)}
    ranking = tr.rank(blobs(20)[0], sources, estimator="paper")
    assert [(s.name, s.verdict) for s in ranking.sources] == [("near", None), ("far", None)]
    assert any("cannot be checked" in note for note in ranking.notes)
    with pytest.raises(tr.InputError, match="must have its classes"):
        tr.rank(blobs(20)[0], sources | {"other": blobs(30, classes=3)}, estimator="paper")


def test_shares_are_estimated_or_given_and_never_silently_equal():
    features = blobs(60)[0][np.r_[0:60, 60:240:9]]  # three quarters are of class 0
    estimated, equal, given = (
        tr.rank(features, [blobs(30, 1)], shares=shares)
        for shares in (None, "equal", {"0": 9, "1": 1, "2": 1, "3": 1})
    )
    assert estimated.class_shares["0"] == pytest.approx(0.75, abs=0.05)
    assert (estimated.class_shares_origin, given.class_shares_origin) == ("estimated", "given")
    assert given.sources[0].output_risk < 0.1 < 0.45 < equal.sources[0].output_risk


@pytest.mark.parametrize("labels", [1, 3])
def test_shuffled_names_do_not_look_safe(labels, caplog):
    features, names = blobs(30, 1)
    sources = {"shuffled": (features, (names + 1) % 4), "right": (features, names)}
    right, shuffled = tr.rank(blobs(labels), sources).sources
    assert shuffled.names_look_shuffled and not right.names_look_shuffled
    assert shuffled.output_risk > 0.9 and "do not use it untuned" in caplog.text


def test_other_classes_need_images_to_score_on():
    features, names = blobs(30, 1)
    sources = {"partly": (features, names + 2), "wholly": (features, names + 10)}
    with pytest.raises(tr.InputError, match="Label two different images"):
        tr.rank(blobs(1), sources, estimator="paper")
    for ranking in (tr.rank(blobs(2), sources), tr.rank(blobs(1), sources, unlabelled=blobs(9, 2))):
        assert all(source.output_risk is not None for source in ranking.sources)
        assert ranking.plan.verdict != "transfer"
        assert list(ranking.sources[0].risk_by_class) == list("0123")


@pytest.mark.parametrize(("labels", "pool"), [(2, None), (1, blobs(9, 2))], ids=["two", "pool"])
def test_sources_of_other_classes_do_not_lower_the_forecast(labels, pool):
    features, names = blobs(30, 1)
    sources = {"partly": (features, names + 2), "wholly": (features, names + 10)}
    ranking = tr.rank(blobs(labels), sources, unlabelled=pool)
    assert ranking.plan.expected_accuracy > ranking.target_only_accuracy - 0.03


def test_the_plan_is_what_train_builds_and_the_command_agrees(
    rank, cli, digits, small, settings, tmp_path
):
    names, pool = ("handwritten", "printed", "signs"), digits / "rest"
    sources = {name: digits / name for name in names}
    ranking = tr.rank(digits / "few", sources, unlabelled=pool, settings=settings)
    printed = rank("few", *names, more=["--unlabelled", pool, "--json"]).json
    assert without_paths(printed) == without_paths(json.loads(json.dumps(asdict(ranking))))
    flags = [flag for path in sources.values() for flag in ("--source", path)]
    flags += ["--unlabelled", pool, "--output", tmp_path / "model", "--json"]
    trained = cli("train", "--target", digits / "few", *flags, *small).json
    assert trained["expected_accuracy"] == ranking.plan.expected_accuracy
    assert trained["sources"] == pytest.approx(ranking.plan.sources, abs=1e-4)
    assert max(ranking.plan.sources, key=ranking.plan.sources.get) == "handwritten"
    assert max(ranking.sources, key=lambda row: row.loss_without).name == "handwritten"
    quick = tr.rank(digits / "few", sources, unlabelled=pool, settings=settings, risks=False)
    assert quick.plan == ranking.plan and quick.sources[0].input_risk is None


def test_a_saved_models_input_transport_does_not_replace_the_identity(digits, settings):
    flipped = tr.train(
        digits / "few", digits / "handwritten", settings=settings | {"input_transports": ["flip"]}
    )
    [row] = tr.rank(digits / "rest", {"saved": flipped}, settings=settings).sources
    assert (flipped.input_transport.name, row.input_transport) == ("flip", "identity")


def test_the_papers_advice_names_the_first_row():
    sources = {"far": blobs(30, 1, shift=3), "near": blobs(30, 2), "noisy": blobs(30, 3, 3)}
    ranking = tr.rank(blobs(3), sources, estimator="paper")
    assert f"puts {ranking.sources[0].name} first" in ranking.advice


def test_two_classes_get_no_false_warning_about_their_names():
    for seed in range(6):
        source = blobs(40, seed + 10, 6, classes=2)
        [row] = tr.rank(blobs(2, seed, 6, classes=2), [source]).sources
        assert not row.names_look_shuffled


def test_a_head_that_has_not_converged_is_named_even_when_it_comes_from_the_cache():
    target, sources = blobs(3), {"far": blobs(20, seed=7)}
    settings = {"source_model": {"max_epochs": 2}}
    first, again = (tr.rank(target, sources, settings=settings).warnings for _ in range(2))
    assert first == again and "head for far had not converged after 2 epochs" in " ".join(again)
    assert "converged" not in " ".join(tr.rank(target, sources).warnings)
