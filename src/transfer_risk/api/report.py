"""The page for one ranking."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from transfer_risk.api.evaluation import with_pictures, worst_mistakes
from transfer_risk.core.arrays import Subset
from transfer_risk.core.storage import write_text
from transfer_risk.engine.planner import Planner
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport
from transfer_risk.paper.interface import SourceRisks, by_content, descent_figure
from transfer_risk.reporting.answers import Ranking
from transfer_risk.reporting.page import Album, Section, ShownMistakes, match_pictures, report_page


def held_out_mistakes(planner: Planner) -> ShownMistakes:
    fit, target = planner.fit(planner.best), planner.task.target
    if not len(fit.held_out_rows):
        return []
    return with_pictures(target, worst_mistakes(target, fit.held_out_rows, fit.marks()))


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


def write_report(path: Path, ranking: Ranking, risks: SourceRisks, request: dict[str, str]) -> None:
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
    section = Section(ranking, held_out_mistakes(planner), image_matches(risks))
    write_text(path, report_page([section], [section], figures, settings))
