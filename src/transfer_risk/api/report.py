"""The page for one ranking."""

from dataclasses import asdict
from pathlib import Path

from transfer_risk.data.storage import write_text
from transfer_risk.engine.assessment import Assessed
from transfer_risk.engine.workspace import Domain, Workspace
from transfer_risk.reporting.answers import Ranking
from transfer_risk.reporting.figures import curves
from transfer_risk.reporting.page import Album, match_pictures, render_page
from transfer_risk.reporting.style import png
from transfer_risk.reporting.summary import curve_rows


def write_report(
    path: Path,
    ranking: Ranking,
    assessed: list[Assessed],
    workspace: Workspace,
    target: Domain,
    request: dict[str, str],
) -> None:
    pictures, runs, weights = {}, [], {}
    for one in assessed:
        source, risk = one.option.source, one.input_risk
        runs.append({"source": source.name, "target": target.name, "curve": one.output_risk.curve})
        weights[source.name] = source.model.backbone.sha256
        if risk and source.domain and target.listings:
            theirs, ours = workspace.pixels(source.domain), workspace.pixels(target)
            albums = Album(theirs, theirs.names), Album(one.option.transport(ours), ours.names)
            pictures[source.name, target.name] = match_pictures(
                *albums, risk.cheapest, risk.costliest
            )
    descent = curves(curve_rows(runs, "curve", "risk", 0), "risk", "Output risk on the pool")
    settings = {
        "data": request,
        "estimator": ranking.estimator,
        "class_shares": {
            ranking.class_shares_origin: {k: round(v, 4) for k, v in ranking.class_shares.items()}
        },
        "runtime": asdict(workspace.runtime),
        "weights_sha256": weights,
    } | workspace.settings.model_dump()
    figures = {"The output risk after each step of the descent.": png(descent)}
    write_text(path, render_page([ranking], pictures, figures, settings))
