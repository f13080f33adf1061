"""Tables in which users' names stay text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tabulate import tabulate

from transfer_risk.core.wording import printable
from transfer_risk.outcomes.results import DecisionFigures, Difference, Estimate, ShortList
from transfer_risk.reporting.answers import PlanForecast, RankedSource, Ranking


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}%"


def span(interval: Sequence[float]) -> str:
    return f"{100 * interval[0]:.0f} to {100 * interval[1]:.0f}%"


def amount(value: float | None) -> str:
    """Return a measured number to three figures, or in full if it is large."""
    return "-" if value is None else f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def amounts(interval: Sequence[float]) -> str:
    return " to ".join(map(amount, interval))


def expectation(accuracy: float | None, error: float | None, interval: Sequence[float]) -> str:
    if accuracy is None:
        return f"an error of about {amount(error)} ({amounts(interval)})"
    return f"about {accuracy:.0%} accuracy ({span(interval)})"


def baseline_text(accuracy: float | None, baseline: float | None) -> str:
    """Return the end of a sentence on an accuracy or, if that is None, on an error."""
    if baseline is None:
        return ""
    if accuracy is None:
        return f", where always giving the mean has {amount(baseline)}"
    return f", where always giving the commonest class has {baseline:.0%}"


def with_interval(figure: Estimate | None, is_share: bool = True) -> str:
    if figure is None:
        return "-"
    if is_share:
        return f"{figure.value:.0%} ({span(figure.interval)})"
    return f"{amount(figure.value)} ({amounts(figure.interval)})"


def rule_text(figures: DecisionFigures) -> str:
    """Say how the labels are chosen."""
    if figures.costs:
        costs = ", ".join(f"{name!r} costs {cost:g}" for name, cost in figures.costs.items())
        return f"Each label has the least expected cost, where missing {costs}."
    if figures.threshold is None:
        return "Each label is the likeliest class."
    return f"The label is {figures.positive!r} from a probability of {figures.threshold:g}."


def decision_text(figures: DecisionFigures) -> str:
    """Return the rule, and what it brings."""
    name, parts = repr(figures.positive), [rule_text(figures)]
    if figures.cost:
        parts.append(
            f"An example costs {with_interval(figures.cost, False)} on average, where always "
            f"giving the cheapest label costs {amount(figures.baseline)}."
        )
    if figures.precision is None:
        return " ".join([*parts, f"The label {name} is never given."])
    recall, precision = map(with_interval, (figures.recall, figures.precision))
    return " ".join([*parts, f"For {name}, recall is {recall} and precision is {precision}."])


def other_text(found: Difference) -> str:
    """Return the figure of the model that another was compared with."""
    if found.measure in ("cost", "error"):
        return f"{'a cost' if found.measure == 'cost' else 'an error'} of {amount(found.other)}"
    return f"{'an F1 score of ' * (found.measure == 'f1')}{percent(found.other)}"


def short_list_text(found: ShortList) -> str:
    low, high = found.catches.interval
    return (
        f"These are the {found.count:,} likeliest of {found.examples:,} to be {found.positive!r}. "
        f"Expect to catch about {found.catches.value:,.0f} ({low:,.0f} to {high:,.0f}), of about "
        f"{found.in_all:,.0f} in all."
    )


def method_title(method: str) -> str:
    return "the paper's head" if method == "head" else "a stack of plain learners"


def points(change: float | None) -> str:
    return "-" if change is None else f"{round(100 * change, 1) + 0:+.1f}"


def change_cells(old: float | None, new: float | None) -> list[str]:
    change = "-" if old is None or new is None else f"{new - old:+.4f}"
    return [number(old, 4), number(new, 4), change]


def escape_markdown(text: str) -> str:
    # An underscore inside a word has no meaning, and is common in names.
    return re.sub(r"[\\`*\[\]<>|$~&@]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], markdown: bool = False) -> str:
    clean = escape_markdown if markdown else printable
    cells = [[clean(cell) for cell in row] for row in rows]
    style = "github" if markdown else "simple"
    return tabulate(cells, [clean(cell) for cell in header], style, disable_numparse=True)


def whole_shares(weights: dict[str, float]) -> list[tuple[str, float]]:
    """Return the weights, largest first, as parts of a whole. What is left over is unused."""
    total = sum(weights.values())
    shares = sorted(((k, v / max(total, 1)) for k, v in weights.items()), key=lambda kv: -kv[1])
    return shares + [("(no source)", 1 - total)] * (bool(weights) and total < 0.99)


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


def score_table(ranking: Ranking) -> tuple[list[str], list[list[str]]]:
    """Return the header, and each score's value for each source and its time for them all."""
    sources = ranking.sources
    rows = [
        [
            name,
            *(number(source.scores[name]) for source in sources),
            number(sum(source.score_seconds[name] for source in sources)),
        ]
        for name in (sources[0].scores if sources else ())
    ]
    return ["Score (higher is better)", *(source.name for source in sources), "Seconds"], rows


def member_rows(plan: PlanForecast) -> list[dict[str, str]]:
    title, show = ("error", amount) if plan.expected_accuracy is None else ("accuracy", percent)
    return [
        {"Learner": name, f"Held-out {title}": show(one.score), "Weight": f"{one.weight:.0%}"}
        for name, one in sorted(plan.members.items(), key=lambda item: -item[1].weight)
    ]


def table_of(rows: Sequence[Mapping[str, str]], markdown: bool = False) -> str:
    """Return a table of rows that each give their cells by title."""
    return table(list(rows[0]), [list(row.values()) for row in rows], markdown)
