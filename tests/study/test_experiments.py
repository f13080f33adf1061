import re

from tests.support import read_summary, run


def test_a_queue_reuses_features_and_compare_names_the_failure(study, cli):
    for name, change in (("good", "seeds=[5]"), ("bad", "split.labels_per_class=-1")):
        run(study, "dvc", "exp", "run", "--queue", "--name", name, "-S", change)
    run(study, "dvc", "exp", "run", "--run-all")
    ran = re.findall(r"Running stage '(.+)'", run(study, "dvc", "queue", "logs", "good"))
    assert "output_risk" in ran and not any(stage.startswith("features") for stage in ran)
    run(study, "dvc", "exp", "run", "--name", "here", "-S", "transfer_risk.input_weight=1.0")
    result = cli("compare", study, "--json").json
    runs = {one["name"]: one for one in result["experiments"]}
    assert result["failed"] == ["bad"] and set(runs) == {"good", "here", "workspace"}
    assert runs["good"]["params"] == {"seeds": [5], "transfer_risk.input_weight": 0.1}
    assert (study / "dvc_plots/experiments.png").read_bytes().startswith(b"\x89PNG")
    header = run(study, "dvc", "exp", "show", "--csv").splitlines()[0].split(",")
    first = header.index("pearson")  # DVC's own columns come before it
    shown = [name for name, value in runs["good"]["metrics"].items() if value is not None]
    assert first < 8 and header[first : first + 5] == shown[:5]
    assert not any("pairs." in name for name in header)


def test_a_temporary_experiment_runs_its_own_code(checkout, cli):
    before, code = read_summary(checkout), checkout / "src/transfer_risk/paper/replay/summary.py"
    code.write_text(code.read_text().replace('"regret": mean_of(', '"regret": 42 + mean_of('))
    run(checkout, "dvc", "exp", "run", "--temp", "-S", "targets=[pen]")
    runs = cli("compare", checkout, "--json").json["experiments"]
    [experiment] = [one for one in runs if one["name"] != "workspace"]
    assert experiment["metrics"]["regret"] == 42
    assert experiment["metrics"]["mean_accuracy"] == before["pairs"]["type"]["pen"]["accuracy"]
    assert read_summary(checkout) == before
