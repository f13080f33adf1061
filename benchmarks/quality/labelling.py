"""Chosen labels against random ones, and the goal against real learning curves."""

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances

import transfer_risk as tr
from benchmarks.quality.families import Task, tasks
from benchmarks.quality.plans import fit_and_test, with_errors
from benchmarks.quality.records import Record, by_family, measured
from benchmarks.quality.rivals import features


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
    """Add N labels, where N is two for each class and at least ten."""
    (known, pool, _), (labelled, unlabelled, test) = task.split(), task.parts()
    model = tr.train(labelled, sources=task.sources, unlabelled=unlabelled[0])
    count, rng = max(10, 2 * len(set(test[1]))), np.random.default_rng(task.seed)
    x = features(task.family, task.target, tuple(model.provenance["encoders"]))
    second, first = np.sort(tr.predict(model, unlabelled[0]).probabilities)[:, -2:].T
    order = rng.permutation(len(pool))
    choices = {
        "no more labels": order[:0],
        "label-next": tr.label_next(
            labelled, task.sources, unlabelled=unlabelled[0], count=count
        ).indices,
        "random": order[:count],
        "twice as many, random": order[: 2 * count],
        "smallest margin": np.argsort(first - second)[:count],
        "TypiClust": typiclust(x[known], x[pool], count),
    }
    # Starting from no labels, some classes may still have none after the choice.
    keep = {"plan": {"keep_source_classes": not task.labels}}
    return [
        fit_and_test(
            task,
            task.sources,
            (task.part(np.r_[known, pool[rows]]), task.part(np.delete(pool, rows))),
            settings=keep,
        )
        | {"choice": name}
        for name, rows in choices.items()
    ]


def measure_goal(task: Task) -> list[Record]:
    """Ask for a fifth fewer errors than forecast, then label as many as that is said to take."""
    (known, pool, _), (labelled, unlabelled, _) = task.split(), task.parts()
    before = fit_and_test(task, task.sources)
    goal = 1 - 0.8 * (1 - before["expected"])
    more = tr.rank(labelled, task.sources, unlabelled=unlabelled[0], goal=goal, risks=False).goal
    if more.more_labels is None or more.more_labels >= len(pool):
        return []
    rows = np.random.default_rng(task.seed).permutation(len(pool))[: more.more_labels]
    given = task.part(np.r_[known, pool[rows]]), task.part(np.delete(pool, rows))
    after = fit_and_test(task, task.sources, given)["accuracy"]
    gains = {"promised gain": goal - before["expected"], "real gain": after - before["accuracy"]}
    return [gains | {"distance from the goal": abs(after - goal)}]


def tables() -> dict[str, pd.DataFrame]:
    rows = with_errors(measured("labelling", measure, tasks(range(2), (0, 1), (False,))))
    goals = measured("goal", measure_goal, tasks(range(1), (1, 3), (False,)))
    columns = ["accuracy", "error", "width", "coverage"]
    gains = ["promised gain", "real gain", "distance from the goal"]
    return {
        "labels to add": 100 * by_family(rows, ["labels", "choice"], columns),
        "goal": 100 * by_family(goals, ["labels"], gains),
    }
