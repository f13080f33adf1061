"""Each way in which the labelling page could lose or misplace a label, in a real browser."""

import threading

import pandas as pd
import pytest

import transfer_risk as tr
from tests.labelling.browsing import enter, labels_in, open_page, shown, started
from tests.support import amounts, blobs, patients, read_rows, saved, wait_for
from transfer_risk.labelling.session import Session

pytestmark = pytest.mark.slow


def test_equal_rows_and_rows_with_na_are_labelled_in_place(serve, tab, tmp_path):
    lines = [
        "id,region,mass,label",
        *(f'r{n},NA,"1.50",' for n in range(6)),
        "x,EU,2,b",
        "y,US,3,a",
    ]
    (path := tmp_path / "set.csv").write_text("\n".join(lines) + "\n")
    open_page(tab, serve(path, None)[1])
    for label in "ab":
        lines[1 + shown(tab)] += label
        enter(tab, label)
    assert path.read_text().splitlines() == lines


def test_a_row_of_the_pool_keeps_its_identifier(serve, tab, tmp_path):
    pool = patients(30).drop(columns="label").assign(id=[f"p{n}" for n in range(30)])
    open_page(tab, serve(path := tmp_path / "labels.csv", saved(tmp_path / "pool.csv", pool))[1])
    row = shown(tab)
    enter(tab, "ill")
    assert [(one["id"], one["label"]) for one in read_rows(path)] == [(f"p{row}", "ill")]


def test_a_second_server_is_refused_and_the_first_goes_on(serve, tab, tmp_path):
    path, _, address = started(serve, tmp_path)
    with pytest.raises(tr.InputError, match="Another `transfer-risk label`"):
        serve(path, blobs(9)[0])
    enter(open_page(tab, address), "north")
    assert labels_in(path) == ["north"]


def test_a_stale_tab_cannot_wipe_a_newer_label(serve, tab, tmp_path):
    path, _, address = started(serve, tmp_path)
    stale = open_page(tab.context.new_page(), address)
    stale.route("**/state", lambda route: route.abort())
    assert shown(open_page(tab, address)) == shown(stale)
    enter(tab, "north")
    enter(stale, "south")
    assert "has since become north" in stale.inner_text("#problem") and labels_in(path) == ["north"]


def test_the_example_stays_when_the_model_arrives(serve, tab, tmp_path, monkeypatch):
    go, train = threading.Event(), tr.engine.planner.Planner.train
    monkeypatch.setattr(tr.engine.planner.Planner, "train", lambda *a: go.wait() and train(*a))
    session, address = serve(tmp_path / "labels.csv", blobs(30)[0], {"s": blobs(9, 1)})
    first = shown(open_page(tab, address))
    go.set()
    session.learner.settled_model()
    wait_for(lambda: tab.evaluate("state.curve.length"))
    assert shown(tab) == first != session.state()["queue"][0]["id"]


def test_keys_during_a_save_label_nothing(serve, tab, tmp_path, monkeypatch):
    path, _, address = started(serve, tmp_path)
    go, answer = threading.Event(), Session.answer
    monkeypatch.setattr(Session, "answer", lambda *a: go.wait() and answer(*a))
    open_page(tab, address).keyboard.type("1222", delay=50)
    go.set()
    tab.wait_for_selector("#last:has-text('north')")
    tab.evaluate("pending")
    assert labels_in(path) == ["north"]


def test_a_number_in_another_spelling_is_refused_when_it_is_typed(serve, tab, tmp_path):
    number = {"columns": {"outcome": "number"}}
    open_page(tab, serve(path := tmp_path / "labels.csv", amounts(30, 0)[0], None, number)[1])
    enter(tab, "61000.5")
    enter(tab, "48,5")
    assert "48,5 is no number" in tab.inner_text("#problem") and labels_in(path) == ["61000.5"]


def test_a_name_that_starts_with_a_digit_labels_one_example(serve, tab, tmp_path):
    path, session, address = started(serve, tmp_path)
    first = shown(open_page(tab, address))
    tab.keyboard.type("2nd party\n", delay=60)
    tab.wait_for_selector("#last:has-text('2nd party')")
    assert [(one["id"], one["label"]) for one in session.given()] == [(first, "2nd party")]
    enter(tab, "None of these")
    assert labels_in(path) == ["2nd party", "none of these"]
    assert session.state()["classes"] == ["north", "south", "2nd party"]


def test_an_eleventh_class_leaves_the_digit_keys_as_they_were(serve, tab, tmp_path):
    path, _, address = started(serve, tmp_path, list("abcdefghij"))
    enter(open_page(tab, address), "zebra")
    tab.keyboard.type("35", delay=700)
    wait_for(lambda: len(labels_in(path)) == 3)
    assert labels_in(path) == ["zebra", "c", "e"]


def test_an_audit_can_be_corrected_and_is_never_offered_for_training(serve, tab, tmp_path):
    pool = saved(tmp_path / "pool.csv", patients(12, 1).drop(columns="label"))
    path, audit = saved(tmp_path / "set.csv", patients(30)), tmp_path / "set.audit.csv"
    session, address = serve(path, pool)
    open_page(tab, address).click("[data-view=audit]")
    tab.wait_for_selector("#auditing:visible")
    enter(tab, "ill")
    tab.click("[data-view=given]")
    tab.click("#givenCards button:has-text('(audit)')")
    tab.wait_for_selector("#one:visible")
    enter(tab, "well")
    assert labels_in(audit) == ["well"]
    session.close()
    tr.label_next(path, unlabelled=pool, count=12, output=tmp_path / "next.csv")
    offered = pd.read_csv(tmp_path / "next.csv")
    assert len(offered) == 11 and read_rows(audit)[0]["seen"] not in set(offered["seen"])


def test_the_grid_has_an_undo(serve, tab, tmp_path):
    path, _, address = started(serve, tmp_path)
    open_page(tab, address).click("[data-view=grid]")
    tab.wait_for_selector("#gridCards button")
    tab.click("#gridAccept")
    tab.wait_for_selector("#gridClass:has(option:checked[value=south])")
    assert set(labels_in(path)) == {"north"}
    tab.click("#gridUndo")
    wait_for(lambda: not labels_in(path))
