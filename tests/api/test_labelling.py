import os
import shutil

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import blobs, read_rows, seeds, sentences, write_rows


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


@pytest.fixture
def tab():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    flags = ["--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0)]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page, errors = browser.new_context(offline=True).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors


def save(tab, path):
    with tab.expect_download() as download:
        tab.keyboard.press("Control+s")
    download.value.save_as(path)
    return read_rows(path)


@pytest.mark.slow
def test_the_page_takes_keys_undoes_survives_a_reload_and_saves(tab, digits, settings, tmp_path):
    files = {"page": tmp_path / "page.html", "output": tmp_path / "blank.csv"}
    chosen = tr.label_next(
        digits / "few", unlabelled=digits / "rest", count=4, settings=settings, **files
    )
    tab.goto(files["page"].as_uri())
    assert tab.evaluate("document.getElementById('picture').naturalWidth") > 0
    for key in ("7", "4", "Backspace", "0", "Enter"):
        tab.keyboard.press(key)
    tab.reload()
    assert "3 are labelled" in tab.inner_text("#status")
    rows = save(tab, tmp_path / "saved.csv")
    assert [row["label"] for row in rows] == ["7", "0", chosen.suggested_labels[2], ""]
    assert [row | {"label": ""} for row in rows] == read_rows(files["output"])


@pytest.mark.slow
def test_text_stays_text_on_the_page_and_in_its_sheet(tab, text_encoder, tmp_path):
    texts = ['=1+1 "fine"\nfilm', "</script><img src=x onerror=fail()> poor"]
    options = {"encoders": [text_encoder], "page": tmp_path / "page.html"}
    chosen = tr.label_next(sentences(3), unlabelled=texts, count=2, **options)
    tab.goto(options["page"].as_uri())
    for row, name in zip(chosen.indices, ("+ve", "<b>"), strict=True):
        assert tab.text_content("#text") == texts[row]
        tab.keyboard.press("/")
        tab.keyboard.type(f"{name}\n")
    save(tab, tmp_path / "saved.csv")
    model = tr.train(tmp_path / "saved.csv", encoders=[text_encoder])
    assert set(model.classes) == {"+ve", "<b>"}
    assert sorted(tr.predict(model, tmp_path / "saved.csv").texts) == sorted(texts)
