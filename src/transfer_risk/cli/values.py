"""From the text of arguments to the API's values."""

import os
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from transfer_risk.data.names import is_model_reference, name_all
from transfer_risk.errors import InputError
from transfer_risk.settings import Settings
from transfer_risk.study.params import Params, read_yaml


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


def shares(text: str | None) -> Any:
    if text is None or "=" not in text:
        return text
    # A class's name may hold commas, so split only after a number.
    parts = re.findall(r"(.+?)=\s*([^=,]*)(?:,|$)", text)
    try:
        return {name.strip(): float(share.strip().removesuffix("%")) for name, share in parts}
    except ValueError:
        raise InputError(f"--shares is {text!r}. Write it as in cat=0.7,dog=0.3.") from None


def settings(arguments: Namespace) -> Settings:
    """Return the defaults, overridden by --params and then by the flags."""
    values: dict[str, Any] = {}
    if arguments.params:
        only_in_studies = Params.model_fields.keys() - Settings.model_fields.keys()
        given = read_yaml(Path(arguments.params).expanduser())
        given = {key: value for key, value in given.items() if key not in only_in_studies}
        values = Settings.parse(given, arguments.params).model_dump()
    for name, value in vars(arguments).items():
        if name.startswith("settings.") and value is not None:
            *sections, key = name.split(".")[1:]
            (values.setdefault(sections[0], {}) if sections else values)[key] = value
    renames = pairs(getattr(arguments, "class_map", []), "--class-map", "OLD=NEW")
    values["class_map"] = values.get("class_map", {}) | renames
    return Settings.parse(values, "The options")


def output_file(text: str | None) -> Path | None:
    """Check a path to write to before the work, not after it."""
    if text is None:
        return None
    path = Path(text).expanduser()
    existing = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"Cannot write the file {path}. Give a file name in a writable folder.")
    return path
