import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
import requests
from scipy.stats import hypergeom

import transfer_risk as tr
from tests.support import amounts, blobs, patients, read_rows, saved, wait_for
from transfer_risk.labelling.session import Change
from transfer_risk.modalities.reading import read_dataset

POOL, TRUTHS = blobs(60)


def call(address, path="", body=None, **headers):
    with requests.Session() as client:
        client.trust_env = False  # no proxy
        method = "GET" if body is None else "POST"
        return client.request(method, address + path, json=body, headers=headers, timeout=120)


def state(session, address):
    session.learner.settled_model()
    return call(address, "state").json()


def test_from_no_file_to_a_model_an_audit_and_a_promise(serve, tmp_path):
    session, address = serve(path := tmp_path / "labels.csv", POOL, goal=0.9)
    for _ in range(3):
        rows = [example["id"] for example in state(session, address)["queue"][:6]]
        call(address, "answer", {"changes": [[row, str(TRUTHS[row])] for row in rows]})
    now = state(session, address)
    assert now["labelled"] == len(read_rows(path)) == 18 and now["curve"][-1]["value"] > 0.85
    assert all(one["suggested"] == str(TRUTHS[one["id"]]) for one in now["queue"][:6])
    assert {TRUTHS[one["id"]] for one in call(address, "grid?class=2").json()} == {2}
    for _ in range(3):
        changes = [[one["id"], str(TRUTHS[one["id"]])] for one in now["audit"]]
        now = call(address, "answer", {"changes": changes, "audit": True}).json()
    assert "at least 90.0% of those" in call(address, "promise", {}).json()["text"]
    assert call(address, "finish", {}).ok
    model = tr.load_model(tmp_path / "labels.safetensors")
    assert model.provenance["labelled_images"] == tr.train(path).provenance["labelled_images"] == 18
    assert tr.evaluate(model, tmp_path / "labels.audit.csv", precision=0.9).examples == 36
    assert [row["label"] for row in read_rows(tmp_path / "labels.predictions.csv")] == list(
        map(str, TRUTHS)
    )
    session.close()
    again = state(*serve(path, POOL))
    assert (again["labelled"], again["audited"]) == (18, 36)


def test_other_rows_and_columns_of_the_file_stay_as_they_were(serve, tmp_path):
    frame = patients(30).assign(note='=1, "a"')
    frame.loc[20:, "label"] = ""
    frame.to_csv(
        path := tmp_path / "set.csv",
        sep=";",
        index=False,
        lineterminator="\r\n",
        encoding="utf-8-sig",
    )
    before = path.read_bytes()
    _, address = serve(path, None, settings={"columns": {"ignore": ["note"]}})
    assert call(address, "answer", {"changes": [[25, "ILL"], [0, None, frame["label"][0]]]}).ok
    assert [read_dataset("set", path).label_texts[row] for row in (0, 25)] == [None, "ill"]
    call(address, "answer", {"changes": [[25, None, "ill"], [0, frame["label"][0]]]})
    assert path.read_bytes() == before


def test_a_wrong_label_is_listed_first_and_numbers_are_checked(serve, tmp_path):
    features, values = amounts(60, 0)
    number = {"columns": {"outcome": "number"}}
    session, address = serve(tmp_path / "n.csv", features, {"s": amounts(200, 1)}, number)
    values[5] += 20
    call(address, "answer", {"changes": [[row, f"{values[row]:.2f}"] for row in range(25)]})
    assert "an error of about" in state(session, address)["sentences"][0]
    assert call(address, "given").json()[0]["id"] == 5
    assert "no number" in call(address, "answer", {"changes": [[30, "big"]]}).json()["error"]


def test_a_full_disk_confirms_nothing_and_loses_nothing(serve, tmp_path, monkeypatch):
    _, address = serve(path := tmp_path / "labels.csv", POOL)
    call(address, "answer", {"changes": [[0, "a"]]})
    before = path.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in call(address, "answer", {"changes": [[1, "b"]]}).json()["error"]
    assert path.read_bytes() == before and call(address, "state").json()["labelled"] == 1


def test_only_its_own_page_is_served_and_only_its_own_examples(serve, tmp_path):
    _, address = serve(path := tmp_path / "labels.csv", POOL)
    root, change = address.rsplit("/", 2)[0], {"changes": [[0, "a"]]}
    assert root.startswith("http://127.0.0.1:") and call(root, "/wrong/state").status_code == 404
    assert call(address, "state", Host="elsewhere.invalid").status_code == 403
    assert call(address, "answer", change, Origin="http://elsewhere.invalid").status_code == 403
    assert call(address, "image/0").status_code == 404
    for changes in ([[999, "a"]], [[-1, "a"]], [[0, "a\nb"]], [[0, 3]], [0]):
        assert call(address, "answer", {"changes": changes}).status_code in (400, 409)
    assert not path.exists() and call(address, "answer", change, Origin=root).ok


@pytest.mark.slow
def test_a_kill_loses_no_confirmed_label(tmp_path):
    np.save(tmp_path / "pool.npy", POOL)
    command = [
        sys.executable,
        "-m",
        "transfer_risk",
        "label",
        "--unlabelled",
        "pool.npy",
        "--no-browser",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http\S+", process.stdout.readline())[0]
            assert all(
                call(address, "answer", {"changes": [[n, "ab"[n % 2]]]}).ok for n in range(9)
            )
        finally:
            process.send_signal(signal.SIGKILL)
    assert "".join(row["label"] for row in read_rows(tmp_path / "labels.csv")) == "ababababa"


@pytest.mark.slow
def test_the_page_labels_images_from_the_keyboard(serve, tab, digits, settings, tmp_path):
    path = tmp_path / "labels.csv"
    session, address = serve(path, digits / "rest", {"pen": digits / "handwritten"}, settings)
    wait_for(lambda: session.learner.round.grids)
    tab.set_viewport_size({"width": 768, "height": 1024})
    tab.goto(address)
    tab.wait_for_selector("#accept:enabled")
    wait_for(lambda: tab.evaluate("document.getElementById('picture').naturalWidth"))
    for count, key in enumerate("7\n ", 1):  # a key during a save is ignored
        tab.keyboard.type(key, delay=700)
        wait_for(lambda: tab.evaluate("page.deck.place") == count)  # noqa: B023
    tab.wait_for_selector("#last:has-text('(skipped)')")
    assert [row["label"] for row in read_rows(path)][::2] == ["7", "(skipped)"]
    tab.press("[data-view=grid]", "Enter")
    tab.press("#gridCards button >> nth=0", "Space")
    kept = tab.locator("#gridCards button").count() - 1
    tab.press("#gridAccept", "Enter")
    tab.wait_for_selector(f"#status:has-text('{2 + kept} labelled')")
    tab.reload()
    tab.press("[data-view=given]", "Enter")
    tab.press("#givenCards button >> nth=0", "Enter")
    tab.wait_for_selector("#one:visible")
    tab.keyboard.press("Delete")
    tab.wait_for_selector("#last:has-text('cleared')")
    assert [row["label"] for row in read_rows(path)].count("") == 1
    assert tab.evaluate("document.documentElement.scrollWidth") <= 768


def test_while_new_classes_turn_up_the_goal_is_not_reached_and_an_audit_has_the_last_word(
    serve, tmp_path
):
    pool, truths = blobs(20, classes=12)
    session, address = serve(tmp_path / "labels.csv", pool, goal=0.6)
    rows = [*range(0, 80, 4), *range(80, 160, 20)]  # four classes have one label, and four none
    call(address, "answer", {"changes": [[row, str(truths[row])] for row in rows]})
    now = state(session, address)
    assert now["curve"][-1]["unmet"] == pytest.approx(80 / 216, abs=0.1)
    assert now["curve"][-1]["value"] < 0.85
    assert "too soon to judge" in now["sentences"][-1]
    audited = []
    for _ in range(3):
        audited += (rows := [one["id"] for one in now["audit"]])
        changes = [[row, str(truths[row])] for row in rows]
        now = call(address, "answer", {"changes": changes, "audit": True}).json()
    measured = state(session, address)["curve"][-1]["value"]
    assert measured == pytest.approx(np.mean(truths[audited] < 8), abs=0.06)


def label_in_turn(session, truths, count):
    """Answer the queue as a person does, and return the rows."""
    rows = []
    for turn in range(count):
        if turn % 6 == 0:
            session.learner.settled_model()
        rows.append(session.state()["queue"][0]["id"])
        session.answer([Change(rows[-1], f"class {truths[rows[-1]]}")])
    session.learner.settled_model()
    return rows


def test_the_queue_meets_classes_sooner_than_chance(serve, tmp_path):
    pool, truths = blobs(12, classes=30)
    rows = label_in_turn(serve(tmp_path / "labels.csv", pool)[0], truths, 42)
    by_chance = 30 * (1 - hypergeom.pmf(0, 360, 12, 42))
    assert len(set(truths[rows])) > by_chance + 3


def test_the_unmet_share_is_found_where_the_choice_passes_it_over(serve, tmp_path):
    pool, truths = blobs(100, classes=3, noise=0.2)
    strays = np.random.default_rng(0).permutation(300)[:120]
    truths[strays] = 3 + np.arange(120)  # each is a class of its own, and looks like the others
    session, _ = serve(tmp_path / "labels.csv", pool)
    given = np.flatnonzero(truths < 3)[::3].tolist()
    session.answer([Change(row, f"class {truths[row]}") for row in given])
    rows = label_in_turn(session, truths, 60)
    unmet = np.mean(np.delete(truths, [*given, *rows]) >= 3)
    assert session.learner.curve[-1]["unmet"] == pytest.approx(unmet, abs=0.15)


def test_skips_do_not_count_towards_the_audit(serve, tmp_path):
    session, _ = serve(tmp_path / "labels.csv", POOL, {"s": blobs(9, 1)})
    session.answer([Change(row, "(skipped)" if row > 2 else "3") for row in range(25)], audit=True)
    session.learner.settled_model()
    now = session.state()
    assert now["audited"] == 3 and "audit" not in now["sentences"][0]


def test_a_restart_keeps_the_curve_the_count_and_the_whole_pool(serve, tmp_path):
    rows = patients(80)
    path, pool = tmp_path / "labels.csv", saved(tmp_path / "pool.csv", rows.drop(columns="label"))
    session, _ = serve(path, pool)
    for some in (range(10), range(10, 20)):
        session.answer([Change(row, rows["label"][row] if row else "(skipped)") for row in some])
        session.learner.settled_model()
    session.close()
    again, _ = serve(path, pool)
    again.finish()
    assert [point["labels"] for point in again.state()["curve"]] == [9, 19]
    [receipt] = again.task.workspace.receipts.values()
    assert (receipt.examples, receipt.labelled) == (80, 19)
    predictions = read_rows(tmp_path / "labels.predictions.csv")
    assert [row["row"] for row in predictions] == list(map(str, range(80)))


def test_no_is_no_amount_in_a_file_either(tmp_path):
    rows = patients(40).assign(label=[*map(str, range(1000, 4900, 100)), "no"])
    with pytest.raises(tr.InputError, match="line 41: The label 'no' is no number"):
        tr.train(saved(tmp_path / "set.csv", rows))
