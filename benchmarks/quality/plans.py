"""The default plan on real families: its accuracy, forecast, verdict and ranking of sources."""

import numpy as np
import pandas as pd

import transfer_risk as tr
from benchmarks.quality.families import QUICK, Task, tasks
from benchmarks.quality.records import Record, by_family, measured, with_standard_error
from benchmarks.quality.rivals import Rivals, quick_encoders

SEEDS = range(5)
CLEAR_GAIN = 0.02


def fit_and_test(
    task: Task, sources: dict, labelled_and_pool: tuple | None = None, **options
) -> Record:
    """Train on the task's labels and pool, or on those given, and measure on its test set."""
    labelled, pool, test = task.parts()
    labelled, pool = labelled_and_pool or (labelled, pool)
    options = {"effort": "quick"} | options
    model = tr.train(labelled, sources=sources, unlabelled=pool and pool[0], **options)
    found, facts = tr.evaluate(model, test), model.provenance
    return {
        "accuracy": found.accuracy,
        "calibration error": found.calibration_error,
        "test size": found.examples,
        "expected": facts["expected_accuracy"],
        "low": facts["interval"][0],
        "high": facts["interval"][1],
        "encoders": list(facts["encoders"]),
    }


def measure(task: Task) -> list[Record]:
    """The verdicts take several more fits, so they use the first seed alone."""
    labelled, pool, _ = task.parts()
    records = [fit_and_test(task, task.sources) | {"plan": "all sources"}]
    if labelled:
        records.append(fit_and_test(task, {}) | {"plan": "target alone"})
        records[0]["alone"] = records[1]["accuracy"]
    if labelled and task.seed == 0:
        options = {"unlabelled": pool and pool[0], "risks": False, "settings": QUICK}
        ranking = tr.rank(labelled, task.sources, **options)
        low, high = ranking.plan.gain_interval or (None, None)
        records[0] |= {"verdict": ranking.plan.verdict, "gain low": low, "gain high": high}
        for row in ranking.sources:
            one = fit_and_test(task, {row.name: task.sources[row.name]})
            alone = {"verdict": row.verdict, "alone": records[1]["accuracy"]}
            records.append(one | alone | {"plan": "one source", "source": row.name})
    return records


def measure_rivals(task: Task) -> list[Record]:
    rivals = Rivals(task, quick_encoders(task.family))
    found = {"script": rivals.model.score(rivals.test, rivals.truth)}
    if task.seed == 0 and not task.skewed:  # the others are slow, and well behind
        found |= rivals.accuracies()
        found |= {f"error of {k}": abs(v - found["script"]) for k, v in rivals.forecasts().items()}
    model = rivals.model
    sure, right = (
        model.predict_proba(rivals.test).max(1),
        model.predict(rivals.test) == rivals.truth,
    )
    error = np.abs(np.histogram(sure, 10, (0, 1), weights=sure - right)[0]).sum() / len(sure)
    return [found | {"script's calibration error": error}]


def with_errors(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the forecast's error, and whether its interval holds the measured accuracy."""
    accuracy = rows["accuracy"]
    return rows.assign(
        error=(rows["expected"] - accuracy).abs(),
        width=rows["high"] - rows["low"],
        coverage=accuracy.between(rows["low"] - 1e-9, rows["high"] + 1e-9),
        noise=np.sqrt(2 / np.pi * accuracy * (1 - accuracy) / rows["test size"]),
    )


def tables() -> dict[str, pd.DataFrame]:
    rows = with_errors(measured("plans", measure, tasks(SEEDS)))
    rivals = measured("rivals", measure_rivals, tasks(SEEDS))
    whole = rows[rows["plan"] == "all sources"]
    plans = whole.merge(rivals).rename(columns={"accuracy": "ours"})
    first = plans[(plans["seed"] == 0) & ~plans["skewed"]].copy()
    skada = first.filter(like="skada").groupby(first["family"]).mean().idxmax(axis=1)
    first["skada"] = [row[skada[row["family"]]] for _, row in first.iterrows()]
    names = ["ours", "script", "alone", "script, target alone", "nearest class mean"]
    names += ["label spreading", "skada", "TIM"]
    plans["lead"] = plans["ours"] - plans["script"]
    quality, errors = ["error", "width", "coverage"], list(plans.filter(like="error of"))
    judged = rows.dropna(subset="verdict").assign(transfer=lambda r: r["verdict"] == "transfer")
    gain = judged["accuracy"] - judged["alone"]
    judged["truth"] = np.select([gain >= CLEAR_GAIN, gain <= -CLEAR_GAIN], ["gain", "loss"], "tie")
    verdicts = judged.groupby("truth")["transfer"].agg(["mean", "size"])
    gains = whole.dropna(subset="gain low").copy()
    measured_gain = gains["accuracy"] - gains["alone"]
    gains["holds the measured gain"] = measured_gain.between(gains["gain low"], gains["gain high"])
    some, three = whole[whole["labels"] > 0], plans[(plans["labels"] == 3) & ~plans["skewed"]]
    return {
        "accuracy": 100 * with_standard_error(plans, ["skewed", "labels"], "lead", names[:3]),
        "other rivals": 100 * by_family(first, ["labels"], names),
        "accuracy with three labels": 100 * three.groupby("family")[["ours", "script"]].mean(),
        "lead over the script": 100 * plans.pivot_table("lead", "family", "labels"),
        "forecast": 100 * by_family(rows, ["plan", "labels"], [*quality, "noise"]),
        "forecast by family": 100 * some.groupby("family")[quality].mean(),
        "forecast rivals": 100 * by_family(first, ["labels"], ["error", *errors]),
        "verdicts": verdicts.set_axis(["said transfer", "cases"], axis=1) * [100, 1],
        "the gain's interval": 100 * by_family(gains, ["labels"], ["holds the measured gain"]),
        "calibration error": 100
        * by_family(plans, ["labels"], ["calibration error", "script's calibration error"]),
    }
