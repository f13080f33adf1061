"""A sweep's experiments as a table, with a legend."""

from collections.abc import Sequence
from typing import Any

from transfer_risk.reporting.text import number, table

Row = dict[str, Any]
Run = tuple[str, Row, Row]  # its name, its params and its metrics

_MEANINGS = {
    "points_lost": "the points of accuracy lost against the best source by choosing the one of "
    "the least risk, or by the score whose name it has. Less is better.",
    "lead": "the points by which that score's choice beats the risk's, on the same draws.",
    "tau_within_targets": "Kendall's τ with accuracy, among one target's sources. 1 is best.",
    "pearson": "r between risk and accuracy over all pairs, which mostly tells easy targets from "
    "hard ones. -1 is best.",
    "mean_accuracy": "the accuracy after transfer, from 0 to 1, over all pairs.",
    "mean_target_only_accuracy": "the same with no source.",
    "mean_transfer_risk": "the paper's risk, over all pairs.",
    "plan_expected_accuracy": "the forecast for the best plan, from 0 to 1, over all targets.",
    "plan_accuracy": "what that plan reached on the test sets.",
}


def interval_of(metrics: Row, key: str) -> tuple[float, float] | None:
    low, high = metrics.get(f"{key}_low"), metrics.get(f"{key}_high")
    return None if low is None or high is None else (low, high)


def shown_metrics(runs: Sequence[Row]) -> list[str]:
    """An interval's ends go with their figure. The regret only repeats the points lost."""
    keys = dict.fromkeys(key for run in runs for key, value in run.items() if value is not None)
    bounded = [key for key in keys if any(interval_of(run, key) for run in runs)]
    hidden = {"regret", *(f"{key}_{end}" for key in bounded for end in ("low", "high"))}
    return [key for key in keys if key not in hidden]


def metric_text(metrics: Row, key: str, digits: int = 3) -> str:
    value = metrics.get(key)
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    if ends := interval_of(metrics, key):
        return "{} ({} to {})".format(*(number(one, 2) for one in (value, *ends)))
    return number(value, digits) if abs(value) >= 0.01 or not value else f"{value:.{digits}g}"


def legend(keys: Sequence[str]) -> list[str]:
    used = {key.rpartition(".")[2] for key in keys if ":" not in key}  # a colon marks an added file
    return [f"{key}: {meaning}" for key, meaning in _MEANINGS.items() if key in used]


def experiments_text(runs: Sequence[Run]) -> str:
    """A figure that is the same in every run gets no column, which keeps the table narrow."""
    every = [metrics for *_, metrics in runs]
    keys = shown_metrics(every)
    varied = [key for key in keys if len({metric_text(one, key) for one in every}) > 1] or keys
    rows = [
        [name, *map(str, params.values()), *(metric_text(metrics, key) for key in varied)]
        for name, params, metrics in runs
    ]
    same = [[key, metric_text(every[0], key)] for key in keys if key not in varied]
    has_interval = any(interval_of(one, key) for one in every for key in keys)
    parts = [
        table(["Experiment", *runs[0][1], *varied], rows),
        table(["The same in every run", ""], same) * bool(same),
        "\n".join([*legend(keys), *["Brackets hold 90% intervals."] * has_interval]),
    ]
    return "\n\n".join(filter(None, parts))
