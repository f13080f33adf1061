"""The tables and sentences of the paper's experiment."""

from transfer_risk.core.wording import counted
from transfer_risk.paper.choice import ChoiceFigures, conclusion
from transfer_risk.paper.replay.summary import LEAST_CORRELATED, Row, pair_rows
from transfer_risk.paper.sources.scorers import SCORERS
from transfer_risk.reporting.text import number, percent, table_of

_TITLES = {
    "transfer_risk": "The transfer risk",
    "chance": "Chance",
    "fixed_order": "One fixed order, from the other targets",
    "expected_accuracy": "The forecast",
}


def risk_cells(pair: Row) -> dict[str, str]:
    kinds = "input", "output", "transfer"
    return {f"{kind.title()} risk": number(pair[f"{kind}_risk"]) for kind in kinds}


def _result_row(pair: Row) -> dict[str, str]:
    spread = "" if pair["accuracy_std"] is None else f" ± {100 * pair['accuracy_std']:.1f}"
    return {"Pair": pair["pair"], **risk_cells(pair)} | {
        "Accuracy": percent(pair["accuracy"]) + spread,
        "Source only": percent(pair["source_only_accuracy"]),
        "Target only": percent(pair["target_only_accuracy"]),
    }


def correlation_sentence(summary: Row) -> str:
    if len(pair_rows(summary)) < LEAST_CORRELATED:
        return f"A correlation needs {LEAST_CORRELATED} pairs or more, so none is shown."
    parts = (f"{name.title()} {number(value)}" for name, value in summary["correlation"].items())
    sentence = f"Transfer risk against accuracy, over all pairs: {', '.join(parts)}."
    if alone := summary.get("target_only_correlation"):
        sentence += (
            f" The target alone, which knows no source, has Pearson {number(alone['pearson'])}."
        )
    return sentence


def choice_rows(summary: Row) -> list[dict[str, str]]:
    def with_ends(figures: Row, key: str, scale: float, digits: int) -> str:
        value, low, high = (
            number(scale * figures[key + end] + 0, digits) for end in ("", "_low", "_high")
        )
        return f"{value} ({low} to {high})"

    return [
        {
            "Choose the source by": _TITLES.get(name) or SCORERS[name].title,
            "Points lost": with_ends(figures, "lost", 100, 1),
            "τ within a target": with_ends(figures, "tau", 1, 2),
        }
        for name, figures in summary.get("choice", {}).get("scores", {}).items()
    ]


def choice_sentences(summary: Row) -> str:
    choice = summary["choice"]
    verdict = conclusion(ChoiceFigures(**choice["scores"]["transfer_risk"]))
    return (
        f"{verdict} The 90% intervals are over "
        f"{counted(choice['targets'], 'target')} and their seeds. The test sets' noise alone would "
        f"lose {100 * choice['noise_floor']:.1f} points."
    )


def result_table(summary: Row, markdown: bool = False) -> str:
    pairs = sorted(pair_rows(summary), key=lambda row: (row["target"], row["transfer_risk"]))
    parts = [table_of(list(map(_result_row, pairs)), markdown), correlation_sentence(summary)]
    if rows := choice_rows(summary):
        within = table_of(rows, markdown)
        parts = [choice_sentences(summary), within, *parts]
    return "\n\n".join(parts) + "\n"
