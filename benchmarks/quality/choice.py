"""Does a score tell which source to use? Every family with several sources puts that to a test."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import transfer_risk as tr
from benchmarks.quality.families import FAMILIES, USED, Task, domains, kind_of, tasks
from benchmarks.quality.records import Record, measured
from benchmarks.quality.rivals import quick_encoders
from benchmarks.support import DOCS
from transfer_risk.engine.heads import source_head
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.training import tuned_head
from transfer_risk.outcomes.classes import softmax
from transfer_risk.paper.choice import fixed_order, judge_choice
from transfer_risk.paper.sources.risks import SourceRisks
from transfer_risk.paper.sources.scorers import SCORERS
from transfer_risk.reporting.style import COLOURS, png, styled

SEEDS = range(3)
LABELS = 5
LEARNERS = {"head": "The paper's head", "plan": "The default plan"}
_DIFFER = 0.05  # between a target's best and worst source
_OWN = ["the transfer risk", "output risk", "output risk before the descent", "input risk"]
_OWN += ["the forecast", "held-out Brier score"]
_PUBLISHED = [name for name in SCORERS if name != "random"]


def measure(task: Task) -> list[Record]:
    """Each accuracy is taken on two halves of the test set, so one can choose for the other."""
    labelled, pool, test = task.parts()
    settings = {
        "plan": {"encoders": list(quick_encoders(task.family))},
        "columns": {"outcome": "classes"},
    }
    risks = SourceRisks(
        read_task(Workspace(tr.Settings.of(settings)), labelled, task.sources, pool[0])
    )
    inner, planner, records = risks.task, risks.planner, []
    held = inner.workspace.read("test", test).decoded(inner.target.decoding)
    for source in inner.sources:
        plan, encoders, risk = planner.frozen([source]), risks.encoders(source), risks.of(source)
        stack, fit = planner.train(plan), planner.fit(plan)
        known = inner.examples(encoders, plan.transport).labelled()
        head = tuned_head(source_head(planner.materials, source, encoders), known, inner.settings)
        chances = softmax(fit.judgement.trial.held_out)
        chances[np.arange(len(chances)), fit.judgement.trial.truths] -= 1
        own = [risk.output.value + 0.1 * risk.input.value, risk.output.value, risk.output.before]
        own += [risk.input.value, fit.forecast.loss, np.mean(chances**2)]
        record = {"source": source.name} | dict(zip(_OWN, np.negative(own), strict=True))
        for name, model, seen in (("head", head, encoders), ("plan", stack.head, stack.encoders)):
            right = np.array(model.classes)[model.logits(held.joined(seen)).argmax(1)] == test[1]
            record |= {f"{name} {half}": right[half::2].mean() for half in (0, 1)}
        records.append(record | risks.scores(source, SCORERS).scores)
    return records


def all_records() -> pd.DataFrame:
    of_classes = [name for name in FAMILIES | USED if kind_of(name) != "number"]
    several = [name for name in of_classes if len(domains(name)) > 2]
    return measured("choice", measure, tasks(SEEDS, (LABELS,), families=several))


def _arrays(rows: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    return [
        own.pivot(index="seed", columns="source", values=column)
        for _, own in rows.groupby(["family", "target"])
    ]


def _values(rows: pd.DataFrame, column: str) -> list[np.ndarray]:
    return [np.nan_to_num(one.to_numpy(float)) for one in _arrays(rows, column)]


def standardised(scores: np.ndarray) -> np.ndarray:
    """Give one target's scores, along the last axis, a mean of 0 and a deviation of 1."""
    centred = scores - scores.mean(-1, keepdims=True)
    return np.round(centred / np.maximum(centred.std(-1, keepdims=True), 1e-9), 6)


def judged(rows: pd.DataFrame, whole: pd.DataFrame, learner: str) -> pd.DataFrame:
    """Judge every score on `rows`. The fixed order is learnt from the other targets of `whole`."""
    halves = [_values(rows, f"{learner} {half}") for half in (0, 1)]
    accuracies = [(first + second) / 2 for first, second in zip(*halves, strict=True)]
    scores = {name: _values(rows, name) for name in [*_OWN, *_PUBLISHED]}
    both = zip(scores["the transfer risk"], scores["the forecast"], strict=True)
    scores["the risk and the forecast"] = [standardised(a) + standardised(b) for a, b in both]
    scores["chance"] = [0 * one for one in accuracies]
    whole = whole.assign(mean=(whole[f"{learner} 0"] + whole[f"{learner} 1"]) / 2)
    orders = {}
    for family, own in whole.groupby("family"):
        fixed = fixed_order(_values(own, "mean"), [list(one) for one in _arrays(own, "mean")])
        orders |= {
            (family, name): one for name, one in zip(sorted(set(own["target"])), fixed, strict=True)
        }
    scores["one fixed order"] = [orders[key] for key, _ in rows.groupby(["family", "target"])]
    found = {name: asdict(judge_choice(one, accuracies)) for name, one in scores.items()}
    crossed = [
        [np.r_[a, b] for a, b in zip(*sides, strict=True)] for sides in (halves, halves[::-1])
    ]
    found["half of the test labels"] = asdict(judge_choice(*crossed)) | dict.fromkeys(
        ["lost", "lost_low", "lost_high"]
    )
    table = pd.DataFrame(found, dtype=float).T.rename(
        index=lambda name: SCORERS[name].title if name in SCORERS else name[0].upper() + name[1:]
    )
    return 100 * table.sort_values("gain", ascending=False).rename_axis("choose by")


def that_differ(rows: pd.DataFrame, learner: str) -> pd.DataFrame:
    """Keep the targets whose sources lie apart on average."""
    means = rows.groupby(["family", "target", "source"])[[f"{learner} 0", f"{learner} 1"]].mean()
    spans = means.mean(axis=1).groupby(["family", "target"]).agg(np.ptp)
    return rows[rows.set_index(["family", "target"]).index.isin(spans.index[spans >= _DIFFER])]


@styled
def _figure(found: dict[str, pd.DataFrame]) -> Figure:
    figure = Figure((11, 6))
    for panel, (title, table) in enumerate(found.items(), 1):
        axes, table = figure.add_subplot(1, 2, panel), table[::-1]
        colours = [COLOURS[name == "The transfer risk"] for name in table.index]
        axes.hlines(table.index, table["gain_low"], table["gain_high"], colours)
        axes.scatter(table["gain"], table.index, c=colours)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set(title=title, xlabel="Points gained over a random source")
    return figure


def tables() -> dict[str, pd.DataFrame]:
    rows, found, drawn = all_records(), {}, {}
    for learner, title in LEARNERS.items():
        parts = {"all": rows, "sources five points apart": that_differ(rows, learner)}
        parts |= dict(list(rows.groupby(rows["family"].map(kind_of))))
        for name, own in parts.items():
            targets, pairs = (
                own.groupby(["family", "target", *more]).ngroups for more in ([], ["source"])
            )
            found[f"{title}, {name}: {targets} targets, {pairs} pairs"] = table = judged(
                own, rows, learner
            )
            drawn.setdefault(title, table)
    (DOCS / "choice.png").write_bytes(png(_figure(drawn)))
    return found
