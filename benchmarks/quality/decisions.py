"""Costs, short lists, reasons and the monitor, on tables as they are used."""

import time

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import transfer_risk as tr
from benchmarks.quality import used
from benchmarks.quality.families import USED, Task, kind_of
from benchmarks.quality.records import Record, by_family, measured
from benchmarks.quality.rivals import date_title, with_date_parts

TWO_CLASSES = ("deposit_by_period", "readmission_by_admission", "rain_by_city")
_MISS = 8
_BATCH = 200
_BATCHES = 5


def _pooled_linear(case: used.Case, name: str) -> np.ndarray:
    """Return the class's probability from a logistic regression on every labelled row."""
    frames = [frame.assign(ours=0) for frame in case.sources.values()]
    frames += [frame.assign(ours=1) for frame in (case.target, case.test)]
    whole = with_date_parts(pd.concat(frames)).drop(columns=used.GROUP, errors="ignore")
    is_it, known = whole.pop("label") == name, len(whole) - len(case.test)
    words = list(whole.select_dtypes(exclude="number"))
    whole[words] = whole[words].astype(str)
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", max_categories=40),
    )
    model = make_pipeline(encoder, LogisticRegression(max_iter=1000))
    return model.fit(whole[:known], is_it[:known]).predict_proba(whole[known:])[:, 1]


def _holds(expected: tr.Estimate | None, found: float | None) -> float:
    if expected is None or found is None:
        return np.nan
    return float(expected.interval[0] <= found <= expected.interval[1])


def measure_costs(task: Task) -> list[Record]:
    """The rarer class of the family costs eight times as much to miss."""
    case, every = used.case_of(task), pd.concat(used.frames_of(task.family).values())
    name = every["label"].value_counts().index[-1]
    is_it = (case.test["label"] == name).to_numpy()
    model = tr.train(case.target, case.sources, costs={name: _MISS})
    expected, found = model.forecast.decision, tr.evaluate(model, case.test).decision
    taken = _pooled_linear(case, name) >= 1 / (1 + _MISS)
    listed = tr.predict(model, case.test, top="10%")
    caught, catches = is_it[list(map(int, listed.paths))].sum(), listed.short_list.catches
    record = {
        "ours": found.cost.value,
        "pooled linear": np.mean(np.where(is_it, _MISS * ~taken, taken)),
        "catches": _holds(catches, caught),
        "their width": np.ptp(catches.interval) / listed.short_list.count,
        "their bias": (catches.value - caught) / listed.short_list.count,
    }
    for key in ("cost", "recall", "precision"):
        truth = getattr(found, key)
        record[key] = _holds(getattr(expected, key), truth and truth.value)
    return [record]


def _halves(task: Task) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return rows to learn from, and others of the same law: of new groups, and on later dates."""
    frame, rng = used.frames_of(task.family)[task.target], np.random.default_rng(task.seed)
    names = frame[used.GROUP] if used.GROUP in frame else frame.index.to_series()
    is_new = names.isin(rng.permutation(names.unique())[: names.nunique() // 2])
    old, new = frame[~is_new], frame[is_new]
    if title := date_title(frame):
        days = pd.to_datetime(frame[title])
        new = new.assign(**{title: (days[is_new] + (days.max() - days.min())).astype(str)})
    return old.sample(min(task.labels, len(old)), random_state=rng).sort_index(), new


def _amounts(frame: pd.DataFrame) -> list[str]:
    numbers = frame.drop(columns=["label", used.GROUP], errors="ignore").select_dtypes("number")
    return [title for title in numbers if numbers[title].nunique() > 10]


def measure_monitor(task: Task) -> list[Record]:
    """The column that is damaged is the amount that matters most to the model."""
    old, new = _halves(task)
    outcome = "number" if kind_of(task.family) == "number" else "classes"
    model = tr.train(old, outcome=outcome, group_column=used.GROUP if used.GROUP in old else None)
    title = next(one for one in model.provenance["columns"] if one in _amounts(old))
    records = []
    for seed in range(_BATCHES):
        batch = new.sample(min(_BATCH, len(new)), random_state=seed).drop(columns="label")
        damaged = {
            "blanked": batch.assign(**{title: np.nan}),
            "rescaled": batch.assign(**{title: 10 * batch[title]}),
            "renamed": batch.rename(columns={title: "another name"}),
        }
        firsts = {key: tr.monitor(model, one).columns[:1] for key, one in damaged.items()}
        named = {
            key: float([one.column for one in first] == [title]) for key, first in firsts.items()
        }
        records.append(named | {"false alarms": float(tr.monitor(model, batch).drifted)})
    return records


def measure_reasons(task: Task) -> list[Record]:
    """The label says whether one of the table's own amounts is above its median."""
    old, new = _halves(task)
    title = np.random.default_rng(task.seed).choice(_amounts(old))
    old, new = old.dropna(subset=title), new.dropna(subset=title)[:1000]
    model = tr.train(old.assign(label=np.where(old[title] > old[title].median(), "high", "low")))
    seconds = []
    for explain in (False, False, True):
        start = time.process_time()
        found = tr.predict(model, new, explain=explain)
        seconds.append(time.process_time() - start)
    right = np.mean([bool(reasons) and reasons[0][0] == title for reasons in found.reasons])
    return [{"first reason right": right, "time, in % of predict's": seconds[2] / seconds[1]}]


def tables(seeds: range = used.SEEDS) -> dict[str, pd.DataFrame]:
    costs = measured("costs", measure_costs, used.tasks(seeds, TWO_CLASSES))
    some = [task for task in used.tasks(seeds, USED) if task.labels == _BATCH]
    watched, reasons = (
        measured("monitor", measure_monitor, some),
        measured("reasons", measure_reasons, some),
    )
    paid = costs.groupby(["family", "labels"])[["ours", "pooled linear"]].mean()
    held = ["catches", "their width", "their bias", "cost", "recall", "precision"]
    alarms = ["false alarms", "blanked", "rescaled", "renamed"]
    found = {
        "the cost of 100 examples": paid.assign(above=paid["ours"] / paid["pooled linear"] - 1),
        "intervals that hold": by_family(costs, ["labels"], held),
        "the same, by family": costs.groupby("family")[held].mean(),
        "the monitor": watched.groupby("family")[alarms].mean(),
        "reasons": reasons.groupby("family")[
            ["first reason right", "time, in % of predict's"]
        ].mean(),
    }
    return {title: 100 * table for title, table in found.items()}
