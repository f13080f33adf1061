"""Text with three labels per class: the default plan against the script and SetFit.

SetFit tunes the same encoder on the target's labels, with its default schedule. The times run
from text to a model, with the libraries loaded. Ours is timed on the same labels alone with an
empty cache, and on everything with the features cached.
"""

import os
import tempfile
import time
from unittest.mock import patch

import numpy as np
import pandas as pd

import transfer_risk as tr
from benchmarks.quality.families import TEXT, Task, tasks
from benchmarks.quality.records import Record, measured
from benchmarks.quality.rivals import Rivals

ENCODER = "intfloat/e5-small-v2"


def setfit(task: Task) -> Record:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    (texts, labels), _, test = task.parts()
    start, model = time.perf_counter(), SetFitModel.from_pretrained(ENCODER, local_files_only=True)
    model.model_body.max_seq_length = 256
    data = Dataset.from_dict({"text": [f"query: {text}" for text in texts], "label": labels})
    with tempfile.TemporaryDirectory() as folder:
        options = TrainingArguments(output_dir=folder, report_to="none", save_strategy="no")
        Trainer(model, options, train_dataset=data).train()
    seconds = time.perf_counter() - start
    predicted = np.array(model.predict([f"query: {text}" for text in test[0]]))
    return {"SetFit": np.mean(predicted == np.array(test[1])), "SetFit's seconds": seconds}


def measure(task: Task) -> list[Record]:
    labelled, pool, test = task.parts()

    def seconds(**options) -> float:
        start = time.perf_counter()
        tr.train(labelled, **options)
        return time.perf_counter() - start

    everything = {"sources": task.sources, "unlabelled": pool[0]}
    model, rivals = tr.train(labelled, **everything), Rivals(task, (f"hf:{ENCODER}",))
    found = {
        "ours": tr.evaluate(model, test).accuracy,
        "script": rivals.model.score(rivals.test, rivals.truth),
        "seconds, cached": seconds(**everything),
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, TRANSFER_RISK_CACHE=folder),
    ):
        found["seconds, labels alone"] = seconds()
    return [found | setfit(task)]


def tables() -> dict[str, pd.DataFrame]:
    rows = measured("setfit", measure, tasks(range(1), (3,), (False,), TEXT), parallel=False)
    accuracies, times = ["ours", "script", "SetFit"], list(rows.filter(like="seconds"))
    rows[accuracies] *= 100
    return {"text": rows.groupby("family")[accuracies + times].mean()}
