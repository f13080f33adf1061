"""The default for text, against the same without its words, and against a TF-IDF script."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.quality.families import Task, tasks
from benchmarks.quality.records import Record, fit_and_test, measured
from benchmarks.quality.tuning import LABELS, SEEDS
from transfer_risk.engine.members import words

FAMILIES = ("film ratings", "sentences", "emotions", "airlines")
MOST = 200  # examples of a domain


def tf_idf_accuracy(task: Task) -> float:
    """Pool everything, with the target weighing as much as all the sources together."""
    labelled, _, test = task.parts()
    texts, labels = map(np.concatenate, zip(*task.sources.values(), labelled, strict=True))
    weights, own = np.ones(len(labels)), len(labelled[1])
    weights[-own:] = (len(labels) - own) / own
    counts = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    model = LogisticRegression(C=10, max_iter=1000)
    model.fit(counts.fit_transform(texts), labels, sample_weight=weights)
    return model.score(counts.transform(test[0]), test[1])


def measure(task: Task) -> list[Record]:
    def accuracy() -> float:
        return fit_and_test(task, task.sources, effort="standard")["accuracy"]

    with patch.object(words, "suits", return_value=0.0):
        without = accuracy()
    return [{"default": accuracy(), "encoder alone": without, "TF-IDF": tf_idf_accuracy(task)}]


def tables() -> dict[str, pd.DataFrame]:
    chosen = [replace(task, most=MOST) for task in tasks(SEEDS, LABELS, ("random",), FAMILIES, 2)]
    rows = measured("words", measure, chosen).groupby(["family", "labels"], sort=False)
    return {"accuracy": 100 * rows[["default", "encoder alone", "TF-IDF"]].mean()}
