"""The answer for one target, as `rank` returns it and the report shows it."""

from dataclasses import dataclass, field
from typing import Any

from transfer_risk.reporting.text import number, percent, printable, table


@dataclass(frozen=True)
class RankedSource:
    """One candidate. Accuracies lie in [0, 1], and `interval` is meant to hold 90% of cases.

    `untuned_accuracy` is the source's own on the labelled images. `risk_by_class` and
    `confusions`, as (predicted, needed, share of images), say where the output risk lies.
    """

    name: str
    input_risk: float | None
    output_risk: float
    transfer_risk: float
    expected_accuracy: float
    interval: tuple[float, float]
    verdict: str | None
    input_transport: str = "identity"
    input_risk_method: str | None = None
    input_risk_standard_error: float | None = None
    untuned_accuracy: float | None = None
    names_look_shuffled: bool = False
    risk_by_class: dict[str, float] = field(default_factory=dict)
    confusions: list[tuple[str, str, float]] = field(default_factory=list)
    scores: dict[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Ranking:
    """The sources, best first, and what the ranking rests on."""

    target: str
    sources: list[RankedSource]
    advice: str
    estimator: str
    target_only_accuracy: float | None = None
    class_shares: dict[str, float] = field(default_factory=dict)
    class_shares_origin: str = "counted"
    notes: list[str] = field(default_factory=list)
    skipped: int = 0


def span(interval: tuple[float, float]) -> str:
    return f"{100 * interval[0]:.0f} to {100 * interval[1]:.0f}%"


def advise(best: RankedSource, alone: float | None) -> str:
    """Return one sentence on the first source, given the expected accuracy of the target alone."""
    expected = f"about {best.expected_accuracy:.0%} accuracy ({span(best.interval)})"
    name = best.name + (", whose class names do not fit yours" if best.names_look_shuffled else "")
    if best.verdict is None:
        return f"Use {name}: expect {expected}, and label a few images per class to check that."
    if alone is None:
        return (
            f"Start with {name}: expect {expected}, but add unlabelled images or a second label "
            "per class to learn whether it beats training on the target alone."
        )
    if best.verdict == "transfer":
        return f"Transfer from {name}: expect {expected}, against {alone:.0%} without a source."
    if best.verdict == "no_gain":
        return f"Train on the target alone: expect {alone:.0%}, against {expected} from {name}."
    return (
        f"Try both {name}, at {expected}, and the target alone, at {alone:.0%}: these labels "
        "cannot tell them apart."
    )


def ranking_rows(sources: list[RankedSource]) -> list[dict[str, Any]]:
    moved = any(source.input_transport != "identity" for source in sources)
    return [
        {"Source": source.name}
        | ({"Transport": source.input_transport} if moved else {})
        | {
            "Input risk": "~" * (source.input_risk_method == "estimate")
            + number(source.input_risk),
            "Output risk": number(source.output_risk),
            "Transfer risk": number(source.transfer_risk),
            "Expected": percent(source.expected_accuracy),
            "90% interval": span(source.interval),
            "Verdict": source.verdict or "-",
        }
        for source in sources
    ]


def ranking_text(ranking: Ranking) -> str:
    rows = ranking_rows(ranking.sources)
    parts = [table(list(rows[0]), [list(row.values()) for row in rows])]
    if names := list(ranking.sources[0].scores):
        header = ["Score (higher is better)", *(source.name for source in ranking.sources)]
        cells = [[name, *(number(s.scores[name]) for s in ranking.sources)] for name in names]
        parts.append(table(header, cells))
    parts.append("\n".join(map(printable, [*ranking.notes, ranking.advice])))
    return "\n\n".join(parts)
