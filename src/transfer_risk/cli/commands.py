"""Each command calls its counterpart in the API, and returns the result as data and as text."""

import shlex
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import transfer_risk as api
from transfer_risk.cli import values
from transfer_risk.cli.options import FLAGS
from transfer_risk.core.wording import counted, printable
from transfer_risk.reporting.advice import on_command_line
from transfer_risk.reporting.terminal import (
    drift_text,
    evaluation_text,
    findings_text,
    predictions_text,
    ranking_text,
    weights_text,
)
from transfer_risk.reporting.text import amount, amounts, number, percent, span, table

Output = tuple[dict[str, Any] | None, str]


def _task(arguments: Namespace) -> dict[str, Any]:
    return {
        "target": values.joined(arguments.target),
        "sources": values.named_sources(arguments.source),
        "unlabelled": values.joined(arguments.unlabelled),
        "shares": values.shares(arguments.shares),
        "settings": values.settings(arguments),
    }


def rank(arguments: Namespace) -> Output:
    shared = ["target", "unlabelled", "shares", "params", "class_map", "describe", *FLAGS]
    shared.remove("settings.input_risk.method")
    names = values.named_sources(arguments.source)
    sources = {
        name: values.flag("--source", text)
        for name, text in zip(names, arguments.source, strict=True)
    }
    directions = on_command_line(values.flags_of(arguments, shared), sources)
    options = values.given(arguments, "estimator", "scores", "risks", "goal", "report")
    ranking = api.rank(**_task(arguments), **options, directions=directions)
    return asdict(ranking), ranking_text(ranking)


def check(arguments: Namespace) -> Output:
    found = api.check(**_task(arguments), report=arguments.report)
    return asdict(found), findings_text(found)


def monitor(arguments: Namespace) -> Output:
    new = values.joined(arguments.new)
    found = api.monitor(arguments.model, new, settings=values.settings(arguments))
    problems = ["The examples have drifted."] * (found.drifted and arguments.fail_on_drift)
    return asdict(found) | {"problems": problems}, drift_text(found)


def label(arguments: Namespace) -> Output:
    api.label(
        **_task(arguments),
        **values.given(arguments, "output", "goal", "precision", "port", "browser", "seed"),
    )
    return {}, "Every label is saved."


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
    model = api.train(**_task(arguments), **values.given(arguments, "output", "seed"))
    facts, output = model.provenance, Path(arguments.output).expanduser()
    rows = [
        ["Classes", str(len(model.classes) or "none, since the outcome is a number")],
        ["Labelled examples", str(facts["labelled_images"])],
        ["Method", facts["method"]],
        ["Learners", weights_text(facts["members"])],
        ["Sources", weights_text(facts["sources"])],
        ["Encoders", weights_text(facts["encoders"])],
        *([["Transport", name]] if (name := facts["input_transport"]) != "identity" else []),
        *([["Skipped", str(facts["skipped"])]] if facts["skipped"] else []),
    ]
    forecast = model.forecast
    assert forecast is not None
    title, show, ends = ("accuracy", percent, span) if model.classes else ("error", amount, amounts)
    rows.append([f"Expected {title}", f"{show(forecast.value)} ({ends(forecast.interval)})"])
    rows.append(
        ["The commonest class" if model.classes else "The mean's error", show(forecast.baseline)]
    )
    data = {"model": str(output), "classes": model.classes, **facts}
    return data, table(["Model", str(output)], rows)


def label_next(arguments: Namespace) -> Output:
    options = values.given(arguments, "count", "random", "output", "page", "seed")
    found = api.label_next(**_task(arguments), **options)
    data = asdict(found)
    sheet = data.pop("sheet")
    if arguments.output is None:
        return data, sheet.rstrip("\n")
    where = f", or open {arguments.page} and save the CSV from there" if arguments.page else ""
    then = (
        "give that file to `evaluate`"
        if arguments.random
        else "pass that file as a further --target"
    )
    wrote = f"Wrote {counted(len(found.indices), 'example')} to {arguments.output}."
    return data, printable(f"{wrote} Fill in its label column{where}. Then {then}.")


def predict(arguments: Namespace) -> Output:
    """Its answer is printed as it would be written, so it is text in either form."""
    found = api.predict(
        arguments.model,
        values.joined(arguments.images),
        **values.given(arguments, "abstain", "reject_unfamiliar", "weights", "output"),
        as_json=arguments.json,
        settings=values.settings(arguments),
    )
    if arguments.output:
        return None, ""
    return None, predictions_text(found, arguments.reject_unfamiliar, arguments.json)


def evaluate(arguments: Namespace) -> Output:
    result = api.evaluate(
        **values.given(arguments, "model", "data", "precision", "mistakes", "report"),
        against=arguments.other,
        unlabelled=values.joined(arguments.unlabelled),
        settings=values.settings(arguments),
    )
    return asdict(result), evaluation_text(result, (arguments.model, arguments.other))


def embed(arguments: Namespace) -> Output:
    data, output = values.joined(arguments.data), arguments.output
    features = api.embed(data, arguments.model, output=output, settings=values.settings(arguments))
    rows, width = features.shape
    text = f"Wrote {counted(rows, 'row')} of {counted(width, 'feature')} to {output}."
    return {"output": output, "examples": rows, "width": width}, printable(text)


def export(arguments: Namespace) -> Output:
    path = api.export(arguments.model, arguments.output, features_only=arguments.features_only)
    return {"output": str(path)}, printable(f"Wrote {path}.")


def cache(arguments: Namespace) -> Output:
    if arguments.action == "clear":
        api.clear_cache()
    info = api.cache_info()
    rows = [["Size", f"{info.size / 1e6:,.1f} MB of {info.limit / 1e6:,.0f} MB"]]
    rows += [[f"Entries of {kind}", str(count)] for kind, count in info.entries.items()]
    return asdict(info), table(["Folder", info.folder], rows)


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
        tests=values.pairs(arguments.test, "--test", "NAME=PATH"),
        unlabelled=values.pairs(arguments.unlabelled, "--unlabelled", "NAME=PATH"),
        columns=values.settings(arguments).columns.model_dump(exclude_none=True),
        replay=arguments.replay,
    )
    text = f"Wrote the study. Next: cd {shlex.quote(str(study))} && dvc repro"
    return {"study": str(study)}, text


def upgrade(arguments: Namespace) -> Output:
    changed = api.upgrade_study(arguments.folder)
    return {"changed": changed}, "Upgraded. Run `dvc repro`." if changed else "Already up to date."


def unlock(arguments: Namespace) -> Output:
    from transfer_risk.study.commands import clear_broken_lock

    clear_broken_lock(Path(arguments.folder).expanduser())
    return {}, "No broken lock is left."


def compare(arguments: Namespace) -> Output:
    from transfer_risk.api.arguments import output_paths  # slow to load

    [chosen] = output_paths([], arguments.figure)
    figure = chosen or Path(arguments.folder, "dvc_plots/experiments.png")
    result = api.compare(arguments.folder, revision=arguments.rev, figure=figure)
    lines = []
    if runs := result.experiments:
        rows = [
            [
                r.name,
                *map(str, r.params.values()),
                *(number(r.metrics.get(k)) for k in runs[0].metrics),
            ]
            for r in runs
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
