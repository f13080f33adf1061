"""The one type that all of a user's data becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    from transfer_risk.modalities.modality import Modality


@dataclass(frozen=True, eq=False)
class Domain:
    """Examples of one modality, each with a name and a label or None.

    `items` is a list, or an array with a row for each example. `files` are the label files that
    were read. `names` is None where examples are known by their rows. `tables` say which column
    of each table was taken for what.
    """

    name: str
    modality: "Modality"
    items: Any
    labels: Sequence[str | None]
    names: Sequence[str] | None = None
    files: tuple[Path, ...] = ()
    tables: tuple[dict[str, Any], ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    def name_of(self, row: int) -> str:
        return str(row) if self.names is None else self.names[row]

    @property
    def inputs(self) -> list[Path]:
        """Every file that the examples come from."""
        listed = self.items if isinstance(self.items, list) else ()
        return [*self.files, *(item for item in listed if isinstance(item, Path))]

    def without_labels(self) -> Self:
        return replace(self, labels=[None] * len(self))

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        if isinstance(self.items, list):
            items = [self.items[row] for row in rows]
        else:
            items = self.items.take(rows, axis=0)
        labels = [self.labels[row] for row in rows]
        return replace(self, items=items, labels=labels, names=[self.name_of(row) for row in rows])


def join(name: str, parts: Sequence[Domain]) -> Domain:
    """Return the parts' examples, one part after another."""
    first = replace(parts[0], name=name)
    if len(parts) == 1:
        return first
    parts = [first.modality.conform(part, first) for part in parts]
    names = None
    if any(part.names is not None for part in parts):
        names = [part.name_of(row) for part in parts for row in range(len(part))]
    return replace(
        first,
        items=first.modality.concatenate([part.items for part in parts]),
        labels=[label for part in parts for label in part.labels],
        names=names,
        tables=tuple(table for part in parts for table in part.tables),
        files=tuple(file for part in parts for file in part.files),
    )
