"""All that the rest of the product takes from the paper's framework."""

from collections.abc import Mapping, Sequence

from transfer_risk.paper.adaptation import Viability, viability
from transfer_risk.paper.regression import GaussianTask, gaussian_wasserstein_risk, regression_risk
from transfer_risk.paper.replay.summary import MEASURES, Row, curve_rows, headline, pair_rows
from transfer_risk.paper.risk.combination import combination
from transfer_risk.paper.risk.input import input_risk
from transfer_risk.paper.sources.pair import Score
from transfer_risk.paper.sources.risks import (
    SourceRisks,
    by_content,
    cached_input_risk,
    frozen_planner_of,
    planner_of,
)

__all__ = [
    "MEASURES",
    "GaussianTask",
    "Row",
    "Score",
    "SourceRisks",
    "Viability",
    "by_content",
    "cached_input_risk",
    "combination",
    "descent_figure",
    "frozen_planner_of",
    "gaussian_wasserstein_risk",
    "headline",
    "input_risk",
    "pair_rows",
    "planner_of",
    "regression_risk",
    "viability",
    "with_published",
]


def with_published(own: Mapping[str, Score]) -> dict[str, Score]:
    from transfer_risk.paper.sources.scorers import SCORERS, checked_scores  # slow to load

    return {**checked_scores(own), **SCORERS}


def descent_figure(runs: Sequence[Row]) -> bytes:
    """Return a PNG of the output risk's `curve` for each `source` and `target`."""
    from transfer_risk.paper.replay.figures import curves  # matplotlib is slow to load
    from transfer_risk.reporting.style import png

    rows = curve_rows(list(runs), "curve", "risk", 0)
    return png(curves(rows, "risk", "Output risk on the pool"))
