"""The result table of the paper's experiment."""

from transfer_risk.paper.replay.summary import LEAST_CORRELATED, Row, pair_rows
from transfer_risk.reporting.text import number, percent, table

RESULT_HEADER = (
    "Pair",
    "Input risk",
    "Output risk",
    "Transfer risk",
    "Accuracy",
    "Source only",
    "Target only",
)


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
