"""From one row per pair and seed to the study's metrics."""

from collections.abc import Sequence
from statistics import fmean, mode, stdev
from typing import Any

Row = dict[str, Any]

LEAST_CORRELATED = 5  # points, for a correlation to be shown
RIVALS = {"transfer_risk": "the risk", "chance": "chance", "fixed_order": "the fixed order"}
MEASURES = (
    "output_risk",
    "transfer_risk",
    "accuracy",
    "source_only_accuracy",
    "target_only_accuracy",
)


def correlations(x: Sequence[float], y: Sequence[float]) -> dict[str, float | None]:
    """Return Pearson's r, Spearman's ρ and Kendall's τ, or None where a side is constant."""
    from scipy import stats  # takes a second to load

    methods = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}
    defined = len(set(x)) > 1 and len(set(y)) > 1
    return {
        name: round(float(method(x, y).statistic), 6) if defined else None
        for name, method in methods.items()
    }


def group(rows: list[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return dict(sorted(groups.items()))


def mean_of(rows: list[Row], key: str) -> float | None:
    values = [row[key] for row in rows]
    return None if None in values else round(fmean(values), 6)


def _spread_of(rows: list[Row], key: str) -> float | None:
    values = [row[key] for row in rows]
    return None if None in values or len(values) < 2 else round(stdev(values), 6)


def pair_rows(summary: Row) -> list[Row]:
    return [
        {"pair": f"{source}→{target}", "source": source, "target": target} | measures
        for source, targets in summary["pairs"].items()
        for target, measures in targets.items()
    ]


def summarise(runs: list[Row]) -> Row:
    """Return means and standard deviations over seeds, in mappings that DVC can diff."""
    summary: Row = {"correlation": {}, "pairs": {}, "targets": {}}
    for (source, target), seeds in group(runs, "source", "target").items():
        summary["pairs"].setdefault(source, {})[target] = (
            {"input_risk": round(fmean(run["input_risk"] for run in seeds), 9)}
            | {key: mean_of(seeds, key) for key in MEASURES}
            | {f"{key}_std": _spread_of(seeds, key) for key in MEASURES}
            | {"input_transport": mode(run["transport"]["name"] for run in seeds)}
            | {"input_risk_method": seeds[0]["input_risk_method"]}
            | {"input_risk_standard_error": mean_of(seeds, "input_risk_standard_error")}
            | {"converged": all(run["converged"] for run in seeds)}
        )
    pairs = pair_rows(summary)
    summary["correlation"] = correlations(
        [pair["transfer_risk"] for pair in pairs], [pair["accuracy"] for pair in pairs]
    )
    alone = [pair["target_only_accuracy"] for pair in pairs]
    if None not in alone:  # it knows no source, so it shows how much of r is only the target
        summary["target_only_correlation"] = correlations(alone, [p["accuracy"] for p in pairs])
    runs_of = group(runs, "target")
    for (target,), candidates in group(pairs, "target").items():
        chosen = min(candidates, key=lambda pair: pair["transfer_risk"])
        summary["targets"][target] = {
            "best_source": chosen["source"],
            "regret": round(max(pair["accuracy"] for pair in candidates) - chosen["accuracy"], 6),
        } | {
            f"{part}_images": mean_of(runs_of[target,], part)
            for part in ("labelled", "pool", "test")
        }
    return summary


def _in_points(figures: Row | None, key: str, name: str) -> Row:
    ends = "", "_low", "_high"
    return {name + end: figures and round(100 * figures[key + end], 4) for end in ends}


def _choice_figures(summary: Row, score: str) -> Row:
    figures = summary.get("choice", {}).get("scores", {}).get(score)
    tau = {"tau_within_targets": figures and figures["tau"]}
    return _in_points(figures, "lost", "points_lost") | tau


def _own_figures(summary: Row) -> Row:
    found, leads = {}, summary.get("choice", {}).get("leads", {})
    for name in summary.get("own_scores", ()):
        lead = _in_points(leads.get(name, {}).get("transfer_risk"), "lead", "lead")
        for key, value in (_choice_figures(summary, name) | lead).items():
            found[f"{name}.{key}"] = value
    return found


def headline(summary: Row) -> Row:
    """Return the few figures by which experiments are compared."""
    pairs = pair_rows(summary)
    return {
        **_choice_figures(summary, "transfer_risk"),
        **_own_figures(summary),
        "pearson": summary["correlation"]["pearson"],
        "regret": mean_of(list(summary["targets"].values()), "regret"),
        "mean_accuracy": mean_of(pairs, "accuracy"),
        "mean_target_only_accuracy": mean_of(pairs, "target_only_accuracy"),
        "mean_transfer_risk": mean_of(pairs, "transfer_risk"),
    }


def curve_rows(runs: list[Row], key: str, name: str, first_epoch: int) -> list[Row]:
    """Return each pair's curve, averaged over seeds for as long as all of them ran."""
    return [
        {"source": source, "target": target, "epoch": epoch, name: round(fmean(values), 6)}
        for (source, target), seeds in group(runs, "source", "target").items()
        for epoch, values in enumerate(zip(*(run[key] for run in seeds), strict=False), first_epoch)
        if None not in values
    ]
