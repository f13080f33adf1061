"""The tasks of `used` on one seed, beside AutoGluon and CatBoost: how good, and how long."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.quality import used
from benchmarks.quality.families import USED, Task, kind_of
from benchmarks.quality.records import Record, measured
from benchmarks.quality.rivals import brier

PYTHON = "AUTOGLUON_PYTHON"


def autogluon(task: Task) -> list[Record]:
    """It gets the frame that CatBoost does."""
    case, is_number = used.case_of(task), kind_of(task.family) == "number"
    rows, truth = used.one_frame(task, case), case.test["label"]
    rows["is_test"] = np.arange(len(rows)) >= len(rows) - len(truth)
    problem = "multiclass" if rows["label"][~rows["is_test"]].nunique() > 2 else "binary"
    with tempfile.TemporaryDirectory() as name:
        rows.to_csv(Path(name, "rows.csv"), index=False)
        script = Path(__file__).with_name("autogluon_script.py")
        command = [os.environ[PYTHON], "-I", script, name, "regression" if is_number else problem]
        subprocess.run(command, check=True, capture_output=True)
        answers = pd.read_csv(Path(name, "answers.csv"))
        facts = json.loads(Path(name, "facts.json").read_text())
    if is_number:
        error = np.mean((answers["label"].to_numpy() - truth) ** 2) ** 0.5
        return [facts | {"score": error / truth.std(ddof=0)}]
    return [facts | {"score": brier(answers.to_numpy(), list(answers), truth) / 2}]


def tables() -> dict[str, pd.DataFrame]:
    if PYTHON not in os.environ:
        raise SystemExit(f"error: set {PYTHON} to a Python that has autogluon.tabular.")
    tasks = used.tasks(used.SEEDS[:1], USED)
    sides = {
        "ours": measured("used", used.ours, tasks),
        "AutoGluon": measured("used autogluon", autogluon, tasks),
        "CatBoost": measured("used catboost", used.catboost, tasks),
    }

    def means(key: str) -> pd.DataFrame:
        return pd.DataFrame(
            {name: one.groupby("family")[key].mean() for name, one in sides.items()}
        )

    return {
        "Brier score, or error in % of the deviation": 100 * means("score"),
        "processor seconds": means("seconds"),
    }
