"""Tasks of other shapes: merged classes, raw columns, text beside columns, and other languages."""

from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import transfer_risk as tr
from benchmarks.quality.families import IMAGES, QUICK, Task, domains, read_domain, tasks, unpacked
from benchmarks.quality.records import SEEDS, Record, measured, with_standard_error
from benchmarks.quality.rivals import Rivals, features, quick_encoders, script
from transfer_risk.encoders.encoder import ENGLISH
from transfer_risk.modalities.text import MULTILINGUAL


def measure_merged(task: Task) -> list[Record]:
    """The classes are merged into two groups, so that each is made of several clusters."""
    labelled, pool, test = task.parts()
    first = np.random.default_rng(task.seed).permutation(sorted(set(test[1])))[::2]

    def merged(data: tuple) -> tuple:
        return data[0], np.isin(data[1], first).astype(int)

    sources = {name: merged(data) for name, data in task.sources.items()}
    model = tr.train(merged(labelled), sources=sources, unlabelled=pool and pool[0], settings=QUICK)
    rivals = Rivals(task, quick_encoders(task.family))
    theirs = script(merged(rivals.sources), merged(rivals.target)).score(
        *merged((rivals.test, rivals.truth))
    )
    ours = tr.evaluate(model, merged(test)).accuracy
    return [{"ours": ours, "script": theirs, "lead": ours - theirs}]


def _split(labels: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return three rows of each class, and the others."""
    labelled = np.concatenate([rows[labels[rows] == name][:3] for name in np.unique(labels)])
    return labelled, np.setdiff1d(rows, labelled)


def raw_columns(load, seed: int) -> Record:
    x, y = load(return_X_y=True)
    source, rest, test = np.array_split(np.random.default_rng(seed).permutation(len(y)), 3)
    labelled, pool = _split(y, rest)
    model = tr.train((x[labelled], y[labelled]), (x[source], y[source]), unlabelled=x[pool])
    known = np.r_[source, labelled]
    theirs = LogisticRegression(C=10).fit(scale(x)[known], y[known]).score(scale(x)[test], y[test])
    ours = tr.evaluate(model, (x[test], y[test])).accuracy
    return {"data": load.__name__, "ours": ours, "script, standardised": theirs}


def languages() -> list[Record]:
    """English sentences are the source, and the target has three labels for each topic."""
    sets = {path.stem: read_domain(path) for path in unpacked("more_text", "sib_topics/*.csv")}
    source, records = sets.pop(next(name for name in sets if name.startswith("en"))), []
    choices = {"default": None, "English": [ENGLISH], "multilingual": [MULTILINGUAL]}
    for (name, data), seed in product(sets.items(), SEEDS):
        texts, labels = map(np.array, data)
        rest, test = np.array_split(np.random.default_rng(seed).permutation(len(labels)), 2)
        labelled, pool = _split(labels, rest)
        record: Record = {"language": name}
        for title, encoders, sources in [
            *((k, v, [source]) for k, v in choices.items()),
            ("no source", None, []),
        ]:
            options = {"sources": sources, "unlabelled": texts[pool], "encoders": encoders}
            with suppress(tr.InputError):  # the English encoder cannot read every script
                model = tr.train((texts[labelled], labels[labelled]), **options)
                record[title] = tr.evaluate(model, (texts[test], labels[test])).accuracy
        records.append(record)
    return records


def text_beside_columns(family: str, seed: int) -> Record:
    """150 labels of real text, beside made-up columns of which one hints at the class."""
    name, (texts, labels) = next(iter(domains(family).items()))
    rng, labels = np.random.default_rng(seed), np.array(labels)
    hint = np.unique(labels, return_inverse=True)[1] % 2 + rng.normal(size=len(labels))
    numbers = np.c_[hint, rng.normal(size=(len(labels), 3))]
    frame = pd.DataFrame(numbers, columns=["wait", "age", "size", "cost"]).assign(message=texts)
    known, test = np.split(rng.permutation(len(labels)), [150])
    joined = np.c_[features(family, name, (ENGLISH,)), 0.1 * numbers]
    rival = LogisticRegression(C=10, max_iter=1000).fit(joined[known], labels[known])
    record = {"family": family, "script": rival.score(joined[test], labels[test])}
    for title, data in {"ours": frame, "text alone": np.array(texts)}.items():
        model = tr.train((data.take(known), labels[known]))
        record[title] = tr.evaluate(model, (data.take(test), labels[test])).accuracy
    return record


def tables() -> dict[str, pd.DataFrame]:
    merged = measured("merged", measure_merged, tasks(SEEDS, (10,), ("even",), IMAGES))
    raw = [
        raw_columns(load, seed) for load in (load_wine, load_breast_cancer) for seed in range(10)
    ]
    beside = [
        text_beside_columns(*pair) for pair in product(("intents", "airlines", "reviews"), range(3))
    ]
    return {
        "text beside columns": 100 * pd.DataFrame(beside).groupby("family").mean(),
        "merged classes": 100 * with_standard_error(merged, ["labels"], "lead", ["ours", "script"]),
        "raw columns": 100 * pd.DataFrame(raw).groupby("data").mean(),
        "languages": 100 * pd.DataFrame(languages()).groupby("language").mean(),
    }
