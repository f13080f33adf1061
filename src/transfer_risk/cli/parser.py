"""The command line's arguments. Nothing slow is imported, so that --help is instant."""

import argparse
from typing import Any

from transfer_risk.cli import options
from transfer_risk.cli.options import DATA_HELP, file_option, repeated, switch


def _add_task_commands(command: Any) -> None:
    rank = command("rank", "forecast the best plan for a target, and rank its sources")
    group, text = options.task_options(rank), "how to find the input risk (default auto)"
    options.setting(group, "--risk-method", "input_risk.method", text, choices=options.RISK_METHODS)
    rank.add_argument("--goal", type=float, metavar="0.9", help="say how many more labels it takes")
    text = "rank on the expected error (default), or on the paper's C(input, output)"
    rank.add_argument("--estimator", choices=("calibrated", "paper"), help=text)
    text = "also show LEEP, LogME and other scores"
    rank.add_argument("--scores", action="append_const", const="", help=text)
    text = "show a score of your own beside those"
    options.repeated(rank, "--score", options.SCORE_FORM, text, dest="scores")
    switch(rank, "--no-risks", "leave out the paper's risks, which take most of the time")
    file_option(rank, "--report", "write a self-contained HTML page")

    train = command("train", "fit the best plan and save the model")
    options.task_options(train)
    file_option(train, "--output", "the safetensors file to write", required=True)
    train.add_argument("--seed", type=int, help="default: 0")

    sheet = command("label-next", "choose the unlabelled examples to label next, as CSV")
    options.task_options(sheet)
    sheet.add_argument("--count", type=int, help="how many (default 20)")
    file_option(sheet, "--output", "write the CSV here, not to stdout")
    file_option(sheet, "--page", "also write a page to label on")
    switch(sheet, "--random", "draw a random audit, for `evaluate --precision`")
    sheet.add_argument("--seed", type=int, help="default: 0, or for --random a new one each time")

    live = command("label", "label on a local page, while a model learns and says when to stop")
    options.task_options(live, promises=True)
    text = "the label file (default: the last CSV of --target, or labels.csv)"
    file_option(live, "--output", text)
    live.add_argument("--goal", type=float, metavar="0.9", help="the accuracy that you want")
    live.add_argument("--port", type=int, help="default: any free one")
    switch(live, "--no-browser", "only print the address")
    live.add_argument("--seed", type=int, help="default: 0")

    check = command("check", "find wrong labels, copies and examples that fit no class")
    options.task_options(check)
    file_option(check, "--report", "write a page that shows the examples")


def _add_model_commands(command: Any) -> None:
    def with_model(name: str, text: str) -> Any:
        parser = command(name, text)
        parser.add_argument("model", metavar="MODEL", help="a file from train or from a study")
        return parser

    predict = with_model("predict", "label examples with a saved model, as CSV or JSON")
    predict.add_argument("images", metavar="DATA", nargs="+", help=f"images, or {DATA_HELP}")
    file_option(predict, "--output", "write here, not to stdout")
    text = "leave the label blank below this probability (0.8 if none is given)"
    predict.add_argument(
        "--abstain", type=float, nargs="?", const=0.8, metavar="PROBABILITY", help=text
    )
    text = "leave the label blank for an example that fits no known class"
    switch(predict, "--reject-unfamiliar", text)
    predict.add_argument("--weights", help="where the backbone is now, if the model only names it")
    text = "give only the likeliest cases of the class that matters, in order: a count or a share"
    predict.add_argument("--top", metavar="10%", help=text)
    switch(predict, "--explain", "add up to three columns behind each answer, with their effects")
    options.decision_options(options.runtime_options(options.reading_options(predict, size=False)))

    evaluate = with_model("evaluate", "measure a model on labelled data, or compare two")
    evaluate.add_argument("against", metavar="OTHER", nargs="?", help="a second model to compare")
    evaluate.add_argument("data", metavar="DATA", help=DATA_HELP)
    file_option(evaluate, "--mistakes", "write every mistake as a CSV")
    file_option(evaluate, "--report", "write a self-contained HTML page")
    repeated(evaluate, "--unlabelled", "DATA", "the pool that DATA is a random audit of")
    evaluate.add_argument("--by", metavar="COLUMN", help="also measure each value of this column")
    group = options.reading_options(evaluate, size=False)
    options.decision_options(group)
    options.class_map_option(options.runtime_options(group, promises=True))

    monitor = with_model("monitor", "say whether new examples have drifted, with no labels")
    monitor.add_argument("new", metavar="NEW", nargs="+", help=DATA_HELP)
    switch(monitor, "--fail-on-drift", "exit with 1 if they have")
    file_option(monitor, "--report", "write a page of what has changed")
    options.runtime_options(options.reading_options(monitor, size=False))

    embed = command("embed", "write the features of examples, with their labels")
    embed.add_argument("data", metavar="DATA", nargs="+", help=DATA_HELP)
    embed.add_argument("--model", help="use this model's encoders")
    file_option(embed, "--output", "a .npz, .npy or .csv file", required=True)
    options.encoder_options(embed)

    export = with_model("export", "write a model as one ONNX file")
    switch(
        export,
        "--features-only",
        "leave out the encoders, and take the features of `embed --model`",
    )
    file_option(export, "--output", "the .onnx file to write", required=True, dest="path")
    options.decision_options(export)


def _add_domain_commands(command: Any) -> None:
    distance = command("distance", "measure the input risk between two sets of examples")
    for side in ("A", "B"):
        distance.add_argument(side.lower(), metavar=side, help=DATA_HELP)
    text = "how to find the input risk (default auto: exact up to 25 million pairs)"
    group = options.reading_options(distance)
    options.setting(group, "--method", "input_risk.method", text, choices=options.RISK_METHODS)

    adapt = command("adapt", "say whether domain adaptation is viable")
    for side in ("source", "target"):
        adapt.add_argument(side, metavar=side.upper(), help=DATA_HELP)
    options.transport_option(options.encoder_options(adapt))

    regress = command("regress", "rank tabular sources for a linear regression")
    regress.add_argument("--target", required=True, metavar="CSV", help="the target's table")
    repeated(regress, "--source", "[NAME=]CSV", "a source's table", dest="sources", required=True)
    regress.add_argument("--label", required=True, metavar="COLUMN", help="the column to predict")
    repeated(regress, "--ignore", "COLUMN", "leave out a column")
    options.kinds_option(regress)
    switch(regress, "--decimal-comma", "read 1,500 as 1.5")


def _add_study_commands(command: Any) -> None:
    init = command("init", "write a Git and DVC study that runs the whole pipeline")
    init.add_argument("folder", metavar="DIR")
    repeated(init, "--domain", "NAME=PATH", DATA_HELP)
    for role in ("source", "target"):
        repeated(init, f"--{role}", "NAME", f"use only these domains as {role}s")
    repeated(init, "--unlabelled", "NAME=PATH", "more examples of that target")
    repeated(init, "--test", "NAME=PATH", "a test set for that target")
    examples = ("digits-target", "digits", "shops", "office31")
    init.add_argument("--example", choices=examples, help="use built-in domains")
    init.add_argument(
        "--replay",
        action=argparse.BooleanOptionalAction,
        help="also run the paper's experiment (default: if the targets are fully labelled images)",
    )
    options.column_options(init)

    upgrade = command("upgrade", "bring a study's stages up to the installed release")
    compare = command("compare", "compare a study's experiments in a table and a figure")
    compare.add_argument("--rev", default="HEAD", help="the commit that they started from")
    file_option(compare, "--figure", "default: dvc_plots/experiments.png in the study")
    diff = command(
        "diff", "print Markdown on what changed in a study's results; exit 1 if it fails"
    )
    diff.add_argument("--base", default="main", help="the revision to compare with (default main)")
    unlock = command("unlock", "remove the half of a DVC lock file that a kill can leave")
    for parser in (upgrade, compare, diff, unlock):
        parser.add_argument("folder", metavar="DIR", nargs="?", default=".", help="the study")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="transfer-risk",
        description="The best model from a few labels and several sources, with a forecast.",
    )
    switch(parser, "--version", "print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        # An abbreviation would break when a later flag shares its start.
        added = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        switch(added, "--json", "print JSON alone")
        return added

    _add_task_commands(command)
    _add_model_commands(command)
    _add_domain_commands(command)
    _add_study_commands(command)
    cache = command("cache", "show the cache of features and results, or clear it")
    cache.add_argument("action", nargs="?", choices=("info", "clear"), default="info")
    return parser
