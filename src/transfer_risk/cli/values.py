"""From the text of arguments to the API's values."""

import inspect
import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from transfer_risk.cli.options import FLAGS, MAPPINGS, SCORE_FORM
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Settings
from transfer_risk.core.storage import require_writable
from transfer_risk.data.names import is_model_reference, name_all
from transfer_risk.pipeline.own_code import load_function
from transfer_risk.pipeline.params import Params, read_yaml, without_own_sections

T = TypeVar("T")


def pairs(texts: list[str], flag: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        key, _, value = text.partition("=")
        if not (key and value):
            raise InputError(f"{flag} is {text!r}. Write it as {form}.")
        if key in found:
            raise InputError(f"{flag} names {key!r} twice. Keep one.")
        found[key] = value
    return found


def named_sources(texts: list[str]) -> dict[str, str]:
    """Split NAME=SOURCE, unless the whole is a model or a path that exists."""
    parts = [
        (None, text)
        if "=" not in text or is_model_reference(text) or os.path.lexists(text)
        else text.split("=", 1)
        for text in texts
    ]
    return name_all([str(source) for _, source in parts], [name for name, _ in parts])


def joined(paths: list[str] | str) -> Any:
    """Several paths are the parts of one set."""
    if isinstance(paths, str):
        return paths
    return [Path(path) for path in paths] if len(paths) > 1 else next(iter(paths), None)


def shares(text: str) -> Any:
    if "=" not in text:
        return text
    # A class's name may hold commas, so split only after a number.
    part = r"([^=]+?)=\s*([^=,]*)(?:,|$)"
    found = [(name.strip(), share.strip()) for name, share in re.findall(part, text)]
    problem = f"--shares is {text!r}. Write it as in cat=0.7,dog=0.3"
    if re.search(r"=\s*\d+,\d+%?\s*([,;]|$)", text):
        raise InputError(f"{problem}, with a point and not a comma before the decimals.")
    if not re.fullmatch(f"({part})+", text.strip()) or len(dict(found)) < len(found):
        raise InputError(f"{problem}, naming each class once.")
    try:
        return {n: float(s.removesuffix("%")) / (100 if "%" in s else 1) for n, s in found}
    except ValueError:
        raise InputError(f"{problem}.") from None


def scores(texts: list[str]) -> Any:
    """--scores adds an empty text, which asks only for the published ones."""
    own = pairs(list(filter(None, texts)), "--score", SCORE_FORM)
    return {name: load_function(address) for name, address in own.items()} or bool(texts)


def settings(arguments: Namespace) -> Settings:
    """Return the defaults, overridden by --params and then by the flags."""
    values: dict[str, Any] = {}
    if getattr(arguments, "params", None):
        only_in_studies = Params.model_fields.keys() - Settings.model_fields.keys()
        file = Path(arguments.params).expanduser()
        for key in ("output", "report", "page", "mistakes"):
            if output := getattr(arguments, key, None):
                require_writable(Path(output).expanduser(), [file])
        given = without_own_sections(read_yaml(file), file)
        listed = {key: value for key, value in given.items() if key not in only_in_studies}
        values = Settings.parse(listed, arguments.params).model_dump(exclude_defaults=True)
    for name, value in vars(arguments).items():
        if name.startswith("settings.") and value is not None:
            *sections, key = name.split(".")[1:]
            section = values.setdefault(sections[0], {}) if sections else values
            if form := MAPPINGS.get(FLAGS[name]):
                value = section.get(key, {}) | pairs(value, FLAGS[name], form)
            section[key] = value
    if values.get("plan", {}).get("method") != "head":
        _leave_out_the_head(values, vars(arguments))
    return Settings.parse(values, "The options")


def _leave_out_the_head(values: dict[str, Any], flags: dict[str, Any]) -> None:
    """A study's params also train the replay's head. A flag for the head is a mistake."""
    if not flags.get("settings.transfer.depth"):
        values.pop("transfer", None)
    has_backbone = flags["command"] == "adapt" or flags.get("estimator") == "paper"
    if flags.get("settings.features.weights") and not has_backbone:
        raise InputError(
            "--weights is the backbone of the paper's head. Add --method head, or give it as "
            "--encoder WEIGHTS[@ARCHITECTURE]."
        )


def call(function: Callable[..., T], arguments: Namespace, **more: Any) -> T:
    """Give each parameter the argument of its name, and leave it its default if there is none."""
    readers: dict[str, Callable[[Any], Any]] = {"sources": named_sources, "shares": shares}
    readers["scores"] = scores
    readers |= dict.fromkeys(("target", "unlabelled", "images", "data", "new"), joined)
    for name in inspect.signature(function).parameters:
        if name == "settings":
            more[name] = settings(arguments)
        elif (value := getattr(arguments, name, None)) is not None:
            more[name] = readers[name](value) if name in readers else value
    return function(**more)


def flag(title: str, value: str) -> list[str]:
    return [f"{title}={value}"] if value.startswith("-") else [title, value]


def flags_of(arguments: Namespace, names: Iterable[str]) -> list[str]:
    """Return the flags that give these arguments again."""
    flags = []
    for name in names:
        value = getattr(arguments, name, None)
        title = FLAGS.get(name, f"--{name}".replace("_", "-"))
        if value is True:
            flags.append(title)
        elif name == "settings.input_transports" and value:
            flags += [title, ",".join(value)]
        elif value:
            for one in map(str, value if isinstance(value, list) else [value]):
                flags += flag(title, one)
    return flags
