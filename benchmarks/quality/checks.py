"""Unknown classes, wrong labels, audits and drift, each beside its simplest rival."""

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

import transfer_risk as tr
from benchmarks.quality.families import IMAGES, QUICK, TEXT, Labelled, Task, tasks
from benchmarks.quality.records import Record, by_family, measured
from benchmarks.quality.rivals import Rivals, quick_encoders, script
from transfer_risk.checks.audit import audited_shares, guarantee
from transfer_risk.core.arrays import one_hot

SEEDS = range(2)
PRECISION = 0.95


def _without(data: Labelled, lost: list[str]) -> Labelled:
    rows = [row for row, label in enumerate(data[1]) if label not in lost]
    return [data[0][row] for row in rows], [data[1][row] for row in rows]


def measure_strangers(task: Task) -> list[Record]:
    """A quarter of the classes are in the pool and the test set, but were never named."""
    labelled, pool, test = task.parts()
    names = sorted(set(test[1]))
    lost = np.random.default_rng(task.seed).permutation(names)[: round(len(names) / 4)].tolist()
    sources = {name: _without(data, lost) for name, data in task.sources.items()}
    model = tr.train(_without(labelled, lost), sources=sources, unlabelled=pool[0], settings=QUICK)
    clean = tr.train(labelled, sources=task.sources, unlabelled=pool[0], settings=QUICK)
    rivals, strange = Rivals(task, quick_encoders(task.family)), np.isin(test[1], lost)
    sides = (
        (x[~np.isin(y, lost)], y[~np.isin(y, lost)]) for x, y in (rivals.sources, rivals.target)
    )
    top = script(*sides).predict_proba(rivals.test).max(1)
    share, on_clean = (
        one.reference.unfamiliar_share(tr.embed(pool[0], one)) for one in (model, clean)
    )
    return [
        {
            "AUROC": roc_auc_score(strange, tr.predict(model, test[0]).unfamiliarity),
            "script's AUROC": roc_auc_score(strange, -top),
            "error of the share": abs(share - np.isin(pool[1], lost).mean()),
            "share on a clean pool": on_clean,
        }
    ]


def _cleanlab(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    numbers = np.unique(labels, return_inverse=True)[1]
    folds = KFold(5, shuffle=True, random_state=0)
    chances = cross_val_predict(
        LogisticRegression(C=10), features, numbers, cv=folds, method="predict_proba"
    )
    return -get_label_quality_scores(numbers, chances)


def measure_labels(task: Task) -> list[Record]:
    """A fifth of the labels are wrong."""
    (items, truths), pool, test = task.parts()
    rng, names = np.random.default_rng(task.seed), np.unique(truths)
    wrong = rng.permutation(len(truths)) < round(len(truths) / 5)
    steps = wrong * rng.integers(1, len(names), len(truths))
    given = names[(np.searchsorted(names, truths) + steps) % len(names)]
    options = {"unlabelled": pool and pool[0], "settings": QUICK}
    found, clean = (tr.check((items, one), task.sources, **options) for one in (given, truths))
    model = tr.train((items, given), sources=task.sources, **options)
    high, accuracy = model.forecast.interval[1], tr.evaluate(model, test).accuracy
    theirs = _cleanlab(Rivals(task, quick_encoders(task.family)).target[0], given)
    return [
        {
            "wrong in the top fifth": wrong[np.argsort(found.doubt)[-wrong.sum() :]].mean(),
            "with cleanlab": wrong[np.argsort(theirs)[-wrong.sum() :]].mean(),
            "clean labels suspected": len(clean.suspects) / len(truths),
            "suspects found": float(bool(found.suspects)),
            "then the interval reaches": float(accuracy <= high) if found.suspects else np.nan,
        }
    ]


def _audit(chances: np.ndarray, truths: np.ndarray, rows: np.ndarray) -> Record:
    sure, right = chances.max(1), chances.argmax(1) == truths

    def lowest(among: np.ndarray) -> float:
        order = among[np.argsort(-sure[among])]
        good = right[order].cumsum() >= PRECISION * np.arange(1, len(order) + 1)
        return sure[order][good].min(initial=2)

    def broken(threshold: float | None) -> float:
        above = sure >= (threshold or 2)
        return float(above.any() and right[above].mean() < PRECISION)

    promise = guarantee(sure[rows], right[rows], PRECISION, sure)
    marks = one_hot(truths, chances.shape[1])
    _, low, high = audited_shares(chances[rows], marks[rows], chances).T
    shares = marks.mean(0)
    return {
        "audit": str(len(rows)),
        "promise broken": broken(promise.threshold),
        "broken by a plain threshold": broken(lowest(rows)),
        "share labelled": promise.share,
        "by the best threshold": np.mean(sure >= lowest(np.arange(len(sure)))),
        "intervals hold": np.mean((low <= shares) & (shares <= high)),
        "width over counting": np.mean(high - low)
        / np.mean(3.29 * (shares * (1 - shares) / len(rows)) ** 0.5),
    }


def measure_audits(task: Task) -> list[Record]:
    """The pool and the test set are the population, and audits are drawn with replacement."""
    labelled, pool, test = task.parts()
    model = tr.train(labelled, sources=task.sources, unlabelled=pool[0], settings=QUICK)
    chances = np.tile(tr.predict(model, pool[0] + test[0]).probabilities, (20, 1))
    truths = np.tile([model.classes.index(label) for label in pool[1] + test[1]], 20)
    rng = np.random.default_rng(task.seed)
    return [_audit(chances, truths, rng.integers(len(truths), size=n)) for n in (100, 300) * 20]


def measure_drift(task: Task) -> list[Record]:
    """The rival is an alarm on a fall of five points in the mean top probability."""
    labelled, pool, test = task.parts()
    model = tr.train(labelled, sources=task.sources, unlabelled=pool[0], settings=QUICK)
    rng = np.random.default_rng(task.seed)
    usual = tr.predict(model, pool[0]).probabilities.max(1).mean()
    records = []
    for name, (items, _) in {task.target: test, **task.sources}.items():
        new = [items[row] for row in rng.permutation(len(items))[:200]]
        fall = usual - tr.predict(model, new).probabilities.max(1).mean()
        alarms = {
            "alarms": float(tr.monitor(model, new).drifted),
            "by confidence": float(fall > 0.05),
        }
        records.append(alarms | {"domain": "the same" if name == task.target else "another"})
    return records


def tables() -> dict[str, pd.DataFrame]:
    def rows(
        name: str, measure, labels: tuple[int, ...], families=(*IMAGES, *TEXT)
    ) -> pd.DataFrame:
        chosen = [
            task for task in tasks(SEEDS, labels, ("even",), families) if len(task.split()[1])
        ]
        return measured(name, measure, chosen)

    found = {
        "unknown classes": (rows("strangers", measure_strangers, (10,), IMAGES), ["labels"]),
        "wrong labels": (rows("wrong labels", measure_labels, (10,)), ["labels"]),
        "audits": (rows("audits", measure_audits, (3,)), ["audit"]),
        "drift": (rows("drift", measure_drift, (3,)), ["domain"]),
    }
    result = {}
    for title, (frame, keys) in found.items():
        columns = [name for name in frame.select_dtypes(float) if name not in Task.__annotations__]
        result[title] = 100 * by_family(frame, keys, columns)
        if keys == ["labels"]:
            result[f"{title} by family"] = 100 * frame.groupby("family")[columns].mean()
    return result
