"""What a change did to a study's results, for its reviewer. What matters most comes first."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.pipeline.params import Params, read_params, read_yaml
from transfer_risk.reporting.experiments import metric_text, shown_metrics
from transfer_risk.reporting.text import escape_markdown
from transfer_risk.study import replay_diff
from transfer_risk.study.commands import dvc, git
from transfer_risk.study.definition import OUR_METRICS, added_stages, replays_paper
from transfer_risk.study.plan_diff import plan_changes
from transfer_risk.study.review_text import bullets, short_table
from transfer_risk.study.stamps import stale_reasons

Figures = dict[str, Any]


@dataclass(frozen=True)
class Review:
    """Markdown for a reviewer, and the reasons, if any, to refuse the change."""

    markdown: str
    problems: list[str]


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


def _changed(folder: Path, revision: str, kind: str) -> tuple[Figures, Figures]:
    """Return the params or the added metrics that DVC finds changed, before and after."""
    files = json.loads(dvc(folder, kind, "diff", revision, "--json"))
    changes = {
        key if file == "params.yaml" else f"{file}:{key}": change
        for file, keys in files.items()
        for key, change in sorted(keys.items())
        if file not in OUR_METRICS
    }
    old, new = ({key: one.get(side) for key, one in changes.items()} for side in ("old", "new"))
    return old, new


def _params(folder: Path, revision: str) -> str:
    old, new = _changed(folder, revision, "params")
    rows = [
        [key, *("-" if one[key] is None else str(one[key]) for one in (old, new))] for key in new
    ]
    return short_table(["Param", "Before", "After"], rows) if rows else "No param changed."


def _added_metrics(folder: Path, revision: str) -> tuple[Figures, Figures]:
    """DVC takes a second to answer, so it is asked only if the user has added something."""
    pipeline = read_yaml(folder / "dvc.yaml")
    has_more = added_stages(pipeline) or pipeline.get("metrics")
    return _changed(folder, revision, "metrics") if has_more else ({}, {})


def _moved(old: Figures, new: Figures) -> list[str]:
    rows = []
    for key in shown_metrics([new, old]):
        before, after = old.get(key), new.get(key)
        if before != after:
            are_numbers = all(type(one) in (int, float) for one in (before, after))
            change = f"{after - before:+.4g}" if are_numbers else "-"  # type: ignore[operator]
            rows.append([key, metric_text(old, key, 4), metric_text(new, key, 4), change])
    return [short_table(["Metric", "Before", "After", "Change"], rows)] if rows else []


def _changes(folder: Path, revision: str, params: Params) -> tuple[list[str], list[str]]:
    """Return paragraphs of Markdown, and the reasons to refuse the change."""
    before, after = _added_metrics(folder, revision)
    lead, plans, details, problems = [], list[str](), [], list[str]()
    if params.run_plan:
        plans, problems = plan_changes(folder, revision, params.review)
    if replays_paper(folder):
        new, old = (replay_diff.read_results(folder, side) for side in (None, revision))
        assert new is not None
        before, after = (old.headline if old else {}) | before, new.headline | after
        lead = [
            bullets(replay_diff.sentences(old, new) if old else ["The base has no metrics yet."])
        ]
        if old:
            details = replay_diff.pair_changes(old, new)
            problems += replay_diff.problems(old, new, params.review)
    parts = [*lead, _params(folder, revision), *_moved(before, after), *plans, *details]
    return parts, problems


def diff(base: str = "main", folder: str | Path = ".") -> Review:
    """Compare the workspace's committed or fresh results with those of a Git revision.

    Args:
        base: The revision to compare with.
        folder: The study.
    """
    folder = Path(folder).expanduser()
    params, revision = read_params(folder / "params.yaml"), _resolve(folder, base)
    problems, parts = [], list[str]()
    if reasons := stale_reasons(folder):
        problems.append(f"dvc.lock is stale: {'; '.join(reasons)}. Run dvc repro and commit.")
    try:
        parts, refusals = _changes(folder, revision, params)
        problems += refusals
    except InputError as error:
        problems.append(str(error))
    outcome = ["**Failed.**", bullets(problems)] if problems else ["**Passed.**"]
    title = f"## Results against {escape_markdown(base)} ({revision[:7]})"
    return Review("\n\n".join([title, *outcome, *parts]) + "\n", problems)
