"""Chosen labels against random ones, and the goal against real learning curves."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances

import transfer_risk as tr
from benchmarks.quality.families import QUICK, Task, tasks
from benchmarks.quality.records import Record, by_family, fit_and_test, measured
from benchmarks.quality.rivals import features, quick_encoders
from transfer_risk.api.arguments import Request
from transfer_risk.api.labelling import open_session
from transfer_risk.labelling.session import Change

_MANY_CLASSES = ("intents", "office", "traffic signs")
_MOST_CLASSES = 30
_AHEAD_OF_THE_MODEL = 4  # answers that a quick person gives while it learns


def typiclust(known: np.ndarray, pool: np.ndarray, count: int) -> list[int]:
    """Take the densest point of each of the largest unlabelled clusters (Hacohen et al., 2022)."""
    clusters = KMeans(len(known) + count, random_state=0).fit_predict(np.r_[known, pool])
    taken, clusters, chosen = set(clusters[: len(known)]), clusters[len(known) :], []
    for cluster in [c for c in np.argsort(-np.bincount(clusters)) if c not in taken][:count]:
        rows = np.flatnonzero(clusters == cluster)
        gaps = np.sort(pairwise_distances(pool[rows]), 1)[:, : min(20, len(rows) // 2 + 1)]
        chosen.append(int(rows[gaps.mean(1).argmin()]))
    return chosen


def measure(task: Task) -> list[Record]:
    """With no source, start from one label of each class and add three more, in three rounds."""
    known, pool, _ = task.split()
    count, rng = max(len(known), 4), np.random.default_rng(task.seed)
    x = features(task.family, task.target, quick_encoders(task.family))
    ours, typical = known, known
    for _ in range(3):
        rest = np.setdiff1d(pool, ours)
        chosen = tr.label_next(
            task.part(ours), unlabelled=task.part(rest)[0], count=count, settings=QUICK
        )
        ours = np.r_[ours, rest[chosen.indices]]
        rest = np.setdiff1d(pool, typical)
        typical = np.r_[typical, rest[typiclust(x[typical], x[rest], count)]]
    order = np.r_[known, rng.permutation(pool)]
    choices = {"label-next": ours, "TypiClust": typical, "random": order[: len(ours)]}
    choices["twice as many, random"] = order[: 2 * len(ours)]
    return [
        fit_and_test(task, {}, (task.part(rows), task.part(np.setdiff1d(pool, rows))))
        | {"choice": name}
        for name, rows in choices.items()
    ]


def measure_goal(task: Task) -> list[Record]:
    """Ask for a fifth fewer errors than forecast, then label as many as that is said to take."""
    (known, pool, _), (labelled, unlabelled, _) = task.split(), task.parts()
    before = fit_and_test(task, task.sources)
    goal = 1 - 0.8 * (1 - before["expected"])
    more = tr.rank(
        labelled, task.sources, unlabelled=unlabelled[0], goal=goal, risks=False, settings=QUICK
    ).goal
    if more.more_labels is None or more.more_labels >= len(pool):
        return []
    rows = np.random.default_rng(task.seed).permutation(len(pool))[: more.more_labels]
    given = task.part(np.r_[known, pool[rows]]), task.part(np.delete(pool, rows))
    after = fit_and_test(task, task.sources, given)["accuracy"]
    gains = {"promised gain": goal - before["expected"], "real gain": after - before["accuracy"]}
    return [gains | {"distance from the goal": abs(after - goal)}]


def measure_page(task: Task) -> list[Record]:
    """Answer the page's queue from no labels, and see how much of the pool is in unmet classes."""
    examples, truths = task.domains[task.target]
    rng = np.random.default_rng(task.seed)
    rows = np.flatnonzero(np.isin(truths, rng.permutation(np.unique(truths))[:_MOST_CLASSES]))
    if task.draw == "skewed":  # the class sizes fall to a tenth
        places = np.unique(np.array(truths)[rows], return_inverse=True)[1]
        rows = rows[rng.random(len(rows)) < np.geomspace(1, 0.1, places.max() + 1)[places]]
    examples, truths = [examples[row] for row in rows], np.array(truths)[rows]
    records, answered = [], []
    with tempfile.TemporaryDirectory() as folder:
        request = Request(Path(folder, "labels.csv"), {}, examples, None, tr.Settings.of(QUICK))
        session = open_session(request, None, None, 0.95)
        session.learner.start()
        while session.learner.encoded < len(truths):
            time.sleep(0.05)
        session.learner.settled_model()
        while len(answered) < task.labels:
            row = session.state()["queue"][0]["id"]
            answered.append(row)
            session.answer([Change(row, str(truths[row]))])
            if len(answered) % _AHEAD_OF_THE_MODEL == 0:
                session.learner.settled_model()
            if len(answered) % 20 == 0:
                records.append(_page_record(session, truths, answered, rng))
        session.close()
    return records


def _page_record(session, truths: np.ndarray, answered: list[int], rng) -> Record:
    def unmet(rows) -> float:
        return float(np.mean(~np.isin(truths, truths[rows])))

    point, model = session.learner.curve[-1], session.learner.model
    rest = np.setdiff1d(np.arange(len(truths)), answered)
    chances = model.head.probabilities(model.features_of(session.task.target, rest))
    draws = (rng.permutation(len(truths))[: len(answered)] for _ in range(200))
    return {
        "answers": len(answered),
        "unmet": unmet(answered),
        "unmet in random order": np.mean(list(map(unmet, draws))),
        "estimate": point["unmet"],
        "error of the estimate": abs(point["unmet"] - unmet(answered)),
        "accuracy": np.mean(np.array(model.classes)[chances.argmax(1)] == truths[rest]),
        "expected": point["value"],
    }


def tables() -> dict[str, pd.DataFrame]:
    rows = measured("labelling", measure, tasks(range(2), (1,), ("even",)))
    goals = measured("goal", measure_goal, tasks(range(1), (1, 3), ("even",)))
    many = tasks(range(3), (100,), ("even", "skewed"), _MANY_CLASSES, targets=1)
    pages = measured("page", measure_page, many)
    shares = ["unmet", "unmet in random order", "estimate", "error of the estimate"]
    columns = ["accuracy", "error", "width", "coverage"]
    gains = ["promised gain", "real gain", "distance from the goal"]
    return {
        "labels to add": 100 * by_family(rows, ["choice"], columns),
        "goal": 100 * by_family(goals, ["labels"], gains),
        "the page": 100 * by_family(pages, ["answers"], [*shares, "accuracy", "expected"]),
    }
