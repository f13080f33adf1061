"""The pages of `evaluate`, `check` and `monitor`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Evaluation
from transfer_risk.reporting.answers import Drift, Findings
from transfer_risk.reporting.charts import Chart
from transfer_risk.reporting.page import ShownMistakes, render
from transfer_risk.reporting.terminal import (
    drift_rows,
    drift_sentences,
    evaluation_sentences,
    findings_sentence,
    subgroup_rows,
)

_MOST_POINTS = 2000


def _scatter(marks: Marks) -> dict[str, Any]:
    """Return the actual and predicted numbers as parts of their common range."""
    points = np.c_[marks.labels, marks.predicted][:: 1 + len(marks.labels) // _MOST_POINTS]
    low, high = float(points.min()), float(points.max())
    return {
        "low": low,
        "high": high,
        "points": ((points - low) / (high - low or 1)).round(3).tolist(),
    }


def evaluation_page(
    name: str,
    result: Evaluation,
    mistakes: ShownMistakes,
    models: tuple[str, str],
    marks: Marks,
    columns: Mapping[str, float],
    charts: Sequence[Chart],
) -> str:
    """`columns` say how much each of a table's columns matters."""
    return render(
        "evaluation.html.jinja",
        name=name,
        result=result,
        mistakes=mistakes,
        columns=columns,
        charts=charts,
        subgroups=subgroup_rows(result),
        sentences=evaluation_sentences(result, models),
        scatter=_scatter(marks) if result.accuracy is None else None,
    )


def findings_page(
    findings: Findings, cards: Mapping[str, Any], columns: Mapping[str, float]
) -> str:
    """`cards` holds each kind of finding's groups, as their size and some of their examples."""
    summary = findings_sentence(findings)
    return render(
        "findings.html.jinja", findings=findings, cards=cards, columns=columns, summary=summary
    )


def drift_page(name: str, found: Drift) -> str:
    sentences, rows = drift_sentences(found), drift_rows(found)
    return render("drift.html.jinja", name=name, found=found, sentences=sentences, rows=rows)
