"""Names for the sources that users give without one."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from transfer_risk.core.errors import InputError

T = TypeVar("T")

HUB_PREFIX = "hf:"
MODEL_PREFIX = "model:"


def is_model_reference(data: object) -> bool:
    return isinstance(data, str) and data.startswith((HUB_PREFIX, MODEL_PREFIX))


def default_name(data: object, fallback: str) -> str:
    if hasattr(data, "modality"):  # a domain that was read already
        return str(getattr(data, "name"))  # noqa: B009
    if isinstance(data, list) and data and isinstance(data[0], Path) and len(data) < 10:
        data = data[0]
    if not isinstance(data, str | Path):
        return fallback
    if is_model_reference(data):
        return str(data)
    path = Path(data).expanduser().absolute()
    path = path.resolve() if path.name == ".." else path
    return path.stem if os.path.isfile(path) else path.name  # noqa: PTH113 (too long a name)


def name_all(
    sources: Sequence[T] | Mapping[str, T], given: Sequence[str | None] = ()
) -> dict[str, T]:
    """Name each source after its folder or file, or by its whole path where those names clash."""
    if not isinstance(sources, Mapping | Sequence) or isinstance(sources, str):
        raise InputError("Give the sources as a list or a mapping of names.")
    if isinstance(sources, Mapping):
        return dict(sources)
    given = given or [None] * len(sources)
    names = [given[n] or default_name(data, f"source {n + 1}") for n, data in enumerate(sources)]
    counts = Counter(names)
    named: dict[str, T] = {}
    for name, chosen, data in zip(names, given, sources, strict=True):
        name = str(data) if counts[name] > 1 and not chosen else name
        if name in named:
            raise InputError(f"The source {name} is given twice. Remove one, or name them apart.")
        named[name] = data
    return named
