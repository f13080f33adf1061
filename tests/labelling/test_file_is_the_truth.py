"""The label file is edited in a spreadsheet while the page is open in a real browser."""

import shutil

import pytest

from tests.labelling.browsing import (
    enter,
    labels_in,
    open_page,
    opened,
    press,
    respelt,
    sales,
    shown,
    survey,
    wait_until_idle,
)
from tests.support import patients, read_rows, run, saved, wait_for

pytestmark = pytest.mark.slow


def label_outside(path, row, label):
    frame = opened(path)
    frame.loc[row, "label"] = label
    saved(path, frame)


def in_place(tmp_path, count=40):
    frame = patients(count)
    frame.loc[10:, "label"] = ""
    return saved(tmp_path / "set.csv", frame)


def test_a_row_that_is_labelled_outside_is_offered_no_more(serve, tab, tmp_path):
    open_page(tab, serve(path := in_place(tmp_path), None)[1])
    label_outside(path, row := shown(tab), "away")
    tab.wait_for_selector("#last:has-text('answered elsewhere: away')")
    assert shown(tab) != row and "11 labelled" in tab.inner_text("#status")
    press(tab, "Space")
    assert read_rows(path)[row]["label"] == "away" and labels_in(path).count("(skipped)") == 1


def test_a_skip_a_grid_and_an_undo_overwrite_no_label_from_outside(serve, tab, tmp_path):
    session, address = serve(path := in_place(tmp_path), None)
    session.learner.settled_model()
    open_page(tab, address).route("**/state", lambda route: route.abort())
    first = shown(tab)
    enter(tab, "ill")
    label_outside(path, first, "well")
    label_outside(path, shown(tab), "well")
    before = path.read_bytes()
    for key in ("Space", "Backspace"):
        press(tab, key)
        assert "has since become well" in tab.inner_text("#problem")
    assert path.read_bytes() == before
    session.learner.settled_model()
    tab.click("[data-view=grid]")
    label_outside(path, int(tab.get_attribute("#gridCards button >> nth=0", "value")), "away")
    before = path.read_bytes()
    tab.click("#gridAccept")
    tab.wait_for_selector("#problem:has-text('has since become away')")
    assert path.read_bytes() == before


@pytest.mark.parametrize("restarts", [False, True])
def test_labels_that_an_older_copy_wipes_out_are_offered_back(serve, tab, tmp_path, restarts):
    session, address = serve(path := in_place(tmp_path), None)
    open_page(tab, address)
    older = opened(path)
    for label in ("ill", "well", "ill", "ill", "well"):
        enter(tab, label)
    wanted = opened(path)
    older.loc[0, "label"] = wanted.loc[0, "label"] = "corrected"
    if restarts:
        session.close()
    saved(path, older)
    if restarts:
        open_page(tab, serve(path, None)[1])
    tab.wait_for_selector("#lost:has-text('set.csv lost 5 answers')")
    assert "10 labelled" in tab.inner_text("#status")
    tab.click("#restore")
    tab.wait_for_selector("#status:has-text('15 labelled')")
    assert opened(path).equals(wanted) and tab.is_hidden("#lost")


def test_a_label_that_was_cleared_on_purpose_can_stay_cleared(serve, tab, tmp_path):
    open_page(tab, serve(path := in_place(tmp_path), None)[1])
    row = shown(tab)
    enter(tab, "ill")
    label_outside(path, row, "")
    tab.click("#forget")
    tab.wait_for_selector("#lost", state="hidden")
    assert len(labels_in(path)) == 10


def test_after_a_sort_a_row_with_equals_is_refused_and_no_label_moves(serve, tab, tmp_path):
    open_page(tab, serve(path := saved(tmp_path / "survey.csv", survey(120)), None)[1])
    for turn in range(25):
        enter(tab, "xyz"[turn % 3])
    saved(path, sorted_rows := opened(path).sort_values(["label", "tea"], ignore_index=True))
    enter(tab, "w")
    assert "equal rows cannot be told apart" in tab.inner_text("#problem")
    assert opened(path).equals(sorted_rows)
    for _ in range(25):
        line = int(tab.inner_text("#caption").split("line ")[1])
        assert sorted_rows.loc[line - 2, "label"] == ""
        assert f"tea: {sorted_rows.loc[line - 2, 'tea']}" in tab.inner_text("#text")
        sorted_rows.loc[line - 2, "label"] = "w"
        enter(tab, "w")
    assert opened(path).equals(sorted_rows) and "50 labelled" in tab.inner_text("#status")


def through_libreoffice(path):
    """Open the file, save it as a workbook, and save that as CSV with its cells' own formats."""
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    office = "soffice", profile, "--headless", "--convert-to"
    run(path.parent, *office, "xlsx", "--infilter=CSV:44,34,76,1,,1033,false,true", path)
    run(path.parent, *office, "csv", path.with_suffix(".xlsx"))


SPREADSHEETS = {
    "month first": lambda path: saved(path, respelt(opened(path))),
    "day first": lambda path: saved(path, respelt(opened(path), day_first=True)),
    "LibreOffice": through_libreoffice,
}


@pytest.mark.parametrize(
    ("program", "has_id", "is_in_place"),
    [
        ("month first", True, False),
        ("month first", False, True),
        ("day first", False, False),
        ("LibreOffice", False, False),
    ],
)
def test_a_save_in_another_spelling_loses_no_row(
    serve, tab, tmp_path, program, has_id, is_in_place
):
    if program == "LibreOffice" and not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    rows, path = sales(30).drop(columns=[] if has_id else "id"), tmp_path / "labels.csv"
    pool = None if is_in_place else saved(tmp_path / "pool.csv", rows)
    if is_in_place:
        saved(path, rows.assign(label=""))
    session, address = serve(path, pool)
    open_page(tab, address).click("[data-view=audit]")
    for label in "xyx":
        enter(tab, label)
    tab.click("[data-view=one]")
    for label in "xyxy":
        enter(tab, label)
    for file in (path, tmp_path / "labels.audit.csv"):
        before = file.read_bytes()
        SPREADSHEETS[program](file)
        assert file.read_bytes() != before
    press(tab, "Backspace")
    assert tab.inner_text("#last") == "Undone." and sorted(labels_in(path)) == list("xxy")
    enter(tab, "z")
    assert sorted(labels_in(path)) == list("xxyz") and tab.is_hidden("#lost")
    assert len(read_rows(path)) == (30 if is_in_place else 4)
    session.close()
    again, address = serve(path, pool)
    open_page(tab, address).wait_for_selector("#status:has-text('4 labelled, 3 audited')")
    assert len(again.task.target) == 30 and tab.is_hidden("#lost")


def test_a_file_that_cannot_be_read_stops_the_work_until_it_is_mended(serve, tab, tmp_path):
    open_page(tab, serve(path := in_place(tmp_path), None)[1])
    whole = path.read_text()
    path.write_text(whole.replace("never", "néver"), encoding="cp1252")
    tab.wait_for_selector("#notes:has-text('Save it as UTF-8')")
    enter(tab, "ill")
    assert path.read_text("cp1252") == whole.replace("never", "néver")
    path.write_text(whole + "30,1,never,2024-01-01,ill\n")
    tab.wait_for_selector("#notes:has-text('1 label on new or edited rows')")
    enter(tab, "ill")
    assert len(labels_in(path)) == 12


def test_the_audit_goes_on_when_its_first_example_is_labelled_elsewhere(serve, tab, tmp_path):
    session, address = serve(path := in_place(tmp_path), None)
    first = session.state()["audit"][0]["id"]
    open_page(tab, address)
    label_outside(path, first, "ill")
    tab.wait_for_selector("#status:has-text('11 labelled')")
    tab.click("[data-view=audit]")
    wait_until_idle(tab)
    assert shown(tab) != first
    enter(tab, "well")
    wait_for(lambda: labels_in(tmp_path / "set.audit.csv") == ["well"])
