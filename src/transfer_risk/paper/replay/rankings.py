"""A study's scores and estimates, set beside what the transfers achieved."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from operator import itemgetter
from statistics import fmean

import numpy as np

from transfer_risk.paper.choice import each_seed, fixed_order, judge_choice, lead_over, noise_floor
from transfer_risk.paper.replay.summary import RIVALS, Row, correlations, group, mean_of, pair_rows
from transfer_risk.paper.replay.tables import risk_cells
from transfer_risk.reporting.answers import RankedSource, Ranking
from transfer_risk.reporting.text import number, percent

_NOTES = [
    "The risks are the paper's, with the pool's true class shares, averaged over seeds.",
    "The expected accuracy and the details use the first seed alone.",
]


def add_estimates(summary: Row, estimates: list[Row]) -> None:
    for row in estimates:
        summary["pairs"][row["source"]][row["target"]] |= {
            "expected_accuracy": round(row["expected_accuracy"], 4),
            "interval_low": round(row["interval"][0], 4),
            "interval_high": round(row["interval"][1], 4),
            "verdict": row["verdict"],
        }


def compare_scores(summary: Row, runs: list[Row]) -> Row:
    """Return each score's values, correlation with accuracy and regret. Higher is better."""
    pairs, seeds = pair_rows(summary), group(runs, "source", "target")
    values = {
        "negative_transfer_risk": [-pair["transfer_risk"] for pair in pairs],
        "expected_accuracy": [pair["expected_accuracy"] for pair in pairs],
    }
    for name in runs[0]["scores"]:
        by_pair = ([run["scores"] for run in seeds[p["source"], p["target"]]] for p in pairs)
        values[name] = [mean_of(scores, name) for scores in by_pair]
    result: Row = {}
    for name, scores in values.items():
        rows = [pair | {"score": score} for pair, score in zip(pairs, scores, strict=True)]
        result[name] = {"pearson": None, "regret": None, "pairs": {}}
        for row in rows:
            result[name]["pairs"].setdefault(row["source"], {})[row["target"]] = row["score"]
        if None not in scores:
            regrets = [
                max(row["accuracy"] for row in own) - max(own, key=lambda r: r["score"])["accuracy"]
                for own in group(rows, "target").values()
            ]
            result[name]["regret"] = round(fmean(regrets), 6)
            accuracies = [pair["accuracy"] for pair in pairs]
            result[name]["pearson"] = correlations(scores, accuracies)["pearson"]
    return result


def within_targets(summary: Row, runs: list[Row]) -> Row:
    """Return how well each score chooses, over the targets that have several sources."""
    tables = [
        [list(sources) for sources in zip(*group(own, "source").values(), strict=True)]
        for own in group(runs, "target").values()
    ]
    tables = [table for table in tables if len(table[0]) > 1]
    if not tables:
        return {}

    def values(read: Callable[[Row], float | None]) -> list[np.ndarray]:
        return [np.array([list(map(read, seed)) for seed in table], float) for table in tables]

    accuracies = values(itemgetter("accuracy"))
    scores = {
        "transfer_risk": values(lambda run: -run["transfer_risk"]),
        "chance": values(lambda _: 0),
        "fixed_order": fixed_order(accuracies, [[run["source"] for run in t[0]] for t in tables]),
        "expected_accuracy": values(
            lambda run: summary["pairs"][run["source"]][run["target"]]["expected_accuracy"]
        ),
    }
    for name in sorted(runs[0]["scores"].keys() - {"random"}):
        scores[name] = values(lambda run, name=name: run["scores"][name])  # type: ignore[misc]
    defined = {name: one for name, one in scores.items() if all(np.isfinite(x).all() for x in one)}
    draws: Row = {}
    for table, risks, measured in zip(tables, scores["transfer_risk"], accuracies, strict=True):
        figures = each_seed(risks, measured).round(6).tolist()
        draws[table[0][0]["target"]] = {
            str(seed[0]["seed"]): {"lost": lost, "tau": tau}
            for seed, (lost, _, tau) in zip(table, figures, strict=True)
        }
    return {
        "targets": len(tables),
        "noise_floor": round(noise_floor(accuracies, [t[0][0]["test"] for t in tables]), 6),
        "scores": {name: asdict(judge_choice(one, accuracies)) for name, one in defined.items()},
        "leads": {
            name: {rival: lead_over(defined[rival], one, accuracies) for rival in RIVALS}
            for name, one in defined.items()
        },
        "draws": draws,
    }


def measured_advice(best: str, accuracy: float, alone: float | None) -> str:
    """A study has measured what `rank` can only forecast, so its advice follows the measurement."""
    if alone is None:
        return f"The paper's head reached {accuracy:.1%} from {best}, the best single source."
    if accuracy <= alone:
        return (
            f"With the paper's head, no source beat the target alone, at {alone:.1%}. The best, "
            f"{best}, reached {accuracy:.1%}."
        )
    return f"The paper's head reached {accuracy:.1%} from {best}, and {alone:.1%} with no source."


def _row(pair: Row, runs: list[Row], own_scores: Iterable[str]) -> dict[str, str]:
    scores = [run["scores"] for run in runs]
    return {"Source": pair["source"], "Transport": pair["input_transport"], **risk_cells(pair)} | {
        **{f"Score {name}": number(mean_of(scores, name)) for name in own_scores},
        "Expected": percent(pair["expected_accuracy"]),
        "Measured": percent(pair["accuracy"]),
        "Target alone": percent(pair["target_only_accuracy"]),
    }


def rankings(summary: Row, runs: list[Row]) -> list[tuple[Ranking, list[dict[str, str]]]]:
    """Return each target's sources by the paper's risk, and the table of what they achieved."""
    found, seeds = [], group(runs, "source", "target")
    plain = ("input_risk", "output_risk", "transfer_risk", "expected_accuracy", "verdict")
    for (target,), pairs in group(pair_rows(summary), "target").items():
        sources, pairs = [], sorted(pairs, key=lambda pair: pair["transfer_risk"])
        for pair in pairs:
            why = seeds[pair["source"], target][0]["explanation"]
            sources.append(
                RankedSource(
                    name=pair["source"],
                    interval=(pair["interval_low"], pair["interval_high"]),
                    risk_by_class=why["by_class"],
                    confusions=why["confusions"],
                    **{key: pair[key] for key in plain},
                )
            )
        best = max(pairs, key=lambda pair: pair["accuracy"])
        advice = measured_advice(best["source"], best["accuracy"], best["target_only_accuracy"])
        ranking = Ranking(target, sources, advice, "paper", notes=[advice, *_NOTES])
        rows = [_row(pair, seeds[pair["source"], target], summary["own_scores"]) for pair in pairs]
        found.append((ranking, rows))
    return found
