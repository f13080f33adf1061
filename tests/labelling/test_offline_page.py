import pytest

import transfer_risk as tr
from tests.support import blobs, read_rows, sentences

pytestmark = pytest.mark.slow


def save(tab, path):
    with tab.expect_download() as download:
        tab.keyboard.press("Control+s")
    download.value.save_as(path)
    return read_rows(path)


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
    assert "3 of 4 done" in tab.inner_text("#status")
    rows = save(tab, tmp_path / "saved.csv")
    assert [row["label"] for row in rows] == ["7", "0", chosen.suggested_labels[2], ""]
    assert [row | {"label": ""} for row in rows] == read_rows(files["output"])


def test_text_stays_text_on_the_page_and_in_its_sheet(tab, text_encoder, tmp_path):
    texts = ['=1+1 "fine"\nfilm', "</script><img src=x onerror=fail()>" + " very poor" * 9]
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


def open_page(tab, path, names, count=12):
    features, labels = blobs(2, classes=len(names))
    pool = blobs(9, 1, classes=len(names))[0]
    tr.label_next((features, [names[k] for k in labels]), unlabelled=pool, count=count, page=path)
    tab.goto(path.as_uri())


def labels(tab, tmp_path):
    return [row["label"] for row in save(tab, tmp_path / "saved.csv") if row["label"]]


def test_ordinary_keys_and_clicks_lose_no_label(tab, tmp_path):
    open_page(tab, tmp_path / "page.html", ["ant", "bee"])
    tab.keyboard.type("11111")
    tab.click("#undo")
    tab.keyboard.type("2\n\n\n")
    assert len(before := labels(tab, tmp_path)) == 8
    for key in ("ArrowLeft",) * 4 + ("Enter",) * 4 + ("Backspace", "Shift+Backspace"):
        tab.keyboard.press(key)
    assert labels(tab, tmp_path) == before
    tab.dblclick("#classes button >> nth=1")
    assert labels(tab, tmp_path) == [*before, "bee"] and "bee" in tab.inner_text("#last")
    for key in ("ArrowLeft", "Delete"):
        tab.keyboard.press(key)
    assert labels(tab, tmp_path) == before


def test_a_key_keeps_its_meaning_and_a_stale_tab_wipes_nothing(tab, tmp_path):
    open_page(tab, page := tmp_path / "page.html", ["ant", "bee"])
    (stale := tab.context.new_page()).goto(page.as_uri())
    tab.keyboard.type("yak\nZebra\n")
    for key in ("ArrowLeft", "ArrowLeft", "4", "ArrowRight", "3"):
        tab.keyboard.press(key)
    assert labels(tab, tmp_path) == ["Zebra", "Zebra", "yak"]
    for key in ("ArrowRight",) * 5 + ("1",):
        stale.keyboard.press(key)
    assert labels(stale, tmp_path) == ["Zebra", "Zebra", "yak", "ant"]
    open_page(tab, page, ["cow", "dog"])
    assert labels(tab, tmp_path) == []


def test_among_many_classes_a_name_is_typed_whole(tab, tmp_path):
    open_page(tab, tmp_path / "page.html", [*map(str, range(38)), "tax", "mountain"])
    tab.keyboard.type("TAX\n12\nmoun\nwrong")
    tab.keyboard.press("Escape")
    tab.keyboard.type(" ?")
    assert labels(tab, tmp_path) == ["tax", "12", "mountain", "(skipped)", "none of these"]
