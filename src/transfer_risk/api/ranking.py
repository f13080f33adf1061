"""Forecast the best plan for a target, rank its sources, and show both on a page."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from transfer_risk.api.answering import answer
from transfer_risk.api.arguments import Request, Sources, require_fraction
from transfer_risk.api.evaluation import with_pictures, worst_mistakes
from transfer_risk.api.kept_fits import keep_fit
from transfer_risk.core.arrays import Subset
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import SettingsLike
from transfer_risk.core.storage import write_text
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Shares
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport
from transfer_risk.modalities.reading import Data
from transfer_risk.paper.interface import (
    Score,
    SourceRisks,
    by_content,
    descent_figure,
    with_published,
)
from transfer_risk.reporting.advice import IN_PYTHON, Directions
from transfer_risk.reporting.answers import Ranking
from transfer_risk.reporting.page import (
    Album,
    ShownMistakes,
    TargetReport,
    match_pictures,
    report_page,
)

Estimator = Literal["calibrated", "paper"]


def held_out_mistakes(planner: Planner) -> ShownMistakes:
    fit, target = planner.fit(planner.best), planner.task.target
    if not len(fit.held_out_rows):
        return []
    return with_pictures(target, worst_mistakes(target, fit.held_out_rows, fit.judgement.marks()))


def _album(data: Dataset, transport: ImageTransport = IDENTITY) -> Album:
    order = by_content(data)
    return Album(transport(Subset(data.pixels, order)), [data.name_of(row) for row in order])


def image_matches(risks: SourceRisks) -> dict[str, Any]:
    matches, target = {}, risks.task.target
    for source in risks.task.sources if len(risks.task.classes) > 1 else ():
        risk = risks.of(source)
        if risk.input and source.whole.data and target.modality.has_pixels:
            albums = _album(source.whole.data), _album(target, risk.transport)
            matches[source.name] = match_pictures(
                *albums, risk.input.cheapest, risk.input.costliest
            )
    return matches


def _write_report(
    path: Path, ranking: Ranking, risks: SourceRisks, request: dict[str, str]
) -> None:
    planner, task, figures = risks.planner, risks.task, {}
    runs = [
        {"source": source.name, "target": ranking.target, "curve": output.curve}
        for source in task.sources
        if ranking.class_shares and (output := risks.of(source).output)
    ]
    if runs:
        figures["The output risk after each step of the descent."] = descent_figure(runs)
    shares = {name: round(share, 4) for name, share in ranking.class_shares.items()}
    runs_a_network = any(encoder.backbone.sha256 for encoder in planner.best.encoders)
    settings = {
        "data": request,
        "estimator": ranking.estimator,
        "class_shares": {ranking.class_shares_origin: shares},
        "runtime": asdict(task.workspace.extractor.runtime) if runs_a_network else None,
        "weights_sha256": {one.name: one.backbone.sha256 for one in planner.best.encoders},
    } | task.settings.model_dump()
    section = TargetReport(ranking, held_out_mistakes(planner), image_matches(risks))
    write_text(path, report_page([section], [section], figures, settings))


def rank(
    target: Data | None,
    sources: Sources = None,
    *,
    unlabelled: Data | None = None,
    shares: Shares = None,
    estimator: Estimator = "calibrated",
    scores: bool | Mapping[str, Score] = False,
    risks: bool = True,
    goal: float | None = None,
    outcome: str | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    time_column: str | None = None,
    domain_column: str | None = None,
    target_domain: str | None = None,
    positive: str | None = None,
    costs: Mapping[str, float] | None = None,
    method: str | None = None,
    effort: str | None = None,
    encoders: Sequence[str] | None = None,
    describe: Mapping[str, str] | None = None,
    report: str | Path | None = None,
    directions: Directions = IN_PYTHON,
    settings: SettingsLike = None,
) -> Ranking:
    """Return the plan that `train` would build, its forecast, and the sources, best first.

    The arguments are those of `train`, and these.

    Args:
        estimator: `calibrated` ranks the sources on the expected error after transfer, and `paper`
            on C(input risk, output risk).
        scores: Whether to add the published scores, or functions of a `Pair` by name, which are
            taken beside those.
        risks: Whether to take the paper's risks, which is much of the time.
        goal: An accuracy, for which to say how many more labels it takes.
        report: Where to write a page.
        directions: Each action's decision and command, for `steps`. By default they are Python's.
    """
    request = Request.of(locals())
    if estimator not in ("calibrated", "paper"):
        raise InputError(f"The estimator is {estimator!r}. Choose calibrated or paper.")
    if not risks and (scores or report or estimator == "paper"):
        raise InputError(
            "The scores, the page and the paper's estimator need the risks. Keep them."
        )
    require_fraction("The goal", goal)
    if not isinstance(scores, bool | Mapping):
        raise InputError("scores must be True, or name your functions, as in {'mine': function}.")
    wanted = with_published({} if isinstance(scores, bool) else scores) if scores else None
    task = request.read(uses_backbone=estimator == "paper")
    [page] = request.outputs(task, report)
    found = SourceRisks(task, estimator == "paper")
    ranking = task.workspace.signed(answer(found, directions, goal, wanted, risks))
    keep_fit(task, found.planner)
    if page is not None:
        _write_report(page, ranking, found, request.paths())
    return ranking
