"""The answers as plain text."""

import textwrap

from transfer_risk.core.wording import counted, printable, some_of
from transfer_risk.data.schema import Schema
from transfer_risk.outcomes.results import Difference, Evaluation
from transfer_risk.reporting.answers import (
    Advice,
    Drift,
    Findings,
    PlanForecast,
    Ranking,
)
from transfer_risk.reporting.text import (
    amount,
    amounts,
    baseline_text,
    decision_text,
    expectation,
    member_rows,
    method_title,
    number,
    other_text,
    percent,
    points,
    score_table,
    source_rows,
    span,
    table,
    table_of,
    whole_shares,
    with_interval,
)


def weights_text(weights: dict[str, float], most: int = 8) -> str:
    return some_of([f"{name} {share:.0%}" for name, share in whole_shares(weights)], most) or "none"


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


def schema_text(schema: Schema) -> list[str]:
    """Return a paragraph on the columns, or none if the examples have no columns."""
    return ["\n".join(lines)] if (lines := schema.lines()) else []


def ranking_text(ranking: Ranking) -> str:
    parts = schema_text(ranking.schema)
    if rows := source_rows(ranking):
        parts.append(table_of(rows))
    header, scores = score_table(ranking)
    if scores:
        parts.append(table(header, scores))
    if ranking.plan and len(members := member_rows(ranking.plan)) > 1:
        parts.append(table_of(members))
    if ranking.plan:
        parts.append(_lines([*_plan_lines(ranking, ranking.plan), *ranking.notes]))
    # The answer comes last, where a terminal leaves it in sight.
    first = [f"{step.decision}\n  $ {printable(step.command)}" for step in ranking.steps[:1]]
    return "\n\n".join(
        [*parts, *first, *map(_step_text, ranking.steps[1:]), _lines([ranking.advice])]
    )


def _difference_sentence(found: Difference, names: tuple[str, str]) -> str:
    is_share = found.measure in ("accuracy", "f1")
    gap = f"{points(found.difference)} points" if is_share else amount(found.difference)
    noise = "more than" if found.beyond_noise else "within"
    winner = f" So {names[not found.is_better]} is better." * found.beyond_noise
    return (
        f"{names[1]} reaches {other_text(found)}. The difference of {gap} is {noise} noise "
        f"(p = {found.p_value:.2g}).{winner}"
    )


def _gap_sentence(result: Evaluation) -> list[str]:
    gaps = [f"{one.value} ({', '.join(one.gaps)})" for one in result.subgroups if one.gaps]
    if gaps:
        return [f"By {result.by}, these differ from the rest beyond noise: {some_of(gaps)}."]
    return [f"By {result.by}, no gap is beyond noise."] * bool(result.subgroups)


def subgroup_rows(result: Evaluation) -> list[dict[str, str]]:
    """A star marks a gap that is beyond noise."""
    names = dict.fromkeys(name for one in result.subgroups for name in one.figures)
    return [
        {f"By {result.by}": one.value, "Examples": str(one.examples)}
        | {
            name.capitalize(): with_interval(one.figures.get(name), name not in ("cost", "error"))
            + " *" * (name in one.gaps)
            for name in names
        }
        for one in result.subgroups
    ]


def _verdict(result: Evaluation) -> str:
    """Return a sentence if the model does not clearly beat the plainest answer."""
    if result.baseline is None or result.decision:
        return ""
    low, high = (end - result.baseline for end in result.interval)
    plain, cure = "always giving the commonest class", ""
    if result.accuracy is None:
        low, high, plain = -high, -low, "always giving the mean of these labels"
    if high < 0:
        cure = " These examples may be unlike its own: label some like them, and train again."
    words = "worse than" if high < 0 else "not clearly better than"
    measure = "By its error" if result.accuracy is None else "By its accuracy"
    return f" {measure}, the model is {words} {plain}.{cure}" * (low <= 0)


def evaluation_sentences(result: Evaluation, names: tuple[str, str]) -> list[str]:
    """`names` are those of the model and of the one that it is compared with."""
    tested = (
        f"on {counted(result.examples, 'example')}{baseline_text(result.accuracy, result.baseline)}"
    )
    if result.accuracy is None:
        first = (
            f"The root mean square error is {amount(result.error)} ({amounts(result.interval)}) "
            f"{tested}. R² is {number(result.r_squared, 2)}, and the 90% intervals held "
            f"{percent(result.coverage)}."
        )
    else:
        first = (
            f"Accuracy is {percent(result.accuracy)} ({span(result.interval)}) {tested}. Balanced "
            f"accuracy is {percent(result.balanced_accuracy)}, and the log loss is "
            f"{number(result.log_loss)}."
        )
    first += _verdict(result)
    if named := result.decision:
        score = "" if named.costs else f" The F1 score is {percent(named.f1.value)}."
        first = f"{decision_text(named)}{score} {first}"
    elif one := result.by_class.get(result.positive or ""):
        recall, precision = percent(one.recall), percent(one.precision)
        first += f" For {result.positive!r}, recall is {recall} and precision is {precision}."
    if result.auc is not None:
        auc, precision = number(result.auc), number(result.average_precision)
        first += f" AUC is {auc}, and average precision is {precision}."
    promised = [result.guarantee.message] if result.guarantee else []
    promised += _gap_sentence(result)
    if result.comparison:
        return [f"{names[0]}: {first}", _difference_sentence(result.comparison, names), *promised]
    return [first, *promised]


def _excerpt(text: str | None) -> str:
    """Return the start of a text or of a table's row, in whole words."""
    return textwrap.shorten("; ".join((text or "").splitlines()), 50, placeholder="…")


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
        [one.place, _excerpt(one.text), one.label, one.predicted] for one in result.mistakes[:8]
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
        *([table_of(subgroup_rows(result))] if result.subgroups else []),
    ]
    return "\n\n".join([*parts, _lines(evaluation_sentences(result, names))])


def findings_sentence(found: Findings) -> str:
    counts = [
        (found.suspects, "label", " to look at again"),
        (found.misspelt, "misspelt class", ""),
        (found.conflicts, "group", " of copies with different labels"),
        (found.copies, "other group", " of copies"),
    ]
    parts = [counted(len(some), thing) + rest for some, thing, rest in counts if some]
    if found.unfamiliar_share:
        parts.append(f"about {found.unfamiliar_share:.0%} of the pool that fits no class")
    if parts:
        return f"In {found.target}, the checks found {'; '.join(parts)}."
    doubted = " The most doubted labels are still worth reading." * bool(found.most_doubted)
    return f"In {found.target}, the checks found no clear fault.{doubted}"


def findings_text(found: Findings) -> str:
    suspects = [
        [one.place, one.label, one.suggested_label, f"{one.doubt:.0%}", _excerpt(one.text)]
        for one in max(found.suspects, found.most_doubted, key=len)
    ]
    parts = schema_text(found.schema)
    parts += _top(["Most doubted", "Label", "Suggested", "Doubt", ""], suspects, len(suspects), 40)
    for kind, some in found.places.items():
        parts += _top([kind.title()], [[some_of(names, 4, "; ")] for names in some], len(some))
    return "\n\n".join([*parts, _lines([findings_sentence(found)])])


def drift_rows(found: Drift) -> list[list[str]]:
    outlook = "Unknown, until some of these are labelled"
    if found.interval is not None:
        outlook = expectation(found.expected_accuracy, found.expected_error, found.interval)
    share = found.unfamiliar_share
    return [
        ["Examples", str(found.examples)],
        ["Input risk", f"{found.input_risk:.4g}, against a floor of {found.floor:.4g}"],
        ["Output risk", f"{found.output_risk:.3g} (how far the mix of predictions has moved)"],
        *([] if share is None else [["Unfamiliar share", percent(share)]]),
        ["Expect", outlook],
    ]


def drift_sentences(found: Drift) -> list[str]:
    if not found.drifted:
        return ["No drift was found."]
    cure = "Label some of them, and train with them as the target."
    if not found.columns:
        return [f"The examples have drifted. {cure}"]
    first = found.columns[0]
    return [
        f"The examples have drifted, most harmfully in {first.column!r}. {first.detail}",
        f"If that is a fault in the data, mend it. If not, {cure.lower()}",
    ]


def drift_text(found: Drift) -> str:
    header, *rows = drift_rows(found)
    columns = [
        [one.column, one.change, percent(one.importance), one.detail] for one in found.columns
    ]
    changed = _top(["Most harmful first", "Change", "Matters", ""], columns, len(columns))
    return "\n\n".join([table(header, rows), *changed, _lines(drift_sentences(found))])
