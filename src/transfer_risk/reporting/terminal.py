"""The answers as plain text."""

from collections.abc import Iterable
from typing import Any

from transfer_risk.data.classes import some_of
from transfer_risk.outcomes.results import Difference, Evaluation
from transfer_risk.reporting.answers import (
    Advice,
    Drift,
    Findings,
    PlanForecast,
    RankedSource,
    Ranking,
)
from transfer_risk.reporting.text import (
    amount,
    amounts,
    expectation,
    method_title,
    number,
    percent,
    points,
    printable,
    span,
    table,
)


def whole_shares(weights: dict[str, float]) -> list[tuple[str, float]]:
    """Return the weights, largest first, as parts of a whole. What is left over is unused."""
    total = sum(weights.values())
    shares = sorted(((k, v / max(total, 1)) for k, v in weights.items()), key=lambda kv: -kv[1])
    return shares + [("(no source)", 1 - total)] * (bool(weights) and total < 0.99)


def weights_text(weights: dict[str, float], most: int = 8) -> str:
    return some_of([f"{name} {share:.0%}" for name, share in whole_shares(weights)], most) or "none"


def _source_row(source: RankedSource, ranking: Ranking) -> dict[str, str]:
    moved = any(row.input_transport != "identity" for row in ranking.sources)
    row = {"Source": source.name, "Transport": source.input_transport if moved else "-"}
    differing = [title for title, size in source.differing_columns.items() if size > 0.3]
    closing = {"Differs most in": ", ".join(differing[:2]) or "-"}
    if source.expected_accuracy is None:
        return row | {
            "Error on its own": amount(source.expected_error),
            "90% interval": amounts(source.interval),
            "Verdict": source.verdict or "-",
            "Gaussian risk": amount(source.output_risk),
            "Regret": amount(source.regret),
            **closing,
        }
    return row | {
        "On its own": percent(source.expected_accuracy),
        "90% interval": span(source.interval),
        "Verdict": source.verdict or "-",
        "Adds": points(source.loss_without),
        "Input risk": "~" * (source.input_risk_method == "estimate") + number(source.input_risk),
        "Output risk": number(source.output_risk),
        # The default estimator's risk is only one less the accuracy.
        "Transfer risk": number(source.transfer_risk) if ranking.estimator == "paper" else "-",
        **closing,
    }


def source_rows(ranking: Ranking) -> list[dict[str, Any]]:
    rows = [_source_row(source, ranking) for source in ranking.sources]
    filled = {key for row in rows for key, cell in row.items() if cell != "-"}
    return [{key: cell for key, cell in row.items() if key in filled} for row in rows]


def _plan_lines(ranking: Ranking, plan: PlanForecast) -> list[str]:
    lines = [f"Plan: {method_title(plan.method)}, with {plan.effort} effort."]
    if plan.balanced_accuracy is not None:
        lines[0] += f" Balanced accuracy: about {percent(plan.balanced_accuracy)}."
    weights = {"Sources": plan.sources, "Encoders": {} if ranking.columns else plan.encoders}
    weights |= {"Columns that matter": ranking.columns, "Class shares": ranking.class_shares}
    return lines + [f"{title}: {weights_text(one, 6)}" for title, one in weights.items() if one]


def _lines(lines: list[str]) -> str:
    return "\n".join(map(printable, lines))


def _step_text(step: Advice) -> str:
    return _lines([f"{step.decision} {step.reason}", f"  $ {step.command}"])


def ranking_text(ranking: Ranking) -> str:
    parts = []
    if rows := source_rows(ranking):
        parts.append(table(list(rows[0]), [list(row.values()) for row in rows]))
    if rows and (names := list(ranking.sources[0].scores)):
        header = ["Score (higher is better)", *(source.name for source in ranking.sources)]
        cells = [[name, *(number(s.scores[name]) for s in ranking.sources)] for name in names]
        parts.append(table(header, cells))
    if ranking.plan:
        parts.append(
            _lines([*_plan_lines(ranking, ranking.plan), *ranking.notes, *unsaid(ranking)])
        )
    # The answer comes last, where a terminal leaves it in sight.
    first = [f"{step.decision}\n  $ {printable(step.command)}" for step in ranking.steps[:1]]
    return "\n\n".join(
        [*parts, *first, *map(_step_text, ranking.steps[1:]), _lines([ranking.advice])]
    )


def unsaid(ranking: Ranking) -> list[str]:
    """Return the remarks that no step gives as its reason."""
    said = " ".join(step.reason for step in ranking.steps)
    return [remark for remark in ranking.next_steps if remark not in said]


def _difference_sentence(found: Difference, names: tuple[str, str]) -> str:
    other, gap = percent(found.other_accuracy), f"{points(found.difference)} points"
    if found.other_accuracy is None:
        other, gap = f"an error of {amount(found.other_error)}", amount(found.difference)
    noise = "more than" if found.beyond_noise else "within"
    return (
        f"{names[1]} reaches {other}. The difference of {gap} is {noise} noise "
        f"(p = {found.p_value:.2g})."
    )


def evaluation_sentences(result: Evaluation, names: tuple[str, str]) -> list[str]:
    """`names` are those of the model and of the one that it is compared with."""
    if result.accuracy is None:
        first = (
            f"The root mean square error is {amount(result.error)} ({amounts(result.interval)}) on "
            f"{result.examples} examples. The 90% intervals held {percent(result.coverage)}."
        )
    else:
        first = (
            f"Accuracy is {percent(result.accuracy)} ({span(result.interval)}) on "
            f"{result.examples} examples, and balanced accuracy is "
            f"{percent(result.balanced_accuracy)}."
        )
    promised = [result.guarantee.message] if result.guarantee else []
    if result.comparison:
        return [f"{names[0]}: {first}", _difference_sentence(result.comparison, names), *promised]
    return [first, *promised]


def _top(header: list[str], rows: list[list[str]], total: int, most: int = 8) -> list[str]:
    """Return a table of the first rows, which says so if it is cut short."""
    rest = total - len(rows[:most])
    return [table(header, rows[:most]) + f"\n... and {rest} more" * (rest > 0)] if rows else []


def evaluation_text(result: Evaluation, names: tuple[str, str]) -> str:
    classes = [
        [name, str(one.examples), percent(one.recall), percent(one.precision)]
        for name, one in result.worst_first()
    ]
    confusions = [[*pair, str(count)] for *pair, count in result.confusions]
    mistakes = [
        [one.place, " ".join((one.text or "").split())[:40], one.label, one.predicted]
        for one in result.mistakes
    ]
    shares = [
        [name, percent(share), span(ends)]
        for name, (share, *ends) in (result.class_shares or {}).items()
    ]
    wrong = sum(count for *_, count in result.confusions)
    parts = [
        *_top(["Class, worst first", "Examples", "Recall", "Precision"], classes, len(classes), 40),
        *_top(["Label", "Taken for", "Times"], confusions, len(confusions)),
        *_top(["Worst mistakes", "", "Label", "Taken for"], mistakes, wrong or result.examples),
        *_top(["Class", "Share of the pool", "90% interval"], shares, len(shares), 40),
    ]
    return "\n\n".join([*parts, _lines(evaluation_sentences(result, names))])


def findings_sentence(found: Findings) -> str:
    counts = {
        "label(s) to look at again": len(found.suspects),
        "misspelt class(es)": len(found.misspelt),
        "group(s) of copies with different labels": len(found.conflicts),
        "other group(s) of copies": len(found.copies),
    }
    parts = [f"{count} {what}" for what, count in counts.items() if count]
    if found.unfamiliar_share:
        parts.append(f"about {found.unfamiliar_share:.0%} of the pool that fits no class")
    return f"In {found.target}, the checks found {'; '.join(parts) or 'nothing wrong'}."


def findings_text(found: Findings) -> str:
    suspects = [
        [one.place, " ".join((one.text or "").split())[:40], one.label, one.suggested_label]
        for one in found.suspects
    ]
    parts = _top(["Most doubted", "", "Label", "Suggested"], suspects, len(suspects), 40)
    for kind, some in found.places.items():
        parts += _top([kind.title()], [[some_of(names, 4, "; ")] for names in some], len(some))
    return "\n\n".join([*parts, _lines([findings_sentence(found)])])


def drift_text(found: Drift) -> str:
    rows = [
        ["Input risk", f"{found.input_risk:.4g}, against a floor of {found.floor:.4g}"],
        ["Output risk", f"{found.output_risk:.3g} (how far the mix of predictions has moved)"],
        ["Unfamiliar share", percent(found.unfamiliar_share)],
        ["Expect", expectation(found.expected_accuracy, found.expected_error, found.interval)],
    ]
    closing = "No drift was found."
    if found.drifted:
        closing = (
            "The examples have drifted. Label some of them, and train with them as the target."
        )
    return f"{table(['Examples', str(found.examples)], rows)}\n\n{closing}"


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
