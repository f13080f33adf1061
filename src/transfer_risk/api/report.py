"""The page for one ranking."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.api.evaluation import with_pictures, worst_mistakes
from transfer_risk.api.planning import TaskPlanner
from transfer_risk.core.arrays import Subset
from transfer_risk.core.storage import write_text
from transfer_risk.engine.dataset import Dataset
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport
from transfer_risk.outcomes.classes import softmax
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.paper.interface import RiskPlanner, by_content, descent_figure
from transfer_risk.reporting.answers import Ranking
from transfer_risk.reporting.page import Album, Section, ShownMistakes, match_pictures, report_page


def held_out_mistakes(planner: TaskPlanner) -> ShownMistakes:
    if not isinstance(planner, RiskPlanner):
        fit, target = planner.fit(planner.best), planner.task.target
        values = planner.values[fit.rows]
        marks = Marks(values, values - fit.residuals, 0 * values, fit.residuals**2)
        return with_pictures(target, worst_mistakes(target.domain, fit.rows, marks))
    task, expected = planner.task, planner.forecast(planner.best)
    held, names = expected.trial.held_out, np.array(task.classes, object)
    chances = softmax(expected.estimate.factor * expected.trial.logits[held])
    labels = names[expected.trial.labels[held]]
    predicted = names[chances.argmax(1)]
    marks = Marks(labels, predicted, chances.max(1), 1.0 * (labels != predicted))
    mistakes = worst_mistakes(task.target.domain, task.sample.rows[held], marks)
    return with_pictures(task.target, mistakes)


def _album(data: Dataset, transport: ImageTransport = IDENTITY) -> Album:
    order = by_content(data)
    return Album(transport(Subset(data.pixels, order)), [data.domain.name_of(row) for row in order])


def image_matches(planner: TaskPlanner) -> dict[str, Any]:
    if not isinstance(planner, RiskPlanner):
        return {}
    matches, target = {}, planner.task.target
    for source in planner.task.sources:
        risk = planner.risks(source)
        if risk.input and source.whole.data and target.modality.has_pixels:
            albums = _album(source.whole.data), _album(target, risk.transport)
            matches[source.name] = match_pictures(
                *albums, risk.input.cheapest, risk.input.costliest
            )
    return matches


def write_report(
    path: Path, ranking: Ranking, planner: TaskPlanner, request: dict[str, str]
) -> None:
    task, figures = planner.task, {}
    runs = [
        {"source": source.name, "target": ranking.target, "curve": output.curve}
        for source in task.sources
        if isinstance(planner, RiskPlanner) and (output := planner.risks(source).output)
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
    section = Section(ranking, held_out_mistakes(planner), image_matches(planner))
    write_text(path, report_page([section], [section], figures, settings))
