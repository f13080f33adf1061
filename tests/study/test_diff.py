import json

import pytest

from tests.support import commit, read_summary, repro, run, set_params


def test_a_shallow_clone_with_no_cache_shows_the_change(study, tmp_path):
    run(study, "git", "switch", "--create", "change")
    set_params(study, transfer_risk={"input_weight": 2.0})
    repro(study)
    commit(study)
    run(tmp_path, "git", "clone", "--depth=1", study.as_uri(), "clone")
    text = run(tmp_path / "clone", "transfer-risk", "diff", "--base", "main")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    assert ["transfer_risk.input_weight", "0.1", "2.0"] in rows
    assert [row[-1] for row in rows if row[:2] == ["pen→type", "transfer_risk"]] == ["yes"]
    for part in ("**Passed.**", "No target's best source changed", "the same precision"):
        assert part in text


def test_make_diff_works_when_the_base_has_no_metrics(study):
    assert "no metrics yet" in run(study, "make", "diff", "BASE=main~1")


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (
            "params.yaml",
            "hidden: 256",
            "hidden: 64",
            "dvc.lock is stale: params.yaml: source_model",
        ),
        (
            "src/transfer_risk/paper/risk/labels.py",
            "= 8",
            "= 9",
            "the code of output_risk changed",
        ),
        ("metrics/summary.json", "{", "<<<<<<<", "cannot be read in the workspace"),
    ],
)
def test_a_stale_lock_or_unreadable_metrics_fail(checkout, cli, path, old, new, message):
    (checkout / path).write_text((checkout / path).read_text().replace(old, new))
    assert message in cli("diff", checkout, status=1).out


def test_artifacts_from_another_machine_do_not_count(checkout, cli):
    (checkout / "artifacts/input_risk.json").write_text("{}")
    assert "**Passed.**" in cli("diff", checkout).out


def test_a_fall_past_the_limit_fails_and_other_changes_are_named(checkout, cli):
    summary, machine = read_summary(checkout), checkout / "metrics/environment.json"
    summary["pairs"]["pen"]["type"]["accuracy"] += 0.1
    summary["targets"]["pen"]["best_source"] = "<b>|old"
    (checkout / "metrics/summary.json").write_text(json.dumps(summary))
    machine.write_text(machine.read_text().replace('"cpu"', '"cuda"'))
    commit(checkout)
    run(checkout, "git", "revert", "--no-edit", "HEAD")
    text = cli("diff", checkout, "--base", "HEAD~1", status=1).out
    assert "pen→type worsened by 0.1000, past review.max_accuracy_drop" in text
    assert r"changed from \<b\>\|old to type" in text and "different device" in text
    set_params(checkout, review={"max_accuracy_drop": None})
    assert "**Passed.**" in cli("diff", checkout, "--base", "HEAD~1").out
    assert "no revision 'absent'" in cli("diff", checkout, "--base", "absent", status=2).err
