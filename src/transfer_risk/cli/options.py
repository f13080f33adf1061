"""The flags that several commands share. Nothing slow is imported, so that --help is instant."""

from argparse import Action, ArgumentParser
from typing import Any

DATA_HELP = "a folder of images or texts, or a file of paths, text, features or a table"
SOURCE_HELP = f"{DATA_HELP}; or hf:NAME, model:PATH or model:PATH@ARCHITECTURE"
SCORE_FORM = "NAME=MODULE:FUNCTION"
_PRECISIONS = ("auto", "fp32", "bf16")
RISK_METHODS = ("auto", "exact", "estimate")


MAPPINGS = {"--class-map": "OLD=NEW", "--describe": "CLASS=WORDS", "--column": "NAME=KIND"}
MAPPINGS["--cost"] = "CLASS=COST"
FLAGS: dict[str, str] = {}  # the flag of each key of the settings


def setting(group: Any, flag: str, key: str, text: str, **options: Any) -> None:
    """Add a flag that sets a key of the settings, as params.yaml spells it."""
    if options.get("action") == "store_true":
        options["default"] = None
    elif "choices" not in options:
        options.setdefault("metavar", flag.split("-")[-1].upper())
    FLAGS[f"settings.{key}"] = flag
    group.add_argument(flag, dest=f"settings.{key}", help=text, **options)


def _mapping(group: Any, flag: str, key: str, text: str) -> None:
    setting(group, flag, key, f"{text}; can be repeated", action="append", metavar=MAPPINGS[flag])


def repeated(parser: Any, flag: str, form: str, text: str, **options: Any) -> None:
    parser.add_argument(
        flag, action="append", default=[], metavar=form, help=f"{text}; can be repeated", **options
    )


def switch(parser: Any, flag: str, text: str) -> None:
    """A flag that starts with --no- turns its argument off."""
    action = "store_false" if flag.startswith("--no-") else "store_true"
    name = flag.removeprefix("--").removeprefix("no-").replace("-", "_")
    parser.add_argument(flag, dest=name, action=action, help=text)


def file_option(parser: Any, flag: str, text: str, **options: Any) -> None:
    flags = [flag, "-o"] if flag == "--output" else [flag]
    parser.add_argument(*flags, metavar="FILE", help=text, **options)


def kinds_option(group: Any) -> None:
    kinds = "number, category, date, duration, text, time, group, id or ignore"
    _mapping(group, "--column", "columns.kinds", f"say what a column is: {kinds}")


def column_options(group: Any) -> None:
    for role in ("path", "text", "label"):
        setting(group, f"--{role}-column", f"columns.{role}", f"the label file's column of {role}s")
    texts = {
        "id": "the column that names each example",
        "group": "the column that is equal for related rows, such as a patient's; or none",
        "time": "the column of dates, so that the forecast is for later ones",
        "domain": "the column that says which domain each row is from",
    }
    for role, text in texts.items():
        setting(group, f"--{role}-column", f"columns.{role}", text)
    text = "that column's value for the target; the other domains become sources"
    setting(group, "--target-domain", "columns.target_domain", text)
    many = {"action": "append", "metavar": "COLUMN"}
    setting(
        group, "--ignore", "columns.ignore", "leave out a table's column; can be repeated", **many
    )
    text = "read the file as a table, and use only this column; can be repeated"
    setting(group, "--input-column", "columns.inputs", text, **many)
    kinds_option(group)
    text = "what the labels are (default auto: amounts if they are numbers that seldom repeat)"
    setting(group, "--outcome", "columns.outcome", text, choices=("auto", "classes", "number"))
    text = "how to read 01/07/2025 (default auto: as the data shows, or as the model learnt)"
    setting(group, "--dates", "columns.dates", text, choices=("auto", "day-first", "month-first"))
    text = "what marks the decimals, which says how to read 1,250 (default auto)"
    setting(group, "--decimals", "columns.decimals", text, choices=("auto", "point", "comma"))


def reading_options(parser: ArgumentParser, size: bool = True) -> Any:
    group = parser.add_argument_group("settings")
    file_option(group, "--params", "read settings from a params.yaml")
    column_options(group)
    if size:
        setting(group, "--size", "resize.size", "the side to resize to (default 244)", type=int)
    skip = "leave out images that cannot be read, and count them"
    setting(group, "--skip-unreadable", "resize.skip_unreadable", skip, action="store_true")
    group.add_argument("--ray", metavar="ADDRESS", help="decode and extract on this Ray cluster")
    return group


class _Precision(Action):
    """One flag names the number format of the encoders, or the precision to promise."""

    def __call__(self, parser: Any, namespace: Any, value: Any, *_: Any) -> None:
        if value in _PRECISIONS:
            setattr(namespace, "settings.features.precision", value)
            return
        try:
            namespace.precision = float(value)
        except ValueError:
            parser.error(f"--precision is {value!r}. Give a number such as 0.95, or fp32 or bf16.")


def runtime_options(group: Any, promises: bool = False) -> Any:
    setting(group, "--device", "features.device", "auto (default), cpu, cuda, cuda:N or mps")
    if promises:
        text = "the precision that a random audit should promise; or auto, fp32 or bf16"
        group.add_argument("--precision", action=_Precision, metavar="0.95", help=text)
    else:
        setting(group, "--precision", "features.precision", "default: auto", choices=_PRECISIONS)
    return group


def encoder_options(parser: ArgumentParser, promises: bool = False) -> Any:
    group = runtime_options(reading_options(parser), promises)
    text = "quick has small encoders, standard (default) tunes where it may pay, thorough longer"
    setting(group, "--effort", "plan.effort", text, choices=("quick", "standard", "thorough"))
    text = "an encoder to use in place of the default ones; repeat it to join several"
    setting(group, "--encoder", "plan.encoders", text, action="append", metavar="hf:NAME[:SIZE]")
    text = "the paper's backbone: hf:NAME or a safetensors file"
    setting(group, "--weights", "features.weights", text)
    text = "that of a --weights file, such as resnet50"
    setting(group, "--architecture", "features.architecture", text)
    return group


def transport_option(group: Any) -> None:
    text = (
        "input transports to try, with commas between: identity (default), greyscale, crop, flip, "
        "rotate_90, rotate_180, rotate_270, rotate (those three), colour_match, all"
    )
    setting(group, "--transports", "input_transports", text, type=_names)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def class_map_option(group: Any) -> None:
    _mapping(group, "--class-map", "class_map", "rename a class on every side")


def decision_options(group: Any) -> None:
    setting(group, "--positive", "plan.positive", "the class that matters most", metavar="CLASS")
    _mapping(
        group, "--cost", "plan.costs", "what missing a class costs, where other mistakes cost 1"
    )


def task_options(parser: ArgumentParser, promises: bool = False) -> Any:
    """Add what every command takes that reads a target and its sources."""
    repeated(
        parser, "--target", "DATA", f"{DATA_HELP}; a blank label or a loose image is unlabelled"
    )
    repeated(
        parser, "--unlabelled", "DATA", "more examples of the target, whose labels are ignored"
    )
    repeated(parser, "--source", "[NAME=]SOURCE", SOURCE_HELP, dest="sources")
    text = "the target's class shares: estimate (default), equal, labels or CLASS=SHARE,..."
    parser.add_argument("--shares", help=text)
    group = encoder_options(parser, promises)
    text = "a stack of plain learners (default), or the paper's head"
    setting(group, "--method", "plan.method", text, choices=("stack", "head"))
    _mapping(group, "--describe", "plan.describe", "say in words what a class of images or text is")
    text = "also predict the sources' classes that the target has no label of yet"
    setting(group, "--keep-source-classes", "plan.keep_source_classes", text, action="store_true")
    depths = ("head", "last_block", "all")
    text = "how much of the network the head method trains (default head)"
    setting(group, "--depth", "transfer.depth", text, choices=depths)
    transport_option(group)
    class_map_option(group)
    decision_options(group)
    return group
