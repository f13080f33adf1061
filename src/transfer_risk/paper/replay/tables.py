"""The tables and sentences of the paper's experiment."""

from collections.abc import Mapping

from transfer_risk.core.wording import counted
from transfer_risk.paper.choice import ChoiceFigures, conclusion
from transfer_risk.paper.replay.summary import LEAST_CORRELATED, RIVALS, Row, pair_rows
from transfer_risk.paper.sources.scorers import title_of
from transfer_risk.reporting.text import escape_markdown, number, percent, table_of

CHOICE_LEGEND = (
    "Points are lost against each target's best source, and gained over a rival on the same draws. "
    "The fixed order is learnt from the other targets."
)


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


def _with_ends(figures: Row, key: str, scale: float = 100, digits: int = 1) -> str:
    value, low, high = (
        number(round(scale * figures[key + end], digits) + 0, digits)
        for end in ("", "_low", "_high")
    )
    return f"{value} ({low} to {high})"


def choice_rows(summary: Row, seconds: Mapping[str, float] | None = None) -> list[dict[str, str]]:
    """The user's own scores come first. Times vary, so a committed table has no `seconds`."""
    choice, rows = summary["choice"], []
    for name in sorted(choice.get("scores", ()), key=lambda one: one not in summary["own_scores"]):
        row = {
            "Choose the source by": title_of(name),
            "Points lost": _with_ends(choice["scores"][name], "lost"),
        }
        for rival, title in RIVALS.items():
            lead = _with_ends(choice["leads"][name][rival], "lead")
            row[f"Over {title}"] = "-" if rival == name else lead
        row["τ within a target"] = _with_ends(choice["scores"][name], "tau", 1, 2)
        rows.append(row | ({"Seconds": number(seconds.get(name))} if seconds else {}))
    return rows


def _lead_words(lead: Row, rival: str) -> str:
    if lead["lead_low"] <= 0 <= lead["lead_high"]:
        return f"cannot be told from {rival}"
    return f"{'beats' if lead['lead'] > 0 else 'loses to'} {rival}"


def own_sentences(summary: Row) -> list[str]:
    """Say what each of the user's scores is worth, or why it is not compared."""
    sentences, leads = [], summary["choice"].get("leads", {})
    for name in summary["own_scores"]:
        if name in leads:
            *first, last = (_lead_words(leads[name][key], title) for key, title in RIVALS.items())
            sentences.append(f"Your score {name} {', '.join(first)}, and {last}.")
        else:
            reason = "it is undefined on some pairs" if leads else "no target has two sources"
            sentences.append(f"Your score {name} is not compared, since {reason}.")
    return sentences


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
        parts = [choice_sentences(summary), within, CHOICE_LEGEND, *parts]
    own = [escape_markdown(text) if markdown else text for text in own_sentences(summary)]
    return "\n\n".join([*own, *parts]) + "\n"
