"""Write the metrics, the plots and the page."""

from functools import cache
from typing import Any

from transfer_risk.core.storage import read_header, write_bytes, write_json, write_text
from transfer_risk.data.spreadsheet import csv_text
from transfer_risk.modalities.images.pixels import read_index, read_pixels
from transfer_risk.modalities.images.transports import ImageTransport
from transfer_risk.paper.replay import figures
from transfer_risk.paper.replay.rankings import (
    add_estimates,
    compare_scores,
    rankings,
    within_targets,
)
from transfer_risk.paper.replay.summary import (
    Row,
    curve_rows,
    group,
    headline,
    pair_rows,
    summarise,
)
from transfer_risk.paper.replay.tables import (
    CHOICE_LEGEND,
    choice_rows,
    choice_sentences,
    correlation_sentence,
    own_sentences,
    result_table,
)
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.answers import plan_headline, plan_table, read_answers
from transfer_risk.pipeline.params import Params
from transfer_risk.reporting.page import Album, TargetReport, match_pictures, report_page, versions
from transfer_risk.reporting.style import png

_CAPTIONS = {
    "within_targets": "Each pair's risk and accuracy, with its target's own means taken out.",
    "risk_vs_accuracy": "Each pair's transfer risk against the accuracy that its transfer reached.",
    "input_risk": "The input risk of each pair, which is how far apart their examples lie.",
    "descent": "The output risk after each step of the descent.",
    "training": "The loss on the target's labels while each source's head is transferred.",
}


def read_runs() -> list[Row]:
    stages = ("transfer_risk", "transfer", "scores")
    rows = [row for stage in stages for row in layout.read_results(stage)]
    runs: dict[tuple[str, str, int], Row] = {}
    for row in rows:
        runs.setdefault((row["source"], row["target"], row["seed"]), {}).update(row)
    for row in layout.read_results("own_scores"):
        runs[row["source"], row["target"], row["seed"]]["scores"] |= row["scores"]
    return list(runs.values())


def environment(domains: list[str]) -> dict[str, Any]:
    headers = {name: read_header(layout.features(name), layout.FEATURES) for name in domains}
    features = {
        name: header["runtime"] | {"weights_sha256": header["backbone"]["sha256"]}
        for name, header in headers.items()
    }
    return {"features": features, "versions": versions()}


@cache
def album(domain: str) -> Album:
    return Album(read_pixels(layout.pixels(domain)), read_index(layout.pixels(domain)).names)


def pictures(first: Row) -> Any:
    if not layout.has_pixels(first["target"]):
        return {}
    target = album(first["target"])
    moved = Album(ImageTransport(**first["transport"])(target.pixels), target.names)
    return match_pictures(album(first["source"]), moved, first["cheapest"], first["costliest"])


def write_plots(summary: Row, runs: list[Row]) -> dict[str, bytes]:
    pairs = pair_rows(summary)
    descent = curve_rows(runs, "descent", "output_risk", first_epoch=0)
    training = curve_rows(runs, "losses", "loss", first_epoch=1)
    write_text(layout.PLOTS / "pairs.csv", csv_text(pairs, list(pairs[0])))
    curve = ["source", "target", "epoch"]
    write_text(layout.PLOTS / "descent.csv", csv_text(descent, [*curve, "output_risk"]))
    write_text(layout.PLOTS / "training.csv", csv_text(training, [*curve, "loss"]))
    drawn = {
        "within_targets": figures.within_each_target(pairs),
        "risk_vs_accuracy": figures.risk_against_accuracy(pairs, summary["correlation"]),
        "input_risk": figures.input_risk_map(pairs),
        "descent": figures.curves(descent, "output_risk", "Output risk on the pool"),
        "training": figures.curves(training, "loss", "Training loss of the transfer"),
    }
    images = {name: png(figure) for name, figure in drawn.items()}
    for name, image in images.items():
        write_bytes(layout.PLOTS / f"{name}.png", image)
    return {_CAPTIONS[name]: image for name, image in images.items()}


def _score_seconds() -> dict[str, float]:
    """Return each score's time for all pairs and seeds. The risk's is that of its two stages."""
    found = layout.read_seconds("scores", "own_scores")
    risks = layout.read_seconds("input_risk", "output_risk")
    return found | ({"transfer_risk": sum(risks.values())} if len(risks) == 2 else {})


def _timing_sentence() -> str:
    """The paper also claims that the risk is quicker to find than the transfer is to run."""
    seconds = layout.read_seconds("input_risk", "output_risk", "transfer").values()
    if len(seconds) < 3:
        return "The stages were not timed on this machine."
    return (
        "The input risks took {:.1f} s and the output risks {:.1f} s. The full transfers took "
        "{:.1f} s, with those of each target alone.".format(*seconds)
    )


def write_report(params: Params) -> None:
    runs, estimates = read_runs(), layout.read_results("estimates")
    summary, machine = summarise(runs), environment(params.used_domains())
    add_estimates(summary, estimates)
    summary["own_scores"] = {name: score.function for name, score in params.scores.items()}
    summary["choice"] = within_targets(summary, runs)
    write_json(layout.METRICS / "summary.json", summary)
    answers, plans = read_answers()
    write_json(
        layout.METRICS / "headline.json",
        headline(summary) | (plan_headline(plans) if plans else {}),
    )
    write_json(layout.METRICS / "scores.json", compare_scores(summary, runs))
    write_json(layout.METRICS / "environment.json", machine)
    tables = [result_table(summary, markdown=True), *[plan_table(plans, True)] * bool(plans)]
    write_text(layout.METRICS / "table.md", "\n".join(tables))
    first = {pair: seeds[0] for pair, seeds in group(runs, "source", "target").items()}
    paper = [
        TargetReport(
            one,
            matches={s.name: pictures(first[s.name, one.target]) for s in one.sources},
            rows=rows,
        )
        for one, rows in rankings(summary, runs)
    ]
    settings = {"resolved": machine["features"]} | params.model_dump(
        exclude={"regression", "review"}
    )
    timing, choice = _timing_sentence(), choice_rows(summary, _score_seconds())
    verdicts = [*own_sentences(summary), *[choice_sentences(summary) for _ in choice[:1]]]
    lead = [" ".join(verdicts)] * bool(verdicts) + [CHOICE_LEGEND] * bool(choice)
    lead += [correlation_sentence(summary), timing]
    page = report_page(answers, paper, write_plots(summary, runs), settings, lead, choice)
    write_text(layout.PAGE, page)
    print("\n".join(tables), timing, f"Plots: {layout.PLOTS}/  Page: {layout.PAGE}", sep="\n")
