"""Each command calls its counterpart in the API, and returns the result as data and as text."""

import shlex
import shutil
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import transfer_risk as api
from transfer_risk.cli import values
from transfer_risk.cli.options import FLAGS
from transfer_risk.cli.values import call
from transfer_risk.core.wording import counted, printable
from transfer_risk.reporting.advice import on_command_line
from transfer_risk.reporting.experiments import experiments_text
from transfer_risk.reporting.terminal import (
    drift_text,
    evaluation_text,
    findings_text,
    ranking_text,
    schema_text,
    weights_text,
)
from transfer_risk.reporting.text import (
    amount,
    amounts,
    decision_text,
    number,
    percent,
    span,
    table,
)

Output = tuple[dict[str, Any] | None, str]


def rank(arguments: Namespace) -> Output:
    shared = ["target", "unlabelled", "shares", "params", *FLAGS]
    shared.remove("settings.input_risk.method")
    sources = [part for text in arguments.sources for part in values.flag("--source", text)]
    directions = on_command_line([*values.flags_of(arguments, shared), *sources])
    ranking = call(api.rank, arguments, directions=directions)
    return asdict(ranking), ranking_text(ranking)


def check(arguments: Namespace) -> Output:
    found = call(api.check, arguments)
    return asdict(found), findings_text(found)


def monitor(arguments: Namespace) -> Output:
    found = call(api.monitor, arguments)
    problems = ["The examples have drifted."] * (found.drifted and arguments.fail_on_drift)
    return asdict(found) | {"problems": problems}, drift_text(found)


def label(arguments: Namespace) -> Output:
    call(api.label, arguments)
    return {}, "Every label is saved."


def distance(arguments: Namespace) -> Output:
    result = call(api.distance, arguments)
    # The usual answer has just the two keys; the others appear when they have something to say.
    data = {key: value for key, value in asdict(result).items() if value not in (0, "exact")}
    risk = number(result.input_risk, 6)
    if result.method == "estimate":
        data["standard_error"] = result.standard_error
        risk += f" ± {result.standard_error:.6f} (estimated from subsamples, which errs upward)"
    text = table(["Input risk", "Images in A", "Images in B"], [[risk, *map(str, result.images)]])
    return {"input_risk": result.input_risk} | data, text


def train(arguments: Namespace) -> Output:
    model = call(api.train, arguments)
    facts, output = model.provenance, Path(arguments.output).expanduser()
    rows = [
        ["Classes", str(len(model.classes) or "none, since the outcome is a number")],
        ["Labelled examples", str(facts["labelled_images"])],
        ["Method", facts["method"]],
        ["Learners", weights_text(facts["members"])],
        ["Sources", weights_text(facts["sources"])],
        ["Encoders", weights_text(facts["encoders"])],
        *([["Columns that matter", weights_text(facts["columns"], 6)]] if facts["columns"] else []),
        *([["Transport", name]] if (name := facts["input_transport"]) != "identity" else []),
        *([["Skipped", str(facts["skipped"])]] if facts["skipped"] else []),
    ]
    forecast = model.forecast
    assert forecast is not None
    title, show, ends = ("accuracy", percent, span) if model.classes else ("error", amount, amounts)
    rows.append([f"Expected {title}", f"{show(forecast.value)} ({ends(forecast.interval)})"])
    rows.append(["Forecast for", f"{forecast.question}{', unchecked' * (not forecast.is_checked)}"])
    rows.append(
        ["The commonest class" if model.classes else "The mean's error", show(forecast.baseline)]
    )
    data = {"model": str(output), "classes": model.classes, "schema": asdict(model.schema), **facts}
    parts = [*schema_text(model.schema), table(["Model", str(output)], rows)]
    if forecast.decision:
        data["decision"] = asdict(forecast.decision)
        parts.append(printable(f"The forecast: {decision_text(forecast.decision)}"))
    return data, "\n\n".join(parts)


def label_next(arguments: Namespace) -> Output:
    found = call(api.label_next, arguments)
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
    """Its answer is printed only once it is whole, so an error leaves none of it."""
    with TemporaryDirectory() as folder:
        to_print = None if arguments.output else Path(folder, "answers")
        call(api.predict, arguments, as_json=arguments.json, keep=False, output=to_print)
        if to_print:
            with to_print.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
                shutil.copyfileobj(file, sys.stdout)
            sys.stdout.flush()
    return None, ""


def evaluate(arguments: Namespace) -> Output:
    result = call(api.evaluate, arguments)
    return asdict(result), evaluation_text(result, (arguments.model, arguments.against))


def embed(arguments: Namespace) -> Output:
    (rows, width), output = call(api.embed, arguments).shape, arguments.output
    text = f"Wrote {counted(rows, 'row')} of {counted(width, 'feature')} to {output}."
    return {"output": output, "examples": rows, "width": width}, printable(text)


def export(arguments: Namespace) -> Output:
    path = call(api.export, arguments)
    return {"output": str(path)}, printable(f"Wrote {path}.")


def cache(arguments: Namespace) -> Output:
    if arguments.action == "clear":
        api.clear_cache()
    info = api.cache_info()
    rows = [["Size", f"{info.size / 1e6:,.1f} MB of {info.limit / 1e6:,.0f} MB"]]
    rows += [[f"Entries of {kind}", str(count)] for kind, count in info.entries.items()]
    return asdict(info), table(["Folder", info.folder], rows)


def adapt(arguments: Namespace) -> Output:
    result = call(api.adapt, arguments)
    rows = [
        [c.transport, *map(number, (c.input_risk, c.floor, c.ratio)), "yes" if c.passed else "no"]
        for c in result.checks
    ]
    header = ["Transport", "Input risk", "Floor", "Ratio", "At the floor"]
    return asdict(result), f"{table(header, rows)}\n\n{result.verdict}"


def regress(arguments: Namespace) -> Output:
    ranking = call(api.regress, arguments)
    rows = [
        [one.name, *(f"{x:.4g}" for x in (one.regret, one.risk, one.kl_risk)), str(one.rows)]
        for one in ranking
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
    changed = call(api.upgrade_study, arguments)
    return {"changed": changed}, "Upgraded. Run `dvc repro`." if changed else "Already up to date."


def unlock(arguments: Namespace) -> Output:
    from transfer_risk.study.commands import clear_broken_lock

    clear_broken_lock(Path(arguments.folder).expanduser())
    return {}, "No broken lock is left."


def compare(arguments: Namespace) -> Output:
    figure = arguments.figure or Path(arguments.folder, "dvc_plots/experiments.png")
    result = api.compare(arguments.folder, revision=arguments.rev, figure=figure)
    lines = []
    if runs := [(run.name, run.params, run.metrics) for run in result.experiments]:
        lines = [experiments_text(runs), "", f"Figure: {figure}"]
    for title, names in (("Failed", result.failed), ("Not finished", result.unfinished)):
        if names:
            lines.append(printable(f"{title}: {', '.join(names)}. See `dvc queue logs NAME`."))
    return asdict(result), "\n".join(lines)


def diff(arguments: Namespace) -> Output:
    review = call(api.diff, arguments)
    return asdict(review), review.markdown
