"""The answers as plain text."""

from collections.abc import Iterable
from typing import Any

from transfer_risk.data.classes import some_of
from transfer_risk.outcomes.results import Difference, Evaluation
from transfer_risk.reporting.answers import PlanForecast, Ranking
from transfer_risk.reporting.text import number, percent, points, printable, span, table


def weights_text(weights: dict[str, float]) -> str:
    ordered = sorted(weights.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {weight:.0%}" for name, weight in ordered) or "none"


def source_rows(ranking: Ranking) -> list[dict[str, Any]]:
    moved = any(source.input_transport != "identity" for source in ranking.sources)
    rows = [
        {"Source": source.name}
        | ({"Transport": source.input_transport} if moved else {})
        | {
            "On its own": percent(source.expected_accuracy),
            "90% interval": span(source.interval),
            "Verdict": source.verdict or "-",
            "Adds": points(source.loss_without),
            "Input risk": "~" * (source.input_risk_method == "estimate")
            + number(source.input_risk),
            "Output risk": number(source.output_risk),
            "Transfer risk": number(source.transfer_risk),
        }
        for source in ranking.sources
    ]
    filled = {key for row in rows for key, cell in row.items() if cell != "-"}
    return [{key: cell for key, cell in row.items() if key in filled} for row in rows]


def plan_lines(plan: PlanForecast) -> list[str]:
    return [
        f"Plan: {plan.method.replace('_', ' ')}, {plan.effort} effort. "
        f"Balanced accuracy: about {percent(plan.balanced_accuracy)}.",
        f"Sources: {weights_text(plan.sources)}",
        f"Encoders: {weights_text(plan.encoders)}",
    ]


def _lines(lines: list[str]) -> str:
    return "\n".join(map(printable, lines))


def ranking_text(ranking: Ranking) -> str:
    parts = []
    if rows := source_rows(ranking):
        parts.append(table(list(rows[0]), [list(row.values()) for row in rows]))
    if rows and (names := list(ranking.sources[0].scores)):
        header = ["Score (higher is better)", *(source.name for source in ranking.sources)]
        cells = [[name, *(number(s.scores[name]) for s in ranking.sources)] for name in names]
        parts.append(table(header, cells))
    if ranking.plan:
        parts.append(_lines(plan_lines(ranking.plan)))
    return "\n\n".join(
        [*parts, _lines([*ranking.notes, *ranking.next_steps]), _lines([ranking.advice])]
    )


def accuracy_sentence(result: Evaluation) -> str:
    return (
        f"Accuracy is {percent(result.accuracy)} ({span(result.interval)}) on {result.examples} "
        f"examples, and balanced accuracy is {percent(result.balanced_accuracy)}."
    )


def difference_sentence(found: Difference) -> str:
    return (
        f"The other model reaches {percent(found.other_accuracy)}. The difference of "
        f"{points(found.difference)} points is {'more than' if found.beyond_noise else 'within'} "
        f"noise (p = {found.p_value:.2g})."
    )


def evaluation_text(result: Evaluation) -> str:
    rows = [
        [name, str(one.examples), percent(one.recall), percent(one.precision)]
        for name, one in result.by_class.items()
    ]
    parts = [table(["Class", "Examples", "Recall", "Precision"], rows)]
    if result.mistakes:
        confusions = [[*names, str(count)] for *names, count in result.confusions[:8]]
        mistakes = [
            [(one.text or one.name)[:60], one.label, one.predicted, percent(one.probability)]
            for one in result.mistakes[:8]
        ]
        parts.append(table(["Label", "Taken for", "Times"], confusions))
        parts.append(table(["Worst mistakes", "Label", "Taken for", "Probability"], mistakes))
    closing = [accuracy_sentence(result)]
    if result.comparison:
        closing.append(difference_sentence(result.comparison))
    return "\n\n".join([*parts, _lines(closing)])


def _receipt(facts: dict[str, Any]) -> str:
    parts = [f"{facts['kind']}: {facts['examples']} examples"]
    if facts.get("columns"):
        parts[0] += f" from {some_of(facts['columns'], 4)}"
    if facts.get("labelled"):
        origin = f" by {facts['label_column']}" if facts.get("label_column") else ""
        classes = f" in {facts['classes']} classes" if facts.get("classes") else " with numbers"
        parts.append(f"{facts['labelled']} labelled{origin}{classes}")
    if facts.get("unused_columns"):
        parts.append(f"without {some_of(facts['unused_columns'], 4)}")
    if facts.get("skipped"):
        parts.append(f"{facts['skipped']} unreadable")
    return f"{facts['name']} ({'; '.join(parts)})"


def receipts_line(receipts: Iterable[dict[str, Any]]) -> str:
    return printable(f"Read {', '.join(map(_receipt, receipts))}.")
