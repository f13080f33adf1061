"""What a change did to each target's best plan."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.core.wording import printable, some_of
from transfer_risk.pipeline.layout import PLAN_METRICS
from transfer_risk.pipeline.params import ReviewSettings
from transfer_risk.reporting.text import change_cells, escape_markdown, number
from transfer_risk.study.commands import git, read_json_at
from transfer_risk.study.review_text import folded, short_table

_MEASURES = ("cost", "f1", "error", "accuracy")  # a plan is judged by the first that it has
_FIGURES = (*_MEASURES, *(f"expected_{key}" for key in _MEASURES))
_MOST_NEWS = 8  # before the rest is folded away
_CHANGED = "The test data of {} changed, so its accuracies do not compare."


def _read(folder: Path, revision: str | None) -> dict[str, Any]:
    name = PLAN_METRICS.as_posix()
    if revision and not git(folder, "ls-tree", revision, "--", name):
        return {}
    try:
        plans = dict(read_json_at(folder, revision, name))
        if not all(math.isfinite(one.get(key) or 0) for one in plans.values() for key in _FIGURES):
            raise ValueError("a value is not finite")
        return plans
    except (OSError, ValueError, AttributeError, TypeError) as error:
        where = "the base" if revision else "the workspace"
        raise InputError(f"{name} cannot be read in {where} ({error}). Run `dvc repro`.") from None


def _interval(plan: dict[str, Any], key: str) -> tuple[float, float] | None:
    prefix = "interval" if key.startswith("expected") else "measured"
    prefix = key if key.endswith(("cost", "f1")) else prefix
    ends = plan.get(f"{prefix}_low"), plan.get(f"{prefix}_high")
    return None if ends[0] is None or ends[1] is None else (ends[0], ends[1])


def _measure(plan: dict[str, Any]) -> str:
    return next(key for key in _MEASURES if f"expected_{key}" in plan or key == _MEASURES[-1])


def _figure_row(before: dict[str, Any], plan: dict[str, Any], key: str) -> list[str]:
    """A change is beyond noise if it exceeds the two intervals' half widths in quadrature."""
    old, new = _interval(before, key), _interval(plan, key)
    beyond = "-"
    if old and new and before.get(key) is not None:
        noise = math.hypot(old[1] - old[0], new[1] - new[0]) / 2
        beyond = "yes" if abs(plan[key] - before[key]) > noise else "no"
    ends = " to ".join(map(number, new)) if new else "-"
    return [key, *change_cells(before.get(key), plan.get(key)), ends, beyond]


def _count_row(before: dict[str, Any], plan: dict[str, Any], key: str) -> list[str]:
    old, new = before.get(key), plan.get(key, 0)
    cells = ["-", str(new), "-"] if old is None else [str(old), str(new), f"{new - old:+}"]
    return [key, *cells, "-", "-"]


def _fallen_recalls(
    before: dict[str, Any], plan: dict[str, Any], errors: float
) -> Iterator[tuple[str, float, float, int]]:
    """Yield (class, before, after, examples) where recall fell by so many standard errors."""
    recalls = {name: recall for name, recall, _ in before.get("recalls", [])}
    for name, new, count in plan.get("recalls", []):
        old = recalls.get(name, 0)
        mean = (old + new) / 2
        if old - new > errors * math.sqrt(2 * mean * (1 - mean) / count):
            yield name, old, new, count


def _class_changes(before: dict[str, Any], plan: dict[str, Any]) -> Iterator[str]:
    if "classes" not in before:
        return
    old, new = before["classes"], plan.get("classes", [])
    for verb, names in (("came", set(new) - set(old)), ("went", set(old) - set(new))):
        if names:
            yield f"These classes {verb}: {some_of(sorted(names))}."
    fallen = _fallen_recalls(before, plan, 0.7)
    worse = [f"{name} ({was:.0%} to {now:.0%} of {count})" for name, was, now, count in fallen]
    if worse:
        yield f"These classes got worse: {some_of(worse)}."


def _problems(
    target: str, before: dict[str, Any], plan: dict[str, Any], limits: ReviewSettings
) -> Iterator[str]:
    leaked, earlier = plan.get("trained_on_test", 0), before.get("trained_on_test", 0)
    if leaked > earlier:
        yield (
            f"The plan for {target} was trained on {leaked} of its test examples, so its measured "
            "figures are too good. Take them out of the labels and the sources."
        )
    if before.get("test_digest") not in (None, plan.get("test_digest")):
        if not limits.allow_changed_tests:
            yield f"{_CHANGED.format(target)} If that is meant, set review.allow_changed_tests."
        return
    # A decision gives up some classes' recall on purpose.
    for name, old, new, _ in () if "costs" in plan else _fallen_recalls(before, plan, 1.645):
        if limits.max_recall_drop is not None and old - new > limits.max_recall_drop:
            yield (
                f"The recall of {name} in {target} fell from {old:.0%} to {new:.0%}, past "
                f"review.max_recall_drop ({limits.max_recall_drop})."
            )
    limit, key = limits.max_accuracy_drop, _measure(plan)
    is_alike = before.get("costs") == plan.get("costs")  # other costs are another scale
    if limit is not None and is_alike and None not in (before.get(key), plan.get(key)):
        # An error or a cost has a unit, so its rise counts as a part of itself.
        is_share = key in ("accuracy", "f1")
        loss = (before[key] - plan[key]) / (1 if is_share else -before[key] or -1)
        size = f"{loss:.4f}" if is_share else f"{loss:.1%} of itself"
        if loss > limit + 1e-9:
            yield (
                f"The {key} of the plan for {target} worsened by {size}, past "
                f"review.max_accuracy_drop ({limit})."
            )


def _gist(warning: str) -> str:
    """A warning is not new because a share in it has moved."""
    return re.sub(r"\d+(\.\d+)?%|\d+\.\d+", "", warning)


def _news(before: dict[str, Any], plan: dict[str, Any]) -> Iterator[str]:
    """Yield Markdown for each change of the classes, and each warning and step that is new."""
    known = set(map(_gist, before.get("findings", [])))
    warnings = [text for text in plan.get("findings", []) if _gist(text) not in known]
    yield from map(escape_markdown, [*_class_changes(before, plan), *warnings])
    advised = {decision for decision, *_ in before.get("steps", [])}
    for decision, reason, command in plan.get("steps", []):
        if decision not in advised:
            code = f"\n\n      {printable(command)}\n"  # indented, so that nothing can end it
            yield f"**{escape_markdown(decision)}** {escape_markdown(reason)}{code}"


def news_text(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Each remark stands once, with the targets that it is about."""
    targets: dict[str, list[str]] = {}
    for target, plan in new.items():
        before = old.get(target, {})
        if before.get("test_digest") not in (None, plan.get("test_digest")):
            targets[escape_markdown(_CHANGED.format(target))] = []
        for text in _news(before, plan):
            targets.setdefault(text, []).append(target)
    lines = [
        f"- {escape_markdown(some_of(names))}: {text}" if names and len(new) > 1 else f"- {text}"
        for text, names in targets.items()
    ]
    first, rest = "\n".join(lines[:_MOST_NEWS]), lines[_MOST_NEWS:]
    more = [folded(f"{len(rest)} more", "\n".join(rest))] * bool(rest)
    return ["### New warnings and advice", first, *more] if lines else []


def plan_changes(
    folder: Path, revision: str, limits: ReviewSettings
) -> tuple[list[str], list[str]]:
    """Return paragraphs of Markdown, and the reasons to refuse the change."""
    old, new, rows, problems = _read(folder, revision), _read(folder, None), [], list[str]()
    for target, plan in new.items():
        before = old.get(target, {})
        measures = dict.fromkeys([_measure(plan), "error" if "error" in plan else "accuracy"])
        keys = [key for one in measures for key in (f"expected_{one}", one)]
        own = [_figure_row(before, plan, key) for key in keys]
        own += [_count_row(before, plan, key) for key in ("labels", "test_examples")]
        rows += [[target, key, was, now, *rest] for key, was, now, *rest in own if was != now]
        problems += _problems(target, before, plan, limits)
    header = ["Plan for", "Metric", "Before", "After", "Change", "90% interval", "Beyond noise"]
    figures = short_table(header, rows) if rows else "No figure of a best plan moved."
    return [figures, *news_text(old, new)], problems
