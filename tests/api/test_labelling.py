import shutil

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import blobs, read_rows, seeds, write_rows


@seeds
def test_with_no_labels_and_no_source_the_choice_covers_every_cluster(seed):
    features, labels = blobs([60, 30, 10, 10], seed)
    chosen = tr.label_next(None, unlabelled=features, count=4)
    assert sorted(labels[chosen.indices]) == [0, 1, 2, 3] and chosen.suggested_labels == [None] * 4


def test_doubtful_examples_are_preferred_and_none_is_chosen_twice():
    target, sources, pool = blobs(3, 0, 1.5), [blobs(50, 1, 1.5)], blobs(50, 2, 1.5)[0]
    pool = np.r_[pool, pool, target[0]]
    chosen = tr.label_next(target, sources, unlabelled=pool, count=12)
    sure = tr.predict(tr.train(target, sources=sources, unlabelled=pool), pool).probabilities.max(1)
    assert len({row % 200 for row in chosen.indices}) == 12 and max(chosen.indices) < 400
    assert chosen.probabilities == pytest.approx(sure[chosen.indices])
    assert np.mean(chosen.probabilities) < sure.mean()


def test_the_filled_in_sheet_goes_back_as_a_target(cli, digits, small, tmp_path):
    task = ["--target", digits / "few", "--unlabelled", digits / "rest", *small]
    task += ["--source", digits / "handwritten"]
    cli("label-next", *task, "--count", 5, "--output", sheet := tmp_path / "next.csv")
    rows = read_rows(sheet)
    assert [row["label"] for row in rows] == [""] * 5
    assert {row["suggested_label"] for row in rows} <= set("0147")
    write_rows(sheet, [row | {"label": row["path"].split("/")[-2]} for row in rows[:4]] + rows[4:])
    trained = cli("train", *task, "--target", sheet, "-o", tmp_path / "model", "--json").json
    assert trained["labelled_images"] == 16
    assert "holds labels" in cli("label-next", *task, "--output", sheet, status=2).err
    again = cli("label-next", *task, "--target", sheet, "--count", 99, "--json").json
    assert len(again["indices"]) == 32


def test_a_sheet_of_features_goes_back_too(tmp_path):
    features, labels = blobs(20)
    chosen = tr.label_next(None, unlabelled=features, count=8, output=tmp_path / "next.csv")
    rows = read_rows(tmp_path / "next.csv")
    write_rows(tmp_path / "next.csv", [row | {"label": labels[int(row["row"])]} for row in rows])
    direct = tr.train((features[chosen.indices], labels[chosen.indices]))
    np.testing.assert_equal(tr.train(tmp_path / "next.csv").head.arrays(), direct.head.arrays())


def test_skipped_examples_stay_away_and_a_round_saved_twice_counts_once(tmp_path):
    (features, labels), sheet = blobs(20), tmp_path / "next.csv"
    chosen = tr.label_next(None, unlabelled=features, count=12, output=sheet).indices
    answers = [*(labels[chosen[:10]] - 1), "(skipped)", "(skipped)"]
    write_rows(
        sheet, [row | {"label": k} for row, k in zip(read_rows(sheet), answers, strict=True)]
    )
    model = tr.train([sheet, shutil.copy(sheet, tmp_path / "again.csv")])
    assert model.provenance["labelled_images"] == 10 and model.classes == ("-1", "0", "1", "2")
    assert not set(tr.label_next(sheet, unlabelled=features, count=80).indices) & set(chosen)


def test_a_sheet_still_works_after_it_or_its_whole_folder_has_moved(digits, settings, tmp_path):
    home = shutil.copytree(digits / "rest", tmp_path / "home" / "rest").parent
    tr.label_next(None, unlabelled=home / "rest", count=6, output=home / "n.csv", settings=settings)
    wanted = tr.embed(home / "n.csv", settings=settings)
    (downloads := tmp_path / "a" / "downloads").mkdir(parents=True)
    np.testing.assert_array_equal(
        tr.embed(shutil.copy(home / "n.csv", downloads), settings=settings), wanted
    )
    moved = home.rename(tmp_path / "moved")
    np.testing.assert_array_equal(tr.embed(moved / "n.csv", settings=settings), wanted)
