"""The page for one ranking."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.api.evaluation import with_pictures, worst_mistakes
from transfer_risk.arrays import Subset
from transfer_risk.data.input_transports import IDENTITY, ImageTransport
from transfer_risk.data.storage import write_text
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.risks import by_content
from transfer_risk.engine.workspace import Dataset
from transfer_risk.methods.linear import softmax
from transfer_risk.reporting.answers import Ranking
from transfer_risk.reporting.page import Album, Section, ShownMistakes, match_pictures, report_page
from transfer_risk.reporting.summary import curve_rows


def held_out_mistakes(planner: Planner) -> ShownMistakes:
    task, expected = planner.task, planner.forecast(planner.best)
    held, names = expected.trial.held_out, np.array(task.classes, object)
    chances = softmax(expected.estimate.factor * expected.trial.logits[held])
    labels, predicted = names[expected.trial.labels[held]], names[chances.argmax(1)]
    rows = task.sample.rows[held]
    mistakes = worst_mistakes(task.target.domain, rows, labels, predicted, chances.max(1))
    return with_pictures(task.target, mistakes)


def _album(data: Dataset, transport: ImageTransport = IDENTITY) -> Album:
    order = by_content(data)
    return Album(transport(Subset(data.pixels, order)), [data.domain.name_of(row) for row in order])


def image_matches(planner: Planner) -> dict[str, Any]:
    matches, target = {}, planner.task.target
    for source in planner.task.sources:
        risk = planner.risks.of(source)
        if risk.input and source.data and target.kind == "images":
            albums = _album(source.data), _album(target, risk.transport)
            matches[source.name] = match_pictures(
                *albums, risk.input.cheapest, risk.input.costliest
            )
    return matches


def write_report(path: Path, ranking: Ranking, planner: Planner, request: dict[str, str]) -> None:
    from transfer_risk.reporting.figures import curves
    from transfer_risk.reporting.style import png

    task, figures = planner.task, {}
    runs = [
        {"source": source.name, "target": ranking.target, "curve": output.curve}
        for source in task.sources
        if (output := planner.risks.of(source).output)
    ]
    if runs:
        descent = curves(curve_rows(runs, "curve", "risk", 0), "risk", "Output risk on the pool")
        figures["The output risk after each step of the descent."] = png(descent)
    shares = {name: round(share, 4) for name, share in ranking.class_shares.items()}
    settings = {
        "data": request,
        "estimator": ranking.estimator,
        "class_shares": {ranking.class_shares_origin: shares},
        "runtime": None
        if task.target.kind == "features"
        else asdict(task.workspace.extractor.runtime),
        "weights_sha256": {one.name: one.backbone.sha256 for one in planner.best.encoders},
    } | task.settings.model_dump()
    section = Section(ranking, held_out_mistakes(planner), image_matches(planner))
    write_text(path, report_page([section], [section], figures, settings))
