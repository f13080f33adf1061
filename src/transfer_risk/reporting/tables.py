"""The result table, and the versions behind it."""

from importlib.metadata import version

from transfer_risk.reporting.summary import LEAST_CORRELATED, Row, pair_rows
from transfer_risk.reporting.text import number, percent, span, table

_PACKAGES = ("transfer-risk", "torch", "torchvision", "timm", "pot", "numpy", "pillow", "dvc")
RESULT_HEADER = (
    "Pair",
    "Input risk",
    "Output risk",
    "Transfer risk",
    "Accuracy",
    "Source only",
    "Target only",
)


def versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}


def result_cells(summary: Row) -> list[list[str]]:
    rows = []
    for pair in sorted(pair_rows(summary), key=lambda row: (row["target"], row["transfer_risk"])):
        spread = "" if pair["accuracy_std"] is None else f" ± {100 * pair['accuracy_std']:.1f}"
        rows.append(
            [
                pair["pair"],
                *(number(pair[f"{kind}_risk"]) for kind in ("input", "output", "transfer")),
                percent(pair["accuracy"]) + spread,
                percent(pair["source_only_accuracy"]),
                percent(pair["target_only_accuracy"]),
            ]
        )
    return rows


def correlation_sentence(summary: Row) -> str:
    if len(pair_rows(summary)) < LEAST_CORRELATED:
        return f"A correlation needs {LEAST_CORRELATED} pairs or more, so none is shown."
    parts = (f"{name.title()} {number(value)}" for name, value in summary["correlation"].items())
    return f"Transfer risk against accuracy: {', '.join(parts)}."


def result_table(summary: Row, markdown: bool = False) -> str:
    cells = table(RESULT_HEADER, result_cells(summary), markdown)
    return f"{cells}\n\n{correlation_sentence(summary)}\n"


def plan_table(plans: Row, markdown: bool = False) -> str:
    """Return each target's forecast beside what was measured."""
    header = ["Target", "Labels", "Expected", "90% interval", "Measured", "Target alone"]
    rows = [
        [
            target,
            str(plan["labels"]),
            percent(plan["expected_accuracy"]),
            span((plan["interval_low"], plan["interval_high"])),
            *map(percent, (plan["accuracy"], plan["target_only_accuracy"])),
        ]
        for target, plan in plans.items()
    ]
    return table(header, rows, markdown) + "\n"
