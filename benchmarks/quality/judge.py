"""Turn the records into the benchmark's figures. Whatever is fitted never sees its own family."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import kendalltau
from scipy.stats import t as student

from transfer_risk.forecast.calibration import COVERAGE, Evidence, Fit, estimate, fit
from transfer_risk.reporting.summary import group

Record = dict[str, Any]
MATERIAL = 0.02


def truth(record: Record) -> np.ndarray:
    return np.mean(record["accuracies"], 1)


def fit_all(records: list[Record]) -> dict[str, Fit]:
    tasks: dict[str, list[Any]] = {}
    for record in records:
        evidence = Evidence(**record["evidence"])
        alone = [np.mean(record["alone"])] if evidence.with_alone else []
        tasks.setdefault(evidence.situation, []).append((evidence, [*truth(record), *alone]))
    return {situation: fit(members) for situation, members in sorted(tasks.items())}


def add_held_out_estimates(records: list[Record]) -> None:
    for (family,), members in group(records, "family").items():
        others = [record for record in records if record["family"] != family]
        fits = fit_all(others)
        for record in members:
            estimates = estimate(Evidence(**record["evidence"]), fits)[: len(record["scores"])]
            record["estimates"] = estimates
            for scores, one in zip(record["scores"], estimates, strict=True):
                scores["calibrated"] = -one.risk
            peers = np.concatenate([truth(r) for r in others if r["budget"] == record["budget"]])
            record["blind"] = np.quantile(peers, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])


def values(record: Record, name: str) -> np.ndarray | None:
    found = [scores.get(name) for scores in record["scores"]]
    return None if None in found else np.array(found)


def regret_of(scores: np.ndarray, accuracies: np.ndarray) -> float:
    """Ties cost the mean of the tied candidates."""
    return 100 * float(accuracies.max() - accuracies[scores == scores.max()].mean())


def regret(record: Record, name: str) -> float:
    accuracies = truth(record)
    scores = np.zeros(len(accuracies)) if name == "random" else values(record, name)
    return regret_of(scores, accuracies)


def with_interval(statistic: Callable[[list[Record]], float], records: list[Record]) -> list[float]:
    """Return a statistic and the half-width of its 95% interval.

    Tasks with one target domain are not independent, so the jackknife leaves out whole domains.
    """
    domains = sorted({record["domain"] for record in records})
    partial = np.array([statistic([r for r in records if r["domain"] != d]) for d in domains])
    error = np.sqrt((len(domains) - 1) * partial.var())
    return [
        round(float(x), 3)
        for x in (statistic(records), student.ppf(0.975, len(domains) - 1) * error)
    ]


def mean_of(measure: Callable[[Record], Any], records: list[Record]) -> list[float]:
    measured = [{"domain": r["domain"], "values": np.atleast_1d(measure(r))} for r in records]
    return with_interval(lambda rows: np.concatenate([r["values"] for r in rows]).mean(), measured)


def judge_score(name: str, everything: list[Record]) -> Record:
    records = [record for record in everything if values(record, name) is not None]

    def pearson(rows: list[Record]) -> float:
        risks = np.concatenate([-values(row, name) for row in rows])
        return np.corrcoef(risks, np.concatenate([truth(row) for row in rows]))[0, 1]

    def tau(row: Record) -> float:
        return np.nan_to_num(kendalltau(values(row, name), truth(row)).statistic)

    seconds = [record["seconds"][name] for record in records if name in record["seconds"]]
    return {
        "tasks": len(records),
        "regret": mean_of(lambda row: regret(row, name), records),
        "regret_by_budget": {
            budget: mean_of(lambda row: regret(row, name), rows)
            for (budget,), rows in group(records, "budget").items()
        },
        "kendall": mean_of(tau, records),
        "pearson": with_interval(pearson, records),
        "seconds": round(float(np.mean(seconds)), 3) if seconds else None,
    }


def against_best_rival(records: list[Record], rivals: list[str]) -> Record:
    """Return our regret minus that of the rival with the least, on one budget's tasks."""
    usable = [name for name in rivals if all(values(r, name) is not None for r in records)]
    best = min(usable, key=lambda name: np.mean([regret(record, name) for record in records]))
    gap = mean_of(lambda record: regret(record, "calibrated") - regret(record, best), records)
    return {"rival": best, "difference": gap}


def judge_answers(records: list[Record]) -> Record:
    def field(record: Record, name: str) -> np.ndarray:
        return np.array([getattr(one, name) for one in record["estimates"]])

    def covered(record: Record, bounds: np.ndarray) -> np.ndarray:
        return 100.0 * ((bounds[..., 0] <= truth(record)) & (truth(record) <= bounds[..., 1]))

    def called(record: Record, sign: int) -> np.ndarray:
        material = sign * (truth(record) - np.mean(record["alone"])) > MATERIAL
        return 100.0 * ((field(record, "verdict") == "transfer") == (sign > 0))[material]

    measures = {
        "regret": lambda r: regret(r, "calibrated"),
        "error": lambda r: 100 * np.abs(field(r, "expected_accuracy") - truth(r)),
        "coverage": lambda r: covered(r, field(r, "interval")),
        "width": lambda r: 100 * np.diff(field(r, "interval")).ravel(),
        "blind_coverage": lambda r: covered(r, r["blind"]),
        "blind_width": lambda r: 100 * np.diff(r["blind"]).repeat(len(truth(r))),
    }
    result = {"tasks": len(records)} | {k: mean_of(f, records) for k, f in measures.items()}
    if labelled := [record for record in records if record["budget"]]:
        result["losses_not_called"] = mean_of(lambda r: called(r, -1), labelled)
        result["gains_called"] = mean_of(lambda r: called(r, 1), labelled)
    return result


def noise_floor(records: list[Record]) -> Record:
    """How uncertain the truth itself is, and what choosing by measured accuracy would lose."""

    def chosen_by(record: Record, count: int) -> float:
        runs = np.array(record["accuracies"])
        splits = map(list, combinations(range(runs.shape[1]), count))
        return np.mean(
            [regret_of(runs[:, s].mean(1), np.delete(runs, s, 1).mean(1)) for s in splits]
        )

    def standard_error(record: Record) -> np.ndarray:
        runs = np.array(record["accuracies"])
        return 100 * runs.std(1, ddof=1) / np.sqrt(runs.shape[1])

    return {
        "standard_error": mean_of(standard_error, records),
        "regret_of_one_real_run": mean_of(lambda record: chosen_by(record, 1), records),
    }


def judge(records: list[Record], rivals: list[str]) -> Record:
    add_held_out_estimates(records)
    names = dict.fromkeys(name for record in records for name in record["scores"][0])
    ours = sorted(name for name in names if name not in rivals)
    budgets = {budget: rows for (budget,), rows in group(records, "budget").items()}
    subsets = {"all": records} | {f"{k} per class": rows for k, rows in budgets.items()}
    subsets |= {family: rows for (family,), rows in group(records, "family").items()}
    return {
        "scores": {name: judge_score(name, records) for name in [*ours, *rivals]},
        "best_rival": {k: against_best_rival(rows, rivals) for k, rows in budgets.items()},
        "answers": {name: judge_answers(rows) for name, rows in subsets.items()},
        "noise_floor": noise_floor(records),
    }
