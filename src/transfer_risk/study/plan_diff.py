"""What a change did to each target's best plan."""

import json
import math
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.pipeline.layout import PLAN_METRICS
from transfer_risk.pipeline.params import ReviewSettings
from transfer_risk.reporting.text import change_cells, escape_markdown, table
from transfer_risk.study.commands import git

_FIGURES = ("expected_accuracy", "accuracy")


def _read(folder: Path, revision: str | None) -> dict[str, Any]:
    name = PLAN_METRICS.as_posix()
    if revision and not git(folder, "ls-tree", revision, "--", name):
        return {}
    try:
        text = (
            git(folder, "show", f"{revision}:./{name}")
            if revision
            else (folder / name).read_bytes()
        )
        plans = dict(json.loads(text))
        if not all(math.isfinite(plan[key] or 0) for plan in plans.values() for key in _FIGURES):
            raise ValueError("a value is not finite")
        return plans
    except (OSError, ValueError, KeyError, TypeError) as error:
        where = "the base" if revision else "the workspace"
        raise InputError(f"{name} cannot be read in {where} ({error}). Run `dvc repro`.") from None


def plan_changes(
    folder: Path, revision: str, limits: ReviewSettings
) -> tuple[list[str], list[str]]:
    """Return paragraphs of Markdown, and the reasons to refuse the change."""
    old, rows, notes, problems = _read(folder, revision), [], [], []
    for target, plan in _read(folder, None).items():
        before = old.get(target, {})
        rows += [[target, key, *change_cells(before.get(key), plan[key])] for key in _FIGURES]
        counts = before.get("labels"), plan.get("labels", 0)
        change = "-" if counts[0] is None else f"{counts[1] - counts[0]:+}"
        rows.append(
            [target, "labels", "-" if counts[0] is None else str(counts[0]), str(counts[1]), change]
        )
        if before.get("test_digest") not in (None, plan.get("test_digest")):
            changed = f"The test data of {target} changed, so its accuracies do not compare."
            if limits.allow_changed_tests:
                notes.append(escape_markdown(changed))
            else:
                problems.append(f"{changed} If that is meant, set review.allow_changed_tests.")
        elif None not in (before.get("accuracy"), plan["accuracy"]):
            loss, limit = before["accuracy"] - plan["accuracy"], limits.max_accuracy_drop
            if limit is not None and loss > limit + 1e-9:
                problems.append(
                    f"The accuracy of the plan for {target} worsened by {loss:.4f}, past "
                    f"review.max_accuracy_drop ({limit})."
                )
    header = ["Target", "Metric", "Before", "After", "Change"]
    return ["### The best plan", *notes, table(header, rows, markdown=True)], problems
