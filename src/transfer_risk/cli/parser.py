"""The command line's arguments. Nothing slow is imported, so that --help is instant."""

import argparse
from typing import Any

from transfer_risk.cli import options
from transfer_risk.cli.options import DATA_HELP, output_option, repeated

_MODEL_HELP = "a file from train or from a study"


def _add_task_commands(command: Any) -> None:
    rank = command("rank", "forecast the best plan for a target, and rank its sources")
    group, text = options.task_options(rank), "how to find the input risk (default auto)"
    options.setting(group, "--risk-method", "input_risk.method", text, choices=options.RISK_METHODS)
    rank.add_argument("--goal", type=float, metavar="0.9", help="say how many more labels it takes")
    rank.add_argument(
        "--estimator",
        choices=("calibrated", "paper"),
        default="calibrated",
        help="rank on the expected error (default), or on the paper's C(input, output)",
    )
    rank.add_argument(
        "--scores", action="store_true", help="also show LEEP, LogME and other scores"
    )
    text = "leave out the paper's risks, which take most of the time"
    rank.add_argument("--no-risks", dest="risks", action="store_false", help=text)
    rank.add_argument("--report", metavar="FILE", help="write a self-contained HTML page")

    train = command("train", "fit the best plan and save the model")
    options.task_options(train)
    output_option(train, "the safetensors file to write", required=True)

    label = command("label-next", "choose the unlabelled examples to label next, as CSV")
    options.task_options(label)
    label.add_argument("--count", type=int, default=20, help="how many (default 20)")
    output_option(label, "write the CSV here, not to stdout")
    label.add_argument("--page", metavar="FILE", help="also write a page to label on")
    text = "draw a random audit, for `evaluate --precision`"
    label.add_argument("--random", action="store_true", help=text)

    live = command("label", "label on a local page, while a model learns and says when to stop")
    options.task_options(live, promises=True)
    output_option(live, "the label file (default: the last CSV of --target, or labels.csv)")
    live.add_argument("--goal", type=float, metavar="0.9", help="the accuracy that you want")
    live.add_argument("--port", type=int, default=0, help="default: any free one")
    live.add_argument(
        "--no-browser", dest="browser", action="store_false", help="only print the address"
    )

    check = command("check", "find wrong labels, copies and examples that fit no class")
    options.task_options(check)
    check.add_argument("--report", metavar="FILE", help="write a page that shows the examples")
    label.add_argument("--seed", type=int, help="default: 0, or for --random a new one each time")
    for parser in (train, live):
        parser.add_argument("--seed", type=int, default=0, help="default: 0")


def _add_model_commands(command: Any) -> None:
    predict = command("predict", "label examples with a saved model, as CSV or JSON")
    predict.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    predict.add_argument("images", metavar="DATA", nargs="+", help=f"images, or {DATA_HELP}")
    output_option(predict, "write here, not to stdout")
    predict.add_argument(
        "--abstain",
        type=float,
        nargs="?",
        const=0.8,
        metavar="PROBABILITY",
        help="leave the label blank below this probability (0.8 if none is given)",
    )
    text = "leave the label blank for an example that fits no known class"
    predict.add_argument("--reject-unfamiliar", action="store_true", help=text)
    predict.add_argument("--weights", help="where the backbone is now, if the model only names it")
    options.runtime_options(options.reading_options(predict, size=False))

    evaluate = command("evaluate", "measure a model on labelled data, or compare two")
    evaluate.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    evaluate.add_argument("other", metavar="OTHER", nargs="?", help="a second model to compare")
    evaluate.add_argument("data", metavar="DATA", help=DATA_HELP)
    evaluate.add_argument("--mistakes", metavar="FILE", help="write every mistake as a CSV")
    evaluate.add_argument("--report", metavar="FILE", help="write a self-contained HTML page")
    repeated(evaluate, "--unlabelled", "DATA", "the pool that DATA is a random audit of")
    group = options.reading_options(evaluate, size=False)
    options.positive_option(group)
    options.class_map_option(options.runtime_options(group, promises=True))

    monitor = command("monitor", "say whether new examples have drifted, with no labels")
    monitor.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    monitor.add_argument("new", metavar="NEW", nargs="+", help=DATA_HELP)
    monitor.add_argument("--fail-on-drift", action="store_true", help="exit with 1 if they have")
    options.runtime_options(options.reading_options(monitor, size=False))

    embed = command("embed", "write the features of examples, with their labels")
    embed.add_argument("data", metavar="DATA", nargs="+", help=DATA_HELP)
    embed.add_argument("--model", help="use this model's encoders")
    output_option(embed, "a .npz, .npy or .csv file", required=True)
    options.encoder_options(embed)

    export = command("export", "write a model as one ONNX file")
    export.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    text = "leave out the encoders, and take the features of `embed`"
    export.add_argument("--features-only", action="store_true", help=text)
    output_option(export, "the .onnx file to write", required=True)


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
    compare.add_argument(
        "--figure", metavar="FILE", help="default: dvc_plots/experiments.png in the study"
    )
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
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        # An abbreviation would break when a later flag shares its start.
        added = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        added.add_argument("--json", action="store_true", help="print JSON alone")
        return added

    _add_task_commands(command)
    _add_model_commands(command)
    _add_domain_commands(command)
    regress = command("regress", "rank tabular sources for a linear regression")
    regress.add_argument("--target", required=True, metavar="CSV", help="the target's table")
    regress.add_argument(
        "--source", action="append", required=True, metavar="[NAME=]CSV", help="repeat it for each"
    )
    regress.add_argument("--label", required=True, metavar="COLUMN", help="the column to predict")
    regress.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="COLUMN",
        help="leave out a column; can be repeated",
    )
    regress.add_argument("--decimal-comma", action="store_true", help="read 1,500 as 1.5")
    _add_study_commands(command)
    cache = command("cache", "show the cache of features and results, or clear it")
    cache.add_argument("action", nargs="?", choices=("info", "clear"), default="info")
    return parser
