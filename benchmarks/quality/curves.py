"""Learning curves of every family, beside the plain rivals, with the forecast and false alarms."""

from dataclasses import asdict, fields, replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import transfer_risk as tr
from benchmarks.quality.families import FAMILIES, Task, kind_of, tasks
from benchmarks.quality.records import Record, by_family, measured, with_standard_error
from benchmarks.quality.rivals import Rivals, brier, quick_encoders
from benchmarks.support import DOCS
from transfer_risk.checks.target import diagnose
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.forecast.calibration import TERMS, estimate, fit
from transfer_risk.forecast.evidence import Evidence
from transfer_risk.outcomes.classes import wilson_interval
from transfer_risk.paper.interface import planner_of
from transfer_risk.reporting.style import png, series_styles, styled

SEEDS = range(2)
BUDGETS = (10, 20, 60, 200, 800)
RIVALS = ["script", "pooled linear", "pooled boosting", "linear, alone"]
# The stack's prior was first chosen on these families. Later choices saw other seeds of all.
CHOSEN_ON = ("airlines", "blood cells", "digits", "office", "scenes", "solar cells", "topics")
CHOSEN_ON += ("booking_channel_by_country", "defect_by_project", "job_length_by_protocol")
_TITLES = {"easy": "Clear clusters", "hard": "Overlapping classes", "table": "Tables of classes"}


def all_tasks() -> list[Task]:
    classes = [name for name in FAMILIES if kind_of(name) != "number"]
    common = [
        name for name in classes if name not in ("office", "intents", "blood cells", "solar cells")
    ]
    drawn = [
        t for t in tasks(SEEDS, BUDGETS, ("random",), FAMILIES, 2) if len(t.split()[0]) == t.labels
    ]
    even = (t for t in tasks(SEEDS, (0, 1, 3, 10), ("even", "skewed"), classes, 1))
    single = tasks(range(2, 4), (1,), ("even", "skewed"), classes, 1)
    return [*drawn, *even, *single, *tasks(SEEDS, (40,), ("rare",), common, 2)]


def ours(task: Task, sources: dict) -> Record:
    """This looks inside the engine for the forecast's evidence, which `calibrate` fits."""
    (labelled, pool, test), is_number = task.parts(), kind_of(task.family) == "number"
    settings = {"plan": {"encoders": list(quick_encoders(task.family))}}
    settings["columns"] = {"outcome": "number" if is_number else "classes"}
    planner = planner_of(
        read_task(Workspace(tr.Settings.of(settings)), labelled, sources, pool and pool[0])
    )
    model, fitted = planner.train(planner.best), planner.fit(planner.best)
    found, predicted = tr.evaluate(model, test), tr.predict(model, test[0])
    record = dict(zip(["low", "high"], model.forecast.interval, strict=True))
    record["expected"] = model.forecast.value
    late = {"on latest rows": "later" in str(model.forecast.question)}
    if is_number:
        record = {key: value / found.baseline for key, value in record.items()} | late
        return record | {"ours": found.error / found.baseline, "predictions held": found.coverage}
    diagnosis = diagnose(planner)
    return record | {
        "ours": found.accuracy,
        "Brier of ours": brier(predicted.probabilities, model.classes, test[1]),
        "evidence": asdict(fitted.judgement.evidence),
        **late,
        "warned of wrong labels": float(diagnosis.suspects > 0),
        "warned of unknown classes": float(bool(diagnosis.unfamiliar_share)),
        "all classes named": set(test[1]) <= set(model.classes),
        "mean probability": predicted.probabilities[:, -1].mean(),
        "share": np.mean(np.equal(test[1], model.classes[-1])),
    }


def theirs(task: Task) -> list[Record]:
    rivals, record = Rivals(task, quick_encoders(task.family)), {}
    for name, learn in rivals.learners().items():
        model = learn(rivals.sources, rivals.target)
        if kind_of(task.family) == "number":
            record[name] = (1 - model.score(rivals.test, rivals.truth)) ** 0.5
            continue
        chances = model.predict_proba(rivals.test)
        record[name] = model.score(rivals.test, rivals.truth)
        record[f"Brier of {name}"] = brier(chances, model.classes_, rivals.truth)
    if kind_of(task.family) != "number" and task.draw == "random" and task.seed == 0:  # it is slow
        record |= {name: abs(one - record["script"]) for name, one in rivals.forecasts().items()}
    return [record]


def measure(task: Task) -> list[Record]:
    records = [ours(task, task.sources) | {"sources": True}]
    labelled = task.parts()[0]
    # With one label of each class and no source, the forecast has constants of its own to fit.
    if labelled and len(set(labelled[1])) > 1 and (task.seed == 0 or task.labels == 1):
        records.append(ours(task, {}) | {"sources": False})
    return records


def _as_evidence(values: Record) -> Evidence:
    arrays = [field.name for field in fields(Evidence) if field.type is np.ndarray]
    return replace(Evidence(**values), **{name: np.array(values[name]) for name in arrays})


def all_records() -> pd.DataFrame:
    rows = measured("curves", measure, all_tasks())
    rivals = measured("curves rivals", theirs, all_tasks()).assign(sources=True)
    rows = rows.merge(rivals, "left")
    rows["evidence"] = rows["evidence"].map(_as_evidence, na_action="ignore")
    return rows.assign(kind=rows["family"].map(kind_of))


def calibration(rows: pd.DataFrame) -> dict:
    """Every kind of family has the same weight. Models that lack a class are left out."""
    cases = rows[rows["all classes named"].eq(True)]
    cases = cases.assign(weight=1 / cases.groupby("kind")["kind"].transform("size"))
    situations = cases["evidence"].map(lambda evidence: evidence.situation)
    columns = ["evidence", "ours", "weight"]
    return {one: fit(list(cases[situations == one][columns].itertuples(False))) for one in TERMS}


def with_unseen_forecasts(rows: pd.DataFrame) -> pd.DataFrame:
    """Forecast each family again, with constants that were fitted without it."""
    rows = rows.copy()
    for family, own in rows[rows["evidence"].notna() & ~rows["on latest rows"]].groupby("family"):
        fits = calibration(rows[rows["family"] != family])
        found = [estimate(evidence, fits) for evidence in own["evidence"]]
        rows.loc[own.index, ["expected", "low", "high"]] = [[one, *ends] for one, ends in found]
    binomial = [
        np.nan if kind == "number" else np.ptp(wilson_interval(p, max(n, 1)))
        for p, n, kind in rows[["ours", "labels", "kind"]].itertuples(False)
    ]
    return rows.assign(
        bias=rows["expected"] - rows["ours"],
        error=(rows["expected"] - rows["ours"]).abs(),
        holds=rows["ours"].between(rows["low"] - 1e-9, rows["high"] + 1e-9).astype(float),
        width=rows["high"] - rows["low"],
        binomial=binomial,
    )


def _with_lead(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Set ours beside the rival that is best on average in each group, whichever that is."""
    parts = []
    for _, own in rows.groupby(keys):
        sign = -1 if own["kind"].iloc[0] == "number" else 1
        best = (sign * own.groupby("family")[RIVALS].mean().mean()).idxmax()
        parts.append(own.assign(lead=sign * (own["ours"] - own[best])))
    return pd.concat(parts)


@styled
def _figure(rows: pd.DataFrame) -> Figure:
    figure, styles = Figure((11, 7)), series_styles([" ours", *RIVALS])
    for panel, kind in enumerate([*_TITLES, "number"], 1):
        axes, own = figure.add_subplot(2, 2, panel), rows[rows["kind"] == kind]
        # Only large domains reach the last budgets, so each family's own level is taken out.
        levels = own[own["labels"] == BUDGETS[0]].groupby("family")["ours"].mean()
        names, offsets = ["ours", *RIVALS[:3]], own["family"].map(levels - levels.mean())
        own = own.assign(**own[names].sub(offsets, axis=0))
        means = 100 * by_family(own, ["labels"], names).dropna(axis=1)
        for name in means:
            style = styles[" ours" if name == "ours" else name] | {
                "linewidth": 1 + 2 * (name == "ours")
            }
            axes.semilogx(means.index, means[name], label=name, **style)
        axes.set_xticks(means.index, map(str, means.index))
        axes.set_xticks([], minor=True)
        measure = "Error, in % of the deviation" if kind == "number" else "Accuracy (%)"
        axes.set(
            title=_TITLES.get(kind, "Tables of numbers"), xlabel="Random labels", ylabel=measure
        )
        axes.grid(alpha=0.25)
        axes.legend()
    return figure


def tables() -> dict[str, pd.DataFrame]:
    everything = with_unseen_forecasts(all_records())
    rows, keys = everything[everything["sources"]], ["kind", "labels"]
    drawn, even = rows[rows["draw"] == "random"], rows[rows["draw"].isin(["even", "skewed"])]
    (DOCS / "curves.png").write_bytes(png(_figure(drawn)))
    unseen, briers = drawn[~drawn["family"].isin(CHOSEN_ON)], list(rows.filter(like="Brier"))
    # Where later rows were forecast, a random test set cannot judge that.
    timeless = drawn[~drawn["on latest rows"]]
    forecast, named = ["error", "bias", "holds", "width"], everything["all classes named"].ne(False)
    alone = everything[
        ~everything["sources"]
        & named
        & (everything["draw"].eq("random") | everything["labels"].eq(1))
    ]
    alone = alone[~alone["on latest rows"]]
    warned = everything[everything["all classes named"].eq(True)]
    found = {
        "random labels": with_standard_error(
            _with_lead(drawn, keys), keys, "lead", ["ours", *RIVALS]
        ),
        "families that the prior was not chosen on": with_standard_error(
            _with_lead(unseen, keys), keys, "lead", ["ours", *RIVALS]
        ),
        "each family over its budgets": _with_lead(drawn, ["family"])
        .groupby("family")[["ours", *RIVALS, "lead"]]
        .mean(),
        "Brier scores": by_family(drawn[drawn["kind"] != "number"], keys, briers),
        "labels of each class": with_standard_error(
            _with_lead(even, keys), keys, "lead", ["ours", *RIVALS]
        ),
        "the forecast": by_family(
            timeless, keys, [*forecast, "binomial", "cross-validation", "ATC", "predictions held"]
        ),
        "the forecast from labels of each class": by_family(even, keys, forecast),
        "the forecast with no source": by_family(alone, keys, forecast),
        "a rare class": by_family(
            rows[rows["draw"] == "rare"], ["kind"], ["mean probability", "share", "error"]
        ),
        "false alarms": by_family(warned, ["kind"], list(rows.filter(like="warned"))),
    }
    return {title: 100 * table for title, table in found.items()}
