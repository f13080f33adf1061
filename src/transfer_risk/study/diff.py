"""What a change did to a study's results, for its reviewer."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from transfer_risk.core.errors import InputError
from transfer_risk.paper.interface import MEASURES, Row, headline, pair_rows
from transfer_risk.pipeline.params import ReviewSettings, read_params
from transfer_risk.reporting.text import change_cells, escape_markdown, number, table
from transfer_risk.study.commands import dvc, git, read_json_at
from transfer_risk.study.definition import replays_paper
from transfer_risk.study.plan_diff import plan_changes
from transfer_risk.study.stamps import stale_reasons

_SUMMARY = "metrics/summary.json"
_ENVIRONMENT = "metrics/environment.json"


@dataclass(frozen=True)
class Review:
    """Markdown for a reviewer, and the reasons, if any, to refuse the change."""

    markdown: str
    problems: list[str]


@dataclass(frozen=True)
class _Results:
    headline: Row
    pairs: dict[tuple[str, str], Row]
    best: dict[str, str]
    runtimes: str


def _resolve(folder: Path, base: str) -> str:
    def commit(name: str) -> str:
        return git(
            folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"
        ).strip()

    shallow = git(folder, "rev-parse", "--is-shallow-repository").strip() == "true"
    for name in (base, f"origin/{base}"):
        with suppress(InputError):
            return commit(name)
    try:
        git(folder, "fetch", *["--depth=1"] * shallow, "--", "origin", base.removeprefix("origin/"))
    except InputError:
        raise InputError(
            f"There is no revision {base!r}, here or at origin. Give a branch, tag or commit."
        ) from None
    return commit("FETCH_HEAD")


def _read(folder: Path, revision: str | None) -> _Results:
    try:
        summary = read_json_at(folder, revision, _SUMMARY)
        features = read_json_at(folder, revision, _ENVIRONMENT)["features"]
        figures = headline(summary)
        if not all(value is None or math.isfinite(value) for value in figures.values()):
            raise ValueError("a value is not finite")
        return _Results(
            figures,
            {(pair["source"], pair["target"]): pair for pair in pair_rows(summary)},
            {target: values["best_source"] for target, values in summary["targets"].items()},
            ", ".join(sorted({f"{f['precision']} on {f['device']}" for f in features.values()})),
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        where = "the base" if revision else "the workspace"
        raise InputError(
            f"{_SUMMARY} or {_ENVIRONMENT} cannot be read in {where} ({error}). Run `dvc repro`."
        ) from None


def _params(folder: Path, revision: str) -> str:
    files = json.loads(
        dvc(folder, "params", "diff", revision, "--json", "--targets", "params.yaml")
    )
    rows = [
        [key, *("-" if change.get(side) is None else str(change[side]) for side in ("old", "new"))]
        for changes in files.values()
        for key, change in sorted(changes.items())
    ]
    return table(["Param", "Before", "After"], rows, markdown=True) if rows else "No param changed."


def _pair_changes(old: _Results, new: _Results) -> str:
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
    if not rows:
        return "No pair's metrics changed."
    header = ["Pair", "Metric", "Before", "After", "Change", "Beyond seed spread"]
    return (
        f"{sum(row[-1] == 'yes' for row in rows)} of {len(rows)} changes exceed the spread over "
        f"seeds (the larger standard deviation of the two sides).\n\n{table(header, rows, True)}"
    )


def _past_limits(old: _Results, new: _Results, limits: ReviewSettings) -> Iterator[str]:
    losses = [
        (
            f"The accuracy of {'→'.join(pair)}",
            "max_accuracy_drop",
            row["accuracy"] - new.pairs[pair]["accuracy"],
        )
        for pair, row in old.pairs.items()
        if pair in new.pairs
    ]
    for title, limit, key in (
        ("Pearson's r", "max_correlation_loss", "pearson"),
        ("The regret", "max_regret_rise", "regret"),
    ):
        if old.headline[key] is not None and new.headline[key] is not None:
            losses.append((title, limit, new.headline[key] - old.headline[key]))
    for title, limit, loss in losses:
        if (allowed := getattr(limits, limit)) is not None and loss > allowed + 1e-9:
            yield f"{title} worsened by {loss:.4f}, past review.{limit} ({allowed})."


def _comparison(folder: Path, revision: str, old: _Results, new: _Results) -> list[str]:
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
    rows = [[key, *change_cells(old.headline[key], value)] for key, value in new.headline.items()]
    return [
        _bullets([*moved, runtime]),
        "### Params",
        _params(folder, revision),
        "### Metrics",
        table(["Metric", "Before", "After", "Change"], rows, markdown=True),
        _pair_changes(old, new),
    ]


def _replay_changes(
    folder: Path, revision: str, limits: ReviewSettings
) -> tuple[list[str], list[str]]:
    new = _read(folder, None)
    if git(folder, "ls-tree", revision, "--", _SUMMARY):
        old = _read(folder, revision)
        return _comparison(folder, revision, old, new), list(_past_limits(old, new, limits))
    rows = [[key, number(value, 4)] for key, value in new.headline.items()]
    parts = ["The base has no metrics yet.", table(["Metric", "After"], rows, True)]
    return [*parts, "### Params", _params(folder, revision)], []


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {escape_markdown(line)}" for line in lines)


def diff(base: str = "main", folder: str | Path = ".") -> Review:
    """Compare the workspace's committed or fresh results with those of a Git revision.

    Args:
        base: The revision to compare with.
        folder: The study.
    """
    folder = Path(folder).expanduser()
    params, revision = read_params(folder / "params.yaml"), _resolve(folder, base)
    limits = params.review
    problems, parts = [], list[str]()
    if reasons := stale_reasons(folder):
        problems.append(f"dvc.lock is stale: {'; '.join(reasons)}. Run dvc repro and commit.")
    try:
        replay = replays_paper(folder)
        if params.run_plan:
            parts, refusals = plan_changes(folder, revision, limits)
            problems += refusals
        if replay:
            more, refusals = _replay_changes(folder, revision, limits)
            parts, problems = parts + more, problems + refusals
        else:
            parts += ["### Params", _params(folder, revision)]
    except InputError as error:
        problems.append(str(error))
    outcome = ["**Failed.**", _bullets(problems)] if problems else ["**Passed.**"]
    title = f"## Results against {escape_markdown(base)} ({revision[:7]})"
    return Review("\n\n".join([title, *outcome, *parts]) + "\n", problems)
