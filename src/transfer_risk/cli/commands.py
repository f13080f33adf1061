"""Each command calls its counterpart in the API, and returns the result as data and as text."""

import shlex
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import transfer_risk as api
from transfer_risk.cli import values
from transfer_risk.reporting.answers import ranking_text
from transfer_risk.reporting.text import csv_text, number, printable, table

Output = tuple[dict[str, Any], str]


def rank(arguments: Namespace) -> Output:
    options = {
        "unlabelled": arguments.unlabelled,
        "shares": values.shares(arguments.shares),
        "estimator": arguments.estimator,
        "scores": arguments.scores,
        "report": values.output_file(arguments.report),
        "settings": values.settings(arguments),
    }
    ranking = api.rank(arguments.target, values.named_sources(arguments.source), **options)
    return asdict(ranking), ranking_text(ranking)


def distance(arguments: Namespace) -> Output:
    result = api.distance(arguments.a, arguments.b, settings=values.settings(arguments))
    # The usual answer has just the two keys; the others appear when they have something to say.
    data = {key: value for key, value in asdict(result).items() if value not in (0, "exact")}
    risk = number(result.input_risk, 6)
    if result.method == "estimate":
        data["standard_error"] = result.standard_error
        risk += f" ± {result.standard_error:.6f} (estimated from subsamples, which errs upward)"
    text = table(["Input risk", "Images in A", "Images in B"], [[risk, *map(str, result.images)]])
    return {"input_risk": result.input_risk} | data, text


def train(arguments: Namespace) -> Output:
    output, settings = values.output_file(arguments.output), values.settings(arguments)
    model = api.train(
        arguments.target,
        arguments.source,
        unlabelled=arguments.unlabelled,
        shares=values.shares(arguments.shares),
        output=output,
        seed=arguments.seed,
        settings=settings,
    )
    facts = {"model": str(output), "classes": len(model.head.classes), **model.provenance}
    rows = [[key, number(v, 4) if isinstance(v, float) else str(v)] for key, v in facts.items()]
    return facts | {"classes": model.head.classes}, table(rows[0], rows[1:])


def predict(arguments: Namespace) -> Output:
    values.output_file(arguments.output)
    settings = values.settings(arguments)
    found = api.predict(
        arguments.model, arguments.images, weights=arguments.weights, settings=settings
    )
    rows = [
        {"path": path, "label": label, "probability": round(float(row.max()), 6)}
        for path, label, row in zip(found.paths, found.labels, found.probabilities, strict=True)
    ]
    return {"predictions": rows, "skipped": found.skipped}, csv_text(rows, list(rows[0])).rstrip(
        "\n"
    )


def adapt(arguments: Namespace) -> Output:
    settings = values.settings(arguments)
    result = api.adapt(arguments.source, arguments.target, settings=settings)
    rows = [
        [c.transport, *map(number, (c.input_risk, c.floor, c.ratio)), "yes" if c.passed else "no"]
        for c in result.checks
    ]
    header = ["Transport", "Input risk", "Floor", "Ratio", "At the floor"]
    return asdict(result), f"{table(header, rows)}\n\n{result.verdict}"


def regress(arguments: Namespace) -> Output:
    ranking = api.regress(
        arguments.target,
        values.named_sources(arguments.source),
        arguments.label,
        ignore=arguments.ignore,
        decimal_comma=arguments.decimal_comma,
    )
    rows = [
        [
            source.name,
            *(f"{x:.4g}" for x in (source.regret, source.risk, source.kl_risk)),
            str(source.rows),
        ]
        for source in ranking
    ]
    # JSON has no infinity.
    data = [{k: None if v == float("inf") else v for k, v in asdict(s).items()} for s in ranking]
    header = ["Source", "Regret", "Risk (lower bound)", "KL risk", "Rows"]
    return {"sources": data}, table(header, rows)


def init(arguments: Namespace) -> Output:
    study = api.init_study(
        arguments.folder,
        values.pairs(arguments.domain, "--domain", "NAME=PATH"),
        example=arguments.example,
        sources=arguments.source,
        targets=arguments.target,
    )
    return {
        "study": str(study)
    }, f"Wrote the study. Next: cd {shlex.quote(str(study))} && dvc repro"


def upgrade(arguments: Namespace) -> Output:
    changed = api.upgrade_study(arguments.folder)
    return {"changed": changed}, "Upgraded. Run `dvc repro`." if changed else "Already up to date."


def compare(arguments: Namespace) -> Output:
    figure = values.output_file(arguments.figure) or Path(
        arguments.folder, "dvc_plots/experiments.png"
    )
    result = api.compare(arguments.folder, revision=arguments.rev, figure=figure)
    lines = []
    if runs := result.experiments:
        rows = [
            [r.name, *map(str, r.params.values()), *map(number, r.metrics.values())] for r in runs
        ]
        lines = [
            table(["Experiment", *runs[0].params, *runs[0].metrics], rows),
            "",
            f"Figure: {figure}",
        ]
    for title, names in (("Failed", result.failed), ("Not finished", result.unfinished)):
        if names:
            lines.append(printable(f"{title}: {', '.join(names)}. See `dvc queue logs NAME`."))
    return asdict(result), "\n".join(lines)


def diff(arguments: Namespace) -> Output:
    review = api.diff(arguments.base, arguments.folder)
    return asdict(review), review.markdown
