"""Labels as files, NumPy, pandas and torch hand them over, to text or None."""

import ast
import logging
import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.data.cells import is_gap
from transfer_risk.data.classes import NO_CLASS, plain_spaces
from transfer_risk.data.labelling_tools import choices_in

log = logging.getLogger(__name__)

UNLABELLED_NAME = re.compile(r"_*(unlabell?ed|no[ _-]?labels?)_*", re.IGNORECASE)
_PRINTED = re.compile(r"""\[\s*(['"{\d].*)?\]|\{"(choices|taxonomy)".*\}""")
_SEPARATOR = re.compile(r"\s*[#|;,]\s*")
_DECIMAL = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_WHOLE = re.compile(r"-?\d+(\.0+)?")


def _several(name: str, label: Any) -> InputError:
    return InputError(
        f"{name} has several labels for one example, as in {label!r:.60}. Give one label for each."
    )


def _unprinted(label: str) -> Any:
    """A CSV holds a list of labels as it was printed. An interval such as [0, 5] stays a name."""
    if not _PRINTED.fullmatch(label):
        return label
    try:
        value = ast.literal_eval(label)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return label
    is_interval = len(value) == 2 and all(isinstance(end, int | float) for end in value)
    return label if is_interval else value


def _text(label: Any, name: str) -> str | None:
    if hasattr(label, "tolist"):  # a NumPy or torch scalar
        label = label.tolist()
    if isinstance(label, str):
        label = _unprinted(label)
    if isinstance(label, dict) and {"choices", "taxonomy"} & set(label):
        label = choices_in(label)
    if isinstance(label, list | tuple | set | dict):
        if len(label) > 1 or isinstance(label, dict):
            raise _several(name, label)
        return _text(next(iter(label), None), name)
    if label is None or type(label).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(label, float):  # as in a column with gaps, where 3 becomes 3.0
        return None if math.isnan(label) else str(label).removesuffix(".0")
    if isinstance(label, bytes):
        return label.decode("utf-8", "surrogateescape").strip() or None
    text = plain_spaces(str(label))
    return text.lower() if text.lower() in NO_CLASS else text or None


def _require_single(names: set[str], name: str) -> None:
    """Refuse a name that is other names of the set, joined by a separator."""
    commas = sum(bool(re.fullmatch(r"-?\d+,\d+", text)) for text in names)
    for text in sorted(names) if 2 * commas <= len(names) else ():  # or else they are decimals
        parts = _SEPARATOR.split(text)
        if len(parts) > 1 and set(parts) <= names:
            raise _several(name, text)


def _numbered(names: set[str], name: str, outcome: str) -> dict[str, str | None]:
    """Among numbers, read NA as no label. Among class numbers, so is a lone -1, and 3.0 is 3."""
    gaps = set(filter(is_gap, names))
    if names == gaps or not all(_WHOLE.fullmatch(text) for text in names - gaps):
        if outcome == "number" or (names != gaps and all(map(_DECIMAL.fullmatch, names - gaps))):
            return dict.fromkeys(gaps)
        return {}
    renames: dict[str, str | None] = {text: text.split(".")[0] for text in names - gaps}
    numbers = {int(text) for text in renames.values() if text and len(text) < 20}
    are_classes = outcome != "number" and 0 in numbers and max(numbers) > 1
    if are_classes and {n for n in numbers if n < 0} == {-1}:
        gaps |= {text for text, number in renames.items() if number == "-1"}
    if gaps:
        log.info("%s: %s is taken to mean unlabelled.", name, " and ".join(sorted(gaps)))
    return renames | dict.fromkeys(gaps)


def clean_labels(
    labels: Any, name: str, outcome: str = "auto", literal: bool = False
) -> list[str | None]:
    """Return each label as text, and None for none. With `literal`, -1 and NA are labels too."""
    if hasattr(labels, "columns") and hasattr(labels, "to_numpy"):  # a data frame
        labels = labels.to_numpy()
    if isinstance(labels, str) or not hasattr(labels, "__iter__"):
        raise InputError(f"The labels of {name} are {labels!r:.40}. Give one label per row.")
    if hasattr(labels, "to_list"):  # a column of pandas or Polars
        labels = labels.to_list()
    values = labels.tolist() if hasattr(labels, "tolist") else labels
    known: dict[Any, str | None] = {}  # a million rows share a few strings
    texts = []
    for label in values if isinstance(values, list | tuple) else list(np.atleast_1d(values)):
        if type(label) not in (int, str):
            texts.append(_text(label, name))
        else:
            texts.append(known[label] if label in known else _text(label, name))
            known[label] = texts[-1]
    names = {text for text in set(texts) if text is not None and text not in NO_CLASS}
    _require_single(names, name)
    renames = {} if literal else _numbered(names, name, outcome)
    return [None if text is None else renames.get(text, text) for text in texts]


def doubtful_classes(labels: Iterable[str | None], name: str, outcome: str) -> list[str]:
    """Warn of the cleaned labels that may have been meant as no label."""
    names = {label for label in set(labels) if label is not None and label not in NO_CLASS}
    if names == {"-1", "0", "1"} and outcome != "number":
        return [f"{name}: -1 is taken as a class. Use None or a blank to mean no label."]
    return [
        f"{name}: {text!r} is taken as a class. Leave it blank to mean no label."
        for text in sorted(filter(is_gap, names))
    ]
