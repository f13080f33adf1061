"""Labels as files, NumPy, pandas and torch hand them over, to text or None."""

import logging
import math
import re
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError

log = logging.getLogger(__name__)

_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "?"}
_WHOLE = re.compile(r"-?\d+(\.0+)?")


def _text(label: Any, name: str) -> str | None:
    if hasattr(label, "tolist"):  # a NumPy or torch scalar
        label = label.tolist()
    if isinstance(label, list | tuple | set | dict):
        if len(label) > 1 or isinstance(label, dict):
            raise InputError(
                f"{name} has several labels for one example, as in {label!r:.60}. Give one label "
                "for each."
            )
        return _text(next(iter(label), None), name)
    if label is None or type(label).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(label, float):  # as in a column with gaps, where 3 becomes 3.0
        return None if math.isnan(label) else str(label).removesuffix(".0")
    if isinstance(label, bytes):
        return label.decode("utf-8", "surrogateescape").strip() or None
    return str(label).strip() or None


def _numbered(names: set[str], name: str) -> dict[str, str | None]:
    """Among class numbers, read 3.0 as 3, and NA or a lone -1 as no label."""
    gaps = {text for text in names if text.casefold() in _MISSING}
    if names == gaps or not all(_WHOLE.fullmatch(text) for text in names - gaps):
        for text in sorted(gaps):
            log.warning("%s: %r is taken as a class. Leave it blank to mean no label.", name, text)
        return {}
    renames: dict[str, str | None] = {text: text.split(".")[0] for text in names - gaps}
    numbers = {int(text) for text in renames.values() if text and len(text) < 20}
    if {number for number in numbers if number < 0} == {-1} and 0 in numbers:
        if max(numbers) > 1:
            gaps |= {text for text, number in renames.items() if number == "-1"}
        elif len(numbers) == 3:
            log.warning("%s: -1 is taken as a class. Use None or a blank to mean no label.", name)
    if gaps:
        log.info("%s: %s is taken to mean unlabelled.", name, " and ".join(sorted(gaps)))
    return renames | dict.fromkeys(gaps)


def clean_labels(labels: Any, name: str) -> list[str | None]:
    """Return each label as text, and None for an unlabelled example."""
    if hasattr(labels, "columns"):  # a data frame
        labels = labels.to_numpy()
    if isinstance(labels, str) or not hasattr(labels, "__iter__"):
        raise InputError(f"The labels of {name} are {labels!r:.40}. Give one label per row.")
    values = labels.tolist() if hasattr(labels, "tolist") else labels
    known: dict[Any, str | None] = {}  # a million rows share a few strings
    texts = []
    for label in values if isinstance(values, list | tuple) else list(np.atleast_1d(values)):
        if type(label) not in (int, str):
            texts.append(_text(label, name))
        else:
            texts.append(known[label] if label in known else _text(label, name))
            known[label] = texts[-1]
    renames = _numbered({text for text in set(texts) if text is not None}, name)
    return [None if text is None else renames.get(text, text) for text in texts]
