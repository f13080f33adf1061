"""The command line's arguments. Nothing slow is imported, so that --help is instant."""

import argparse
from typing import Any

SOURCE_HELP = (
    "a folder of class folders, a CSV manifest, hf:NAME, model:PATH or model:PATH@ARCHITECTURE"
)


def _setting(group: Any, flag: str, key: str, text: str, **options: Any) -> None:
    """Add a flag that sets a key of the settings, as params.yaml spells it."""
    if not {"choices", "const"} & set(options):
        options.setdefault("metavar", flag.split("-")[-1].upper())
    group.add_argument(flag, dest=f"settings.{key}", help=text, **options)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _image_options(parser: argparse.ArgumentParser, size: bool = True) -> Any:
    group = parser.add_argument_group("settings")
    group.add_argument("--params", metavar="FILE", help="read settings from a params.yaml")
    if size:
        _setting(group, "--size", "resize.size", "the side to resize to (default 244)", type=int)
    skip = "leave out images that cannot be read, and count them"
    _setting(
        group, "--skip-unreadable", "resize.skip_unreadable", skip, action="store_const", const=True
    )
    group.add_argument("--ray", metavar="ADDRESS", help="decode and extract on this Ray cluster")
    return group


def _runtime_options(group: Any) -> None:
    _setting(group, "--device", "features.device", "auto (default), cpu, cuda, cuda:N or mps")
    _setting(
        group,
        "--precision",
        "features.precision",
        "default: auto",
        choices=("auto", "fp32", "bf16"),
    )


def _model_options(parser: argparse.ArgumentParser) -> Any:
    group = _image_options(parser)
    _runtime_options(group)
    weights = "the backbone: hf:NAME or a safetensors file (default hf:timm/resnet50.a1_in1k)"
    _setting(group, "--weights", "features.weights", weights)
    _setting(
        group,
        "--architecture",
        "features.architecture",
        "that of a --weights file, such as resnet50",
    )
    transports = (
        "input transports to try, with commas between: identity (default), greyscale, crop, flip, "
        "rotate_90, rotate_180, rotate_270, rotate (those three), colour_match, all"
    )
    _setting(group, "--transports", "input_transports", transports, type=_names)
    return group


def _target_options(parser: argparse.ArgumentParser) -> Any:
    parser.add_argument(
        "--target",
        required=True,
        metavar="DIR",
        help="class folders or a CSV manifest; loose images count as unlabelled",
    )
    parser.add_argument(
        "--unlabelled", metavar="DIR", help="more images of the target, with no labels"
    )
    parser.add_argument(
        "--shares",
        help="the target's class shares: estimate (default), equal, labels or CLASS=SHARE,...",
    )
    group = _model_options(parser)
    group.add_argument(
        "--class-map",
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="rename a class on every side; can be repeated",
    )
    return group


def _input_risk_option(group: Any) -> None:
    text = "how to find the input risk (default auto: exact up to 25 million pairs of images)"
    _setting(group, "--method", "input_risk.method", text, choices=("auto", "exact", "estimate"))


def _add_image_commands(command: Any) -> None:
    rank = command("rank", "rank sources for a target, with the accuracy to expect")
    rank.add_argument(
        "--source",
        action="append",
        required=True,
        metavar="[NAME=]SOURCE",
        help=f"{SOURCE_HELP}; repeat it for each",
    )
    _input_risk_option(_target_options(rank))
    rank.add_argument(
        "--estimator",
        choices=("calibrated", "paper"),
        default="calibrated",
        help="rank on the expected error (default), or on the paper's C(input, output)",
    )
    rank.add_argument(
        "--scores", action="store_true", help="also show LEEP, LogME and other scores"
    )
    rank.add_argument("--report", metavar="FILE", help="write a self-contained HTML page")

    distance = command("distance", "measure the input risk between two sets of images")
    for side in ("A", "B"):
        distance.add_argument(side.lower(), metavar=side, help="a folder or a CSV manifest")
    _input_risk_option(_image_options(distance))

    train = command("train", "carry out a transfer and save the model")
    train.add_argument("--source", help=f"{SOURCE_HELP}; leave it out to train on the target alone")
    train.add_argument(
        "--output",
        "--out",
        "-o",
        required=True,
        metavar="FILE",
        help="the safetensors file to write",
    )
    train.add_argument("--seed", type=int, default=0, help="default: 0")
    _setting(
        _target_options(train),
        "--depth",
        "transfer.depth",
        "how much to train (default head)",
        choices=("head", "last_block", "all"),
    )

    predict = command("predict", "label images with a saved model, as CSV or JSON")
    predict.add_argument("model", metavar="MODEL", help="a file from train or from the pipeline")
    predict.add_argument("images", metavar="IMAGES", help="a folder or a CSV manifest")
    predict.add_argument(
        "--output", "--out", "-o", metavar="FILE", help="write here, not to stdout"
    )
    predict.add_argument("--weights", help="where the backbone is now, if the model only names it")
    _runtime_options(_image_options(predict, size=False))

    adapt = command("adapt", "say whether domain adaptation is viable")
    for side in ("source", "target"):
        adapt.add_argument(side, metavar=side.upper(), help="a folder or a CSV manifest")
    _model_options(adapt)


def _add_study_commands(command: Any) -> None:
    init = command("init", "write a Git and DVC study that runs the whole pipeline")
    init.add_argument("folder", metavar="DIR")
    init.add_argument(
        "--domain",
        action="append",
        default=[],
        metavar="NAME=PATH",
        help="class folders or a CSV manifest; repeat it for each",
    )
    init.add_argument("--example", choices=("digits", "office31"), help="use built-in domains")
    for role in ("source", "target"):
        init.add_argument(
            f"--{role}",
            action="append",
            default=[],
            metavar="NAME",
            help=f"use only these domains as {role}s",
        )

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
    for parser in (upgrade, compare, diff):
        parser.add_argument("folder", metavar="DIR", nargs="?", default=".", help="the study")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="transfer-risk",
        description="Which source to transfer from, whether it helps, and what accuracy to expect.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        # An abbreviation would break when a later flag shares its start.
        added = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        added.add_argument("--json", action="store_true", help="print JSON alone")
        return added

    _add_image_commands(command)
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
    regress.add_argument("--decimal-comma", action="store_true", help="read 1,5 as 1.5")
    _add_study_commands(command)
    return parser
