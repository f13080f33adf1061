"""A key means one thing, on the live page and on the offline one, in a real browser."""

import pytest

import transfer_risk as tr
from tests.labelling.browsing import enter, labels_in, open_page, press, started, wait_until_idle
from tests.labelling.test_offline_page import labels
from tests.support import amounts, blobs, wait_for

pytestmark = pytest.mark.slow

PRICES = [str(price) for price in range(1210, 3210, 100)]


def keys_on(tab):
    return tab.locator("#classes button").all_inner_texts()


def type_prices(tab, prices, choice=None):
    for number, price in enumerate(prices):
        tab.keyboard.type(f"{price}\n")
        if choice and not number:
            tab.wait_for_selector("#question:visible")
            tab.keyboard.type(f"99\n{choice}")  # typing on must not answer the question
        wait_until_idle(tab)


@pytest.mark.parametrize("choice", "ac")
def test_prices_typed_from_no_labels_are_saved_as_they_were_typed(serve, tab, tmp_path, choice):
    path, pool = tmp_path / "labels.csv", amounts(90, 0)[0]
    session, address = serve(path, pool)
    type_prices(open_page(tab, address), PRICES[:3], choice)
    session.close()
    session, address = serve(path, pool)
    type_prices(open_page(tab, address), PRICES[3:])
    assert labels_in(path) == PRICES
    assert len(session.learner.settled_model().classes) == {"a": 0, "c": 20}[choice]


def test_the_offline_page_asks_too(tab, tmp_path):
    tr.label_next(None, unlabelled=amounts(90, 0)[0], page=tmp_path / "page.html")
    tab.goto((tmp_path / "page.html").as_uri())
    type_prices(tab, PRICES[:3], "a")
    tab.reload()
    type_prices(tab, PRICES[3:])
    assert labels(tab, tmp_path) == PRICES and not keys_on(tab)


def test_a_few_prices_in_the_file_get_no_keys_before_the_question(serve, tab, tmp_path):
    (path := tmp_path / "set.csv").write_text("rooms,label\n1,1200\n2,1900\n3,2500\n4,\n5,\n6,\n")
    open_page(tab, serve(path, None)[1]).wait_for_selector("#question:visible")
    tab.keyboard.press("Escape")
    wait_until_idle(tab)
    type_prices(tab, ["3100", "3900"], "a")
    assert sorted(labels_in(path)) == ["1200", "1900", "2500", "3100", "3900"]


def test_a_word_is_no_amount(serve, tab, tmp_path):
    number = {"columns": {"outcome": "number"}}
    open_page(tab, serve(path := tmp_path / "labels.csv", amounts(30, 0)[0], None, number)[1])
    for word in ("no", "n/a", "-", "12", "no", "NA"):
        enter(tab, word)
        assert word == "12" or f"{word} is no number" in tab.inner_text("#problem")
    assert labels_in(path) == ["12"]


def test_enter_takes_what_was_typed_unless_it_begins_a_name(serve, tab, tmp_path):
    path, _, address = started(serve, tmp_path, ["todo_list_update", "weather"])
    open_page(tab, address)
    for typed in ("date", "todo", "dat"):
        enter(tab, typed)
    tab.keyboard.type("list")
    tab.keyboard.press("ArrowDown")
    press(tab, "Enter")
    assert labels_in(path) == ["date", "todo_list_update", "date", "todo_list_update"]


def test_a_class_keeps_its_key_and_goes_with_its_last_label(serve, tab, tmp_path):
    path, pool = tmp_path / "labels.csv", blobs(9)[0]
    session, address = serve(path, pool)
    open_page(tab, address)
    for label in ("rain", "rian", "dry"):
        enter(tab, label)
    for key in ("ArrowLeft", "ArrowLeft", "1"):
        press(tab, key)
    assert keys_on(tab) == ["1rain", "3dry"]
    wait_for(lambda: len(session.state()["keys"]) == 3)
    session.close()
    open_page(tab, serve(path, pool)[1])
    assert keys_on(tab) == ["1rain", "3dry"]
    press(tab, "3")
    enter(tab, "fog")
    assert keys_on(tab) == ["1rain", "2fog", "3dry"]
    assert labels_in(path) == ["rain", "rain", "dry", "dry", "fog"]


def cards(tab):
    return tab.locator("#gridCards button:visible").evaluate_all("all => all.map(a => a.value)")


def test_the_grid_ignores_a_held_key_and_undoes_only_what_it_shows(serve, tab, tmp_path):
    path, _, address = started(serve, tmp_path)
    enter(open_page(tab, address), "south")
    tab.click("[data-view=grid]")
    offered = wait_for(lambda: cards(tab))
    tab.focus("#gridAccept")
    for _ in range(5):
        tab.keyboard.down("Enter")
        wait_until_idle(tab)
    tab.keyboard.up("Enter")
    assert labels_in(path) == ["south"] + ["north"] * len(offered)
    press(tab, "Backspace")
    assert tab.inner_text("#last") == f"Undone: {len(offered)} labelled as north."
    assert cards(tab) == offered and labels_in(path) == ["south"]
    tab.click("#gridUndo")
    tab.wait_for_selector("#last:has-text('nothing to undo')")
    assert labels_in(path) == ["south"]
    press(tab, "Control+y")
    assert len(labels_in(path)) == 1 + len(offered)
