"""Forecast the best plan for a target, and rank its sources."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from transfer_risk.api.answering import answer
from transfer_risk.api.arguments import Request, Sources, require_fraction
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import SettingsLike
from transfer_risk.engine.shares import Shares
from transfer_risk.modalities.reading import Data
from transfer_risk.paper.interface import SourceRisks
from transfer_risk.reporting.advice import Directions, in_python
from transfer_risk.reporting.answers import Ranking

Estimator = Literal["calibrated", "paper"]


def rank(
    target: Data | None,
    sources: Sources = None,
    *,
    unlabelled: Data | None = None,
    shares: Shares = None,
    estimator: Estimator = "calibrated",
    scores: bool = False,
    risks: bool = True,
    goal: float | None = None,
    outcome: str | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    time_column: str | None = None,
    domain_column: str | None = None,
    target_domain: str | None = None,
    positive: str | None = None,
    method: str | None = None,
    effort: str | None = None,
    encoders: Sequence[str] | None = None,
    describe: Mapping[str, str] | None = None,
    report: str | Path | None = None,
    directions: Directions = in_python,
    settings: SettingsLike = None,
) -> Ranking:
    """Return the plan that `train` would build, its forecast, and the sources, best first.

    The arguments are those of `train`, and these.

    Args:
        estimator: `calibrated` ranks the sources on the expected error after transfer, and `paper`
            on C(input risk, output risk).
        scores: Whether to add the published rival scores.
        risks: Whether to take the paper's risks, which is much of the time.
        goal: An accuracy, for which to say how many more labels it takes.
        report: Where to write a page.
        directions: A function that spells the commands of `steps`. By default they are Python's.
    """
    request = Request.of(locals())
    if estimator not in ("calibrated", "paper"):
        raise InputError(f"The estimator is {estimator!r}. Choose calibrated or paper.")
    if not risks and (scores or report or estimator == "paper"):
        raise InputError(
            "The scores, the page and the paper's estimator need the risks. Keep them."
        )
    require_fraction("The goal", goal)
    task = request.read(uses_backbone=estimator == "paper")
    [page] = request.outputs(task, report)
    found = SourceRisks(task, estimator == "paper")
    ranking = task.workspace.signed(answer(found, directions, goal, scores, risks))
    if page is not None:
        from transfer_risk.api.report import write_report  # matplotlib is slow to load

        write_report(page, ranking, found, request.paths())
    return ranking
