"""The one type that all of a user's data becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from transfer_risk.errors import InputError

Kind = Literal["images", "text", "features"]


@dataclass(frozen=True, eq=False)
class Domain:
    """Examples of one kind, each with a name and a label or None.

    `items` holds pictures, strings, or an (n, d) array. `files` are the label files that were
    read. `names` is None where examples are known by their rows.
    """

    name: str
    kind: Kind
    items: Any
    labels: Sequence[str | None]
    names: Sequence[str] | None = None
    files: tuple[Path, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    def name_of(self, row: int) -> str:
        return str(row) if self.names is None else self.names[row]

    @property
    def inputs(self) -> list[Path]:
        """Every file that the examples come from."""
        pictures = self.items if self.kind == "images" else ()
        return [*self.files, *(item for item in pictures if isinstance(item, Path))]

    def without_labels(self) -> Self:
        return replace(self, labels=[None] * len(self))

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        items = self.items[rows] if self.kind == "features" else [self.items[row] for row in rows]
        labels, names = [self.labels[row] for row in rows], [self.name_of(row) for row in rows]
        return replace(self, items=items, labels=labels, names=names)


def join(name: str, parts: Sequence[Domain]) -> Domain:
    """Return the parts' examples, one part after another."""
    if len(parts) == 1:
        return replace(parts[0], name=name)
    shapes = {(p.kind, p.items.shape[1] if p.kind == "features" else 0) for p in parts}
    if len(shapes) > 1:
        raise InputError(
            f"Give all parts of {name} as images, as text, or as features of one width."
        )
    kind, named = parts[0].kind, any(part.names is not None for part in parts)
    return Domain(
        name,
        kind,
        np.concatenate([part.items for part in parts])
        if kind == "features"
        else [item for part in parts for item in part.items],
        [label for part in parts for label in part.labels],
        [part.name_of(row) for part in parts for row in range(len(part))] if named else None,
        tuple(file for part in parts for file in part.files),
    )
