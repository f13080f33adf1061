"""What a change did to the paper's experiment."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.wording import counted
from transfer_risk.paper.interface import MEASURES, Row, headline, pair_rows
from transfer_risk.pipeline.params import ReviewSettings
from transfer_risk.reporting.text import change_cells, table
from transfer_risk.study.commands import git, read_json_at
from transfer_risk.study.review_text import folded

_SUMMARY = "metrics/summary.json"
_ENVIRONMENT = "metrics/environment.json"
_LEVEL = 0.05  # of the one-sided test, which is an end of a 90% interval


@dataclass(frozen=True)
class Results:
    """`draws` has the risk's choice for each target and seed."""

    headline: Row
    pairs: dict[tuple[str, str], Row]
    best: dict[str, str]
    draws: dict[tuple[str, str], Row]
    regrets: dict[tuple[str, str], Row]
    runtimes: str


@dataclass(frozen=True)
class _Change:
    """The mean change of a figure over paired draws. One draw alone cannot show it to be noise."""

    mean: float
    count: int
    is_beyond_noise: bool


def read_results(folder: Path, revision: str | None) -> Results | None:
    """Return None for a base that has no results."""
    if revision and not git(folder, "ls-tree", revision, "--", _SUMMARY):
        return None
    try:
        summary = read_json_at(folder, revision, _SUMMARY)
        features = read_json_at(folder, revision, _ENVIRONMENT)["features"]
        figures, targets = headline(summary), summary["targets"]
        if not all(value is None or math.isfinite(value) for value in figures.values()):
            raise ValueError("a value is not finite")
        draws = summary.get("choice", {}).get("draws", {})
        return Results(
            figures,
            {(pair["source"], pair["target"]): pair for pair in pair_rows(summary)},
            {target: values["best_source"] for target, values in targets.items()},
            {(target, seed): one for target, own in draws.items() for seed, one in own.items()},
            {(target, ""): {"lost": values["regret"]} for target, values in targets.items()},
            ", ".join(sorted({f"{f['precision']} on {f['device']}" for f in features.values()})),
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        where = "the base" if revision else "the workspace"
        raise InputError(
            f"{_SUMMARY} or {_ENVIRONMENT} cannot be read in {where} ({error}). Run `dvc repro`."
        ) from None


def _change(old: Results, new: Results, key: str) -> _Change | None:
    """Take Student's paired test. Sides with no seed in common pair each target's mean."""
    from scipy.special import stdtrit  # takes a third of a second to load

    before, after = old.draws, new.draws
    if not before.keys() & after.keys():
        before, after = old.regrets, new.regrets
    shared = [draw for draw in before if key in after.get(draw, {})]
    changes = np.array([after[draw][key] - before[draw][key] for draw in shared])
    if not (count := len(changes)):
        return None
    noise = stdtrit(count - 1, 1 - _LEVEL) * changes.std(ddof=1) / count**0.5 if count > 1 else 0
    return _Change(float(changes.mean()), count, bool(abs(changes.mean()) > noise))


def _choice_sentence(lost: _Change) -> str:
    if abs(lost.mean) < 1e-9:
        return "The risk chooses sources as well as before: points_lost did not move."
    verdict = "worse" if lost.mean > 0 else "better"
    noise = "beyond" if lost.is_beyond_noise else "within"
    return (
        f"The risk chooses {verdict} sources: points_lost moved by {100 * lost.mean:+.2f} over "
        f"{counted(lost.count, 'paired draw')}, which is {noise} noise."
    )


def sentences(old: Results, new: Results) -> list[str]:
    moved = [
        f"The best source for {target} changed from {old.best[target]} to {source}."
        for target, source in new.best.items()
        if old.best.get(target, source) != source
    ] or ["No target's best source changed."]
    runtime = f"Both sides ran at the same precision: {new.runtimes}."
    if old.runtimes != new.runtimes:
        runtime = (
            f"The sides ran at a different precision or on a different device ({old.runtimes}, "
            f"then {new.runtimes}), which alone moves the metrics a little."
        )
    lost = _change(old, new, "lost") if new.draws else None
    return [*([_choice_sentence(lost)] if lost else []), " ".join(moved), runtime]


def problems(old: Results, new: Results, limits: ReviewSettings) -> Iterator[str]:
    """The order of the sources counts only where the choice among them did not get better."""
    losses = [
        (
            f"The accuracy of {'→'.join(pair)}",
            "max_accuracy_drop",
            row["accuracy"] - new.pairs[pair]["accuracy"],
        )
        for pair, row in old.pairs.items()
        if pair in new.pairs
    ]
    lost, tau = (_change(old, new, key) for key in ("lost", "tau"))
    if lost and lost.is_beyond_noise:
        losses.append(("The accuracy of the chosen source", "max_regret_rise", lost.mean))
    if lost and lost.mean >= 0 and tau and tau.is_beyond_noise:
        losses.append(("Kendall's τ within targets", "max_correlation_loss", -tau.mean))
    for title, limit, loss in losses:
        if (allowed := getattr(limits, limit)) is not None and loss > allowed + 1e-9:
            yield f"{title} worsened by {loss:.4f}, past review.{limit} ({allowed})."


def pair_changes(old: Results, new: Results) -> list[str]:
    rows = []
    for pair in sorted(old.pairs.keys() | new.pairs.keys()):
        sides = [results.pairs.get(pair, {}) for results in (old, new)]
        for key in ("input_risk", *MEASURES):
            before, after = (side.get(key) for side in sides)
            spreads = [spread for side in sides if (spread := side.get(f"{key}_std")) is not None]
            beyond = "-"
            if spreads and before is not None and after is not None:
                beyond = "yes" if abs(after - before) > max(spreads) else "no"
            if before != after:
                rows.append(["→".join(pair), key, *change_cells(before, after), beyond])
    header = ["Pair", "Metric", "Before", "After", "Change", "Beyond seed spread"]
    title = (
        f"Each pair: {sum(row[-1] == 'yes' for row in rows)} of {counted(len(rows), 'change')} "
        "exceed the larger standard deviation over seeds"
    )
    return [folded(title, table(header, rows, True))] if rows else []
