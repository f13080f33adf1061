"""Checks and warnings that lie between a command and its function."""

import inspect

import pytest

import transfer_risk as tr
from tests.support import blobs, write_rows
from transfer_risk.cli.parser import build_parser
from transfer_risk.modalities.reading import read_dataset


def test_a_figure_does_not_replace_a_label_file(cli, tmp_path):
    (path := tmp_path / "labels.csv").write_text("text,label\nfine,yes\n")
    assert "would be lost" in cli("compare", tmp_path, "--figure", path, status=2).err
    with pytest.raises(tr.InputError, match="would be lost"):
        tr.compare(tmp_path, figure=path)


def test_a_promise_for_a_class_that_the_class_map_respells():
    def named(count, seed):
        features, labels = blobs(count, seed, classes=2)
        return features, [("cat", "dog")[label] for label in labels]

    options = {"precision": 0.8, "positive": "cat", "settings": {"class_map": {"cat": "Cat"}}}
    model = tr.train(named(5, seed=0))
    assert "'Cat'" in tr.evaluate(model, named(90, seed=1), **options).guarantee.message


def test_a_folder_keeps_the_warnings_of_its_own_label_file(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.png").touch()
    write_rows(
        tmp_path / "metadata.csv",
        [{"path": "a.png", "label": "cat"}, {"path": "b.png", "label": "NA"}],
    )
    assert "'NA' is taken as a class" in read_dataset("set", tmp_path).warnings[0]


def test_label_next_warns_of_labels_that_a_source_copies():
    target = blobs(4)
    found = tr.label_next(target, {"twin": target}, unlabelled=blobs(5, seed=1)[0], count=2)
    assert any("twin has copies or near copies of 16 labels" in text for text in found.warnings)


@pytest.mark.slow
def test_init_shows_the_warnings_of_the_data_that_it_reads(cli, tmp_path):
    rows = [{"text": text, "label": label} for text, label in [("fine", "yes"), ("dull", "NA")]]
    data = write_rows(tmp_path / "a.csv", rows)
    found = cli("init", tmp_path / "study", "--domain", f"a={data}")
    assert "'NA' is taken as a class" in found.err


def test_every_flag_reaches_its_function():
    """A flag is passed by its name, so one that no parameter has would be ignored in silence."""
    commands = build_parser()._subparsers._group_actions[0].choices
    own = {"help", "json", "params", "ray", "fail_on_drift"}
    for name in commands.keys() - {"init", "upgrade", "compare", "unlock", "cache"}:
        parameters = inspect.signature(getattr(tr, name.replace("-", "_"))).parameters
        flags = {action.dest for action in commands[name]._actions} - own
        of_settings = {flag for flag in flags if flag.startswith("settings.")}
        assert flags - of_settings <= set(parameters), name
        assert "settings" in parameters or not of_settings, name
