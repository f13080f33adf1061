"""A fold learns nothing from a forbidden row of any domain, whichever member does the learning."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest

import transfer_risk as tr
from tests.support import sentences
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.members import network
from transfer_risk.engine.members.table import MEMBERS
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.stack import Stack
from transfer_risk.engine.workspace import Workspace

pytestmark = pytest.mark.slow  # each claim takes many fits

COLUMNS = ["age", "mass", "pulse", "sugar"]
EMBEDDING = [f"f{n}" for n in range(40)]
GROUP, TIME = {"group": "patient"}, {"time": "day"}


@dataclass
class Case:
    """`keys` are the columns by which two rows are one unit, as this test defines it."""

    question: str
    keys: list[str]
    columns: dict = field(default_factory=dict)
    is_number: bool = False
    rows: int = 160
    people: int = 40
    others: int = 0  # unrelated people, who make the labels a negligible part of the rows
    inputs: list[str] = field(default_factory=lambda: COLUMNS)
    method: str = "stack"
    shares: str | None = None
    towns: int = 0


CASES = {
    "groups": Case("new groups", ["patient"], GROUP, shares="labels"),
    "groups of numbers": Case("new groups", ["patient"], GROUP, is_number=True),
    "lasting groups": Case("new groups on later dates", ["patient"], GROUP | TIME, people=16),
    "brief groups": Case("new groups on later dates", ["patient"], GROUP | TIME, True, people=120),
    "identifiers": Case("later dates", ["patient"], {"id": "patient"} | TIME, people=160),
    "copies": Case("new rows like these", COLUMNS),
    "embeddings": Case("new groups", ["patient"], GROUP, inputs=EMBEDDING),
    "many labels": Case("new groups", ["patient"], GROUP, rows=1800, inputs=EMBEDDING),
    "a large source": Case("new groups", ["patient"], GROUP, rows=12, people=6, others=5000),
    "towns": Case("new groups", ["patient"], GROUP, people=120, towns=25),
    "towns of numbers": Case("new groups", ["patient"], GROUP, True, people=120, towns=25),
    "the head": Case("new groups", ["patient"], GROUP, inputs=EMBEDDING, method="head"),
}


def domains(case):
    """One source has seen the target's people, one has not, and one has its labels backwards."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(3 * case.people + case.others, len(case.inputs)))
    scores = traits[:, 0] + traits[:, 1] + rng.normal(size=len(traits))
    labels = (20 + scores).round(2) if case.is_number else np.digitize(scores, [-0.7, 0.7])

    def visits(who, sign=1):
        is_copied = "patient" not in case.keys
        noise = 0 if is_copied else 0.1 * rng.normal(size=(len(who), len(case.inputs)))
        frame = pd.DataFrame((sign * traits[who] + noise).round(4), columns=case.inputs)
        if not is_copied:
            frame["patient"] = [f"P{n}" for n in who]
        if case.towns:
            frame["town"] = [f"town {n}" for n in who % case.towns]
        if "time" in case.columns:
            frame["day"] = np.datetime64("2024-01-01") + rng.integers(300, size=len(who))
        return frame.assign(label=labels[who])

    own, some = np.arange(case.rows) % case.people, np.arange(120) % case.people
    return {
        "target": visits(own),
        "known": visits(np.r_[some, some[:40] + case.people]),
        "other": visits(np.r_[some + case.people, 3 * case.people + np.arange(case.others)]),
        "backwards": visits(some + 2 * case.people, -1),
    }


def stack_of(case, frames):
    sources = {name: frame for name, frame in frames.items() if name != "target"}
    if case.method == "head":
        sources = {"known": sources["known"]}
    columns = case.columns | {"outcome": "number" if case.is_number else "classes"}
    plan = {"method": case.method, "keep_source_classes": True}
    settings = tr.Settings.of({"columns": columns, "plan": plan})
    task = read_task(Workspace(settings), frames["target"], sources, shares=case.shares)
    return Stack(Materials(task), task.plan(task.sources))


def is_forbidden(case, frame, scored):
    marks = frame.set_index(case.keys).index.isin(scored.set_index(case.keys).index)
    return marks | (frame["day"] >= scored["day"].min()) if "day" in frame else marks


def poisoned(case, frame, marks):
    wrong = 900 - 7 * frame["label"] if case.is_number else np.resize([0, 0, 0, 1, 2], len(frame))
    return frame.assign(label=np.where(marks, wrong, frame["label"]))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_poison_in_every_forbidden_row_changes_no_answer(case):
    frames = domains(case)
    stack = stack_of(case, frames)
    assert stack.splitter.question == case.question
    assert bool(stack.lesson.pool.wide.spans) == bool(case.towns)
    folds, _ = stack.split()
    assert len(folds) == 3
    for fold in folds:
        scored = frames["target"].iloc[fold.scored]
        marks = {name: is_forbidden(case, frame, scored) for name, frame in frames.items()}
        assert marks["known"].any()
        other = stack_of(case, {k: poisoned(case, frames[k], marks[k]) for k in frames})
        other.prior = stack.prior  # which members there are is no answer of theirs
        clean = stack.scores_in(fold)
        np.testing.assert_array_equal(other.scores_in(fold), clean)
    # The same poison in the allowed rows does reach every member.
    other = stack_of(case, {k: poisoned(case, frames[k], ~marks[k]) for k in frames})
    other.prior = stack.prior
    assert (np.abs(other.scores_in(fold) - clean).max((0, 2)) > 0.01).all()


@pytest.fixture
def stack_of_kind(digits, settings, text_encoder, monkeypatch):
    """Return a maker of stacks on images or text. The first source has seen the target's people."""
    monkeypatch.setattr(network, "_USUAL_IMAGES", 32)
    monkeypatch.setattr(network, "_SECOND_STEPS", 1)
    monkeypatch.setattr(network, "_OWN_PASSES", 0)
    files = sorted((digits / "printed").glob("[01]/*.png"), key=lambda file: file.stem)
    examples = {
        "path": ([str(file) for file in files], [file.parent.name for file in files]),
        "text": sentences(24),
    }

    def make(title, poison=()):
        items, labels = examples[title]
        patients = np.r_[np.arange(12), np.arange(36) % 24]
        labels = np.where(np.isin(patients, poison), np.roll(labels, 1), labels)
        frame = pd.DataFrame(
            {title: items, "label": labels, "patient": [f"P{n}" for n in patients]}
        )
        own = settings if title == "path" else {"plan": {"encoders": [text_encoder]}}
        workspace = Workspace(tr.Settings.of(own | {"columns": GROUP}))
        task = read_task(workspace, frame[:12], {"known": frame[12:]})
        return Stack(Materials(task), replace(task.plan(task.sources), tunes=title == "path"))

    return make


@pytest.mark.parametrize("title", ["path", "text"])
def test_poison_in_a_held_out_person_reaches_no_member_of_images_or_text(title, stack_of_kind):
    stack = stack_of_kind(title)
    [fold, *_], _ = stack.split()
    clean = stack.scores_in(fold)

    def scores(poison):
        other = stack_of_kind(title, poison)
        other.prior = stack.prior
        return other.scores_in(fold)

    np.testing.assert_array_equal(scores(fold.scored), clean)  # a target's row is its patient
    allowed = np.setdiff1d(np.arange(12), fold.scored)[:3]
    assert (np.abs(scores(allowed) - clean).max((0, 2)) > 0.001).all()


def test_those_cases_have_every_member(stack_of_kind):
    stacks = [stack_of(case, domains(case)) for case in CASES.values()]
    stacks += map(stack_of_kind, ["path", "text"])
    tried = {member for stack in stacks for member in stack.prior}
    assert tried == {member for members in MEMBERS.values() for member in members}
