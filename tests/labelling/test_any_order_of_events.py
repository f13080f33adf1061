"""Labels, undos, restarts and a spreadsheet's saves, in a random order."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tests.labelling.browsing import opened, respelt, sales, survey
from tests.support import saved
from transfer_risk import InputError, Settings
from transfer_risk.api.arguments import Request
from transfer_risk.api.labelling import open_session
from transfer_risk.labelling.session import Change

TABLES = {
    "identifiers": lambda: sales(40),
    "values": lambda: sales(40).drop(columns="id"),
    "equal rows": lambda: survey(40).drop(columns="label"),
    "texts": lambda: pd.DataFrame({"text": [f"=the film, {n % 30}" for n in range(40)]}),
}


class Person:
    """Keeps count of the labels that each content should have, with no help from the product."""

    def __init__(self, folder, rows, is_in_place, settings, seed):
        self.rng, self.path, self.rows = np.random.default_rng(seed), folder / "labels.csv", rows
        pool = None if is_in_place else saved(folder / "pool.csv", rows)
        if is_in_place:
            saved(self.path, rows.assign(label=""))
        self.request = Request(self.path, {}, pool, None, Settings.of(settings))
        self.wanted, self.session, self.older = Counter(), None, None
        self.restart()

    def content(self, cells):
        if "price" in cells:
            return float(cells["price"])
        return tuple(cells[title].lstrip("'") for title in self.rows)

    def shown_content(self, example):
        if "text" in self.rows:
            return (example["text"],)
        return self.content(dict(line.split(": ") for line in example["text"].split("\n")))

    def answer(self, example, label):
        before = example.get("label")
        self.session.answer([Change(example["id"], label, before, example["place"])])
        self.wanted[self.shown_content(example), before] -= 1
        self.wanted[self.shown_content(example), label] += 1

    def label(self):
        if queue := self.session.state()["queue"]:
            self.answer(queue[0], str(self.rng.choice(["red", "blue", "(skipped)"])))

    def undo(self):
        if given := self.session.given():
            self.answer(given[self.rng.integers(len(given))], None)

    def correct(self):
        if given := self.session.given():
            self.answer(given[self.rng.integers(len(given))], "green")

    def restart(self):
        if self.session:
            self.session.close()
        self.session = open_session(self.request, None, None, 0.95)

    def sort(self):
        frame = opened(self.path).sample(frac=1, random_state=self.rng)
        saved(self.path, respelt(frame) if "day" in frame else frame)

    def label_outside(self):
        frame = opened(self.path)
        row = frame.iloc[self.rng.integers(len(frame))]
        label = f"new {self.rng.integers(10**6)}"
        self.wanted[self.content(row), row["label"] or None] -= 1
        self.wanted[self.content(row), label] += 1
        frame.loc[row.name, "label"] = label
        saved(self.path, frame)

    def save_an_older_copy(self):
        older = self.path.read_bytes()
        for _ in range(3):
            self.rng.choice([self.label, self.label, self.undo, self.correct])()
        is_changed = self.in_file() != self.in_file(older)
        self.path.write_bytes(older)
        if self.rng.random() < 0.3:
            self.restart()
        assert self.session.state()["lost"] or not is_changed
        self.session.restore(True)

    def in_file(self, content=None):
        if content:
            self.path.with_name("older.csv").write_bytes(content)
        rows = opened(self.path.with_name("older.csv") if content else self.path)
        return Counter((self.content(row), row["label"]) for _, row in rows.iterrows() if row.label)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("is_in_place", [False, True])
@pytest.mark.parametrize("table", TABLES)
def test_the_file_always_holds_each_label_as_it_was_last_given(
    tmp_path, text_encoder, table, is_in_place, seed
):
    settings = {"plan": {"encoders": [str(text_encoder)] * (table == "texts")}}
    person = Person(tmp_path, TABLES[table](), is_in_place, settings, seed)
    person.label()
    events = [person.label] * 3 + [person.undo, person.correct, person.restart, person.sort]
    events += [person.label_outside, person.save_an_older_copy]
    for event in person.rng.choice(events, 40):
        event()
        wanted = Counter({key: count for key, count in person.wanted.items() if key[1] and count})
        state = person.session.state()
        assert person.in_file() == wanted, event
        assert state["labelled"] == sum(n for key, n in wanted.items() if key[1] != "(skipped)")
        assert not state["notes"] and not state["lost"] and len(person.session.task.target) == 40
    assert len(opened(person.path)) <= 40
    person.session.close()


def session_on(path, pool=None, **columns):
    request = Request(path, {}, pool, None, Settings.of({"columns": columns}))
    return open_session(request, None, None, 0.95)


def test_a_row_is_found_by_its_identifier_after_its_values_were_edited(tmp_path):
    path, pool = tmp_path / "labels.csv", saved(tmp_path / "pool.csv", sales(30))
    session = session_on(path, pool)
    session.answer([Change(3, "a"), Change(4, "b")])
    saved(path, opened(path).assign(price=["1", "2"]))
    session.answer([Change(3, "c", "a")])
    session.close()
    again = session_on(path, pool)
    again.answer([Change(4, "d", "b")])
    assert opened(path)[["id", "price", "label"]].to_numpy().tolist() == [
        ["s003", "1", "c"],
        ["s004", "2", "d"],
    ]


def test_files_that_each_count_from_one_keep_their_own_rows(tmp_path):
    path = saved(tmp_path / "labels.csv", sales(20, 1).assign(label=["a", "b"] * 10))
    session = session_on(path, saved(tmp_path / "pool.csv", sales(30)))
    session.answer([Change(20, "c")])
    assert opened(path)["label"].tolist() == ["a", "b"] * 10 + ["c"]


def test_a_row_of_another_domain_is_never_taken_for_an_equal_one(tmp_path):
    rows = survey(60).assign(site=["here", "there"] * 30, label=["", "a", "", "b"] * 15)
    path = saved(tmp_path / "all.csv", rows)
    session = session_on(path, domain="site", target_domain="here")
    saved(path, rows := rows.iloc[::-1])
    session.answer([Change(row, "c") for row in range(30)])
    assert opened(path)["label"].tolist() == rows["label"].replace("", "c").tolist()


def test_an_edited_row_with_no_identifier_is_refused(tmp_path):
    rows = sales(20).drop(columns="id").assign(label="")
    session = session_on(path := saved(tmp_path / "set.csv", rows))
    rows.loc[5, "price"] = "999"
    before = saved(path, rows).read_bytes()
    with pytest.raises(InputError, match="has been edited or removed"):
        session.answer([Change(5, "a")])
    assert path.read_bytes() == before


def test_numbered_columns_of_features_are_labelled_in_place(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 40))).add_prefix("f")
    session = session_on(path := saved(tmp_path / "set.csv", rows.assign(label="")))
    saved(path, opened(path).iloc[::-1])
    session.answer([Change(2, "a")])
    assert opened(path)["label"].tolist() == [""] * 6 + ["a", "", ""]


@pytest.mark.slow
def test_images_keep_their_labels_through_a_sort_and_a_restart(tmp_path, digits, settings):
    request = Request(
        path := tmp_path / "labels.csv", {}, digits / "rest", None, Settings.of(settings)
    )
    session = open_session(request, None, None, 0.95)
    session.answer([Change(row, f"class {row}") for row in range(5)])
    session.close()
    saved(path, opened(path)[:0:-1])
    again = open_session(request, None, None, 0.95)
    assert (
        len(again.task.target) == len(session.task.target) and "1 answer" in again.state()["lost"]
    )
    again.restore(True)
    assert {one["id"]: one["label"] for one in again.given()} == {n: f"class {n}" for n in range(5)}
