"""The one type that all of a user's data becomes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.core.wording import some_of
from transfer_risk.data.cells import is_gap
from transfer_risk.data.classes import encode_labels, positions

if TYPE_CHECKING:
    from transfer_risk.modalities.modality import Modality


def _plain(cell: Any) -> Any:
    """JSON holds neither NumPy's numbers nor NaN."""
    if isinstance(cell, str):
        return cell
    return None if is_gap(cell) else int(cell) if isinstance(cell, Integral) else str(cell)


@dataclass(frozen=True, eq=False)
class Domain:
    """Examples of one modality, each with a name and a label or None.

    `items` is a list, or an array with a row for each example. `files` are the label files that
    were read. `names` is None where examples are known by their rows. `tables` say which column
    of each table was taken for what.

    An example is a place, and never its content. `about` holds what is known of each beside that:
    its `file` and `line`, a frame's `index`, its `id`, `group`, `time` and `domain`, and in a
    label sheet, the `pool_row` that it stands for.
    """

    name: str
    modality: "Modality"
    items: Any
    labels: Sequence[str | None]
    names: Sequence[str] | None = None
    files: tuple[Path, ...] = ()
    tables: tuple[dict[str, Any], ...] = ()
    about: Mapping[str, np.ndarray] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # about how it was read

    def __len__(self) -> int:
        return len(self.labels)

    def name_of(self, row: int) -> str:
        return str(row) if self.names is None else self.names[row]

    def fact(self, key: str, row: int) -> Any:
        return self.about[key][row] if key in self.about else None

    def title_of(self, role: str) -> str | None:
        """Return the title of the column that has this role, in the first table with one."""
        return next((one["titles"][role] for one in self.tables if role in one["titles"]), None)

    def place_of(self, row: int) -> str:
        """Return where a person finds the example."""
        name, line, index = self.name_of(row), self.fact("line", row), self.fact("index", row)
        if not name.isdecimal():
            return name
        place = f"line {line}" if line else f"row {name}" if index is None else f"index {index}"
        if not is_gap(identifier := self.fact("id", row)):
            place += f" ({self.title_of('id') or 'id'} {identifier})"
        return f"{Path(self.fact('file', row) or self.name).name}, {place}"

    @property
    def inputs(self) -> list[Path]:
        """Every file that the examples come from."""
        listed = self.items if isinstance(self.items, list) else ()
        return [*self.files, *(item for item in listed if isinstance(item, Path))]

    def identified(self) -> dict[str, Any]:
        """Return the fields by which predictions can be joined to these examples."""
        ids, index = (self.about.get(key) for key in ("id", "index"))
        return {
            "texts": self.modality.texts(self),
            "ids": None if ids is None else [_plain(cell) for cell in ids],
            "id_column": self.title_of("id"),
            "index": None if index is None else index.tolist(),
        }

    def with_warnings(self, warnings: Iterable[str]) -> Self:
        return replace(self, warnings=(*self.warnings, *warnings))

    def without_labels(self) -> Self:
        return replace(self, labels=[None] * len(self))

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        if isinstance(self.items, list):
            items = [self.items[row] for row in rows]
        else:
            items = self.items.take(rows, axis=0)
        labels = [self.labels[row] for row in rows]
        names = [self.name_of(row) for row in rows]
        about = {key: cells[np.asarray(rows, int)] for key, cells in self.about.items()}
        return replace(self, items=items, labels=labels, names=names, about=about)


def join(name: str, parts: Sequence[Domain]) -> Domain:
    """Return the parts' examples, one part after another."""
    first = replace(parts[0], name=name)
    if len(parts) == 1:
        return first
    parts = [first.modality.conform(part, first) for part in parts]
    names = None
    if any(part.names is not None for part in parts):
        names = [part.name_of(row) for part in parts for row in range(len(part))]
    about = {
        key: np.concatenate([part.about.get(key, np.full(len(part), None)) for part in parts])
        for key in {key for part in parts for key in part.about}
    }
    return replace(
        first,
        about=about,
        items=first.modality.concatenate([part.items for part in parts]),
        labels=[label for part in parts for label in part.labels],
        names=names,
        tables=tuple(table for part in parts for table in part.tables),
        files=tuple(file for part in parts for file in part.files),
        warnings=tuple(warning for part in parts for warning in part.warnings),
    )


def split_by_domain(whole: Domain, chosen: ColumnSettings) -> tuple[np.ndarray, dict[str, Domain]]:
    """Mark the rows of the target's domain, and return each other domain's labelled rows.

    A row that names no domain, as in a label sheet, is the target's.
    """
    if chosen.domain is None and chosen.target_domain is None:
        return np.ones(len(whole), bool), {}
    if chosen.domain is None or chosen.target_domain is None:
        raise InputError("--domain-column and --target-domain go together. Give both.")
    if "domain" not in whole.about:
        raise InputError(
            f"{whole.name} has no column named {chosen.domain!r}. Check --domain-column."
        )
    names = [
        None if cell is None or cell != cell else str(cell).removesuffix(".0").strip()
        for cell in whole.about["domain"]
    ]
    places, found = encode_labels([name or None for name in names])
    [ours] = positions([chosen.target_domain], found)
    if ours < 0:
        raise InputError(
            f"No row of {whole.name} has the {chosen.domain} {chosen.target_domain!r}. Choose "
            f"--target-domain from {some_of(list(found))}."
        )
    labelled = np.array([label is not None for label in whole.labels])
    rows = {
        name: np.flatnonzero(labelled & (places == n)) for n, name in enumerate(found) if n != ours
    }
    others = {
        name: replace(whole.take(some), name=name) for name, some in rows.items() if len(some)
    }
    return np.isin(places, [ours, -1]), others
