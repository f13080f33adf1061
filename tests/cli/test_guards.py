"""Checks and warnings that lie between a command and its function."""

import transfer_risk as tr
from tests.support import blobs, write_rows
from transfer_risk.modalities.reading import read_dataset


def test_a_figure_does_not_replace_a_label_file(cli, tmp_path):
    (path := tmp_path / "labels.csv").write_text("text,label\nfine,yes\n")
    assert "would be lost" in cli("compare", tmp_path, "--figure", path, status=2).err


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
