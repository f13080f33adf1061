"""The plan stage's answers, as the report stage reads them."""

from statistics import fmean
from typing import Any

from pydantic import TypeAdapter

from transfer_risk.core.storage import read_json, write_json, write_text
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params
from transfer_risk.reporting.page import TargetReport, report_page
from transfer_risk.reporting.text import amount, amounts, percent, span, table

_ANSWERS = layout.PLANS / "answers.json"
_SECTIONS = TypeAdapter(list[TargetReport])


def write_answers(sections: list[TargetReport]) -> None:
    write_json(_ANSWERS, layout.RESULTS.stamp({"rows": _SECTIONS.dump_python(sections)}))


def read_answers() -> tuple[list[TargetReport], dict[str, Any]]:
    """Return the page's sections and the metrics."""
    rows = layout.RESULTS.check(read_json(_ANSWERS), _ANSWERS)["rows"]
    return _SECTIONS.validate_python(rows), read_json(layout.PLAN_METRICS)


def plan_headline(plans: dict[str, Any]) -> dict[str, float | None]:
    """Return the means over the targets that have each figure."""
    keys = ["expected_accuracy", "accuracy"]
    keys += ["expected_error", "error"] * any("error" in plan for plan in plans.values())
    for key in ("cost", "f1"):
        keys += [f"expected_{key}", key] * any(f"expected_{key}" in one for one in plans.values())
    found = {key: [p[key] for p in plans.values() if p.get(key) is not None] for key in keys}
    return {
        f"plan_{key}": round(fmean(values), 6) if values else None for key, values in found.items()
    }


def _plan_cells(plan: dict[str, Any]) -> list[str]:
    for key, show, show_ends in (("cost", amount, amounts), ("f1", percent, span)):
        if f"expected_{key}" in plan:
            ends = plan[f"expected_{key}_low"], plan[f"expected_{key}_high"]
            measured = map(show, (plan.get(key), plan.get(f"target_only_{key}")))
            return [f"{key} {show(plan[f'expected_{key}'])}", show_ends(ends), *measured]
    ends = plan["interval_low"], plan["interval_high"]
    if "error" in plan:
        measured = map(amount, (plan["error"], plan["target_only_error"]))
        return [f"error {amount(plan['expected_error'])}", amounts(ends), *measured]
    measured = map(percent, (plan["accuracy"], plan["target_only_accuracy"]))
    return [percent(plan["expected_accuracy"]), span(ends), *measured]


def plan_table(plans: dict[str, Any], markdown: bool = False) -> str:
    """Return each target's forecast beside what was measured."""
    header = ["Target", "Labels", "Expected", "90% interval", "Measured", "Target alone"]
    rows = [[target, str(plan["labels"]), *_plan_cells(plan)] for target, plan in plans.items()]
    return table(header, rows, markdown) + "\n"


def write_page(params: Params) -> None:
    """Write the results of a study that does not replay the paper."""
    sections, plans = read_answers()
    write_json(layout.METRICS / "headline.json", plan_headline(plans))
    write_text(layout.METRICS / "table.md", plan_table(plans, markdown=True))
    write_text(layout.PAGE, report_page(sections, sections, {}, params.settings().model_dump()))
    print(f"{plan_table(plans)}\nModels: {layout.PLANS}/  Page: {layout.PAGE}")
