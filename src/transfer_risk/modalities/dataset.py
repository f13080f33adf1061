"""The one type that all of a user's data becomes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from transfer_risk.core.arrays import Subset, spaced
from transfer_risk.core.errors import BadRow, InputError
from transfer_risk.core.settings import ColumnSettings, Settings
from transfer_risk.core.tally import Tally
from transfer_risk.core.wording import some_of
from transfer_risk.data.cells import is_gap, label_values
from transfer_risk.data.classes import NO_CLASS, encode_labels, positions
from transfer_risk.data.examples import Examples
from transfer_risk.data.headers import plain
from transfer_risk.data.schema import Schema
from transfer_risk.encoders.cached import Extractor
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport

if TYPE_CHECKING:
    from transfer_risk.modalities.modality import Modality
    from transfer_risk.outcomes.outcome import Outcome

_LEAST_DISTINCT = 10  # rows, to tell how rich a column is


def _plain(cell: Any) -> Any:
    """JSON holds neither NumPy's numbers nor NaN."""
    if isinstance(cell, str):
        return cell
    return None if is_gap(cell) else int(cell) if isinstance(cell, Integral) else str(cell)


@dataclass(frozen=True)
class Reader:
    """How a model turns an example into features."""

    encoders: tuple[Encoder, ...]
    size: int
    white_level: int
    transport: ImageTransport
    width: int


@dataclass(frozen=True)
class Decoding:
    """How a command decodes examples: as a model's `reader` does, or with none, for training.

    `encoders` is called only when they are needed, since it may download them.
    """

    settings: Settings
    extractor: Extractor
    outcome: "Outcome"
    encoders: Callable[[], tuple[Encoder, ...]]
    warn: Callable[[str], None]
    reader: Reader | None = None
    tally: Tally = field(default_factory=Tally)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples of one modality. `decoded` gives them their digests, labels and features.

    `items` is a list, or an array with a row for each example. `names` is None where examples are
    known by their rows. `files` are the label files that were read, and `tables` say which column
    of each was taken for what.

    An example is a place, and never its content. `about` holds what is known of each beside that:
    its `file` and `line`, a frame's `index`, its `domain`, any `weight`, and in a label sheet, the
    `pool_row` that it stands for. `beside` has the file's columns that are no part of an example.
    The `schema` says what each column is, and adds each example's `id`, `group`, `time`, `case` and
    `unit` to `about`. `columns` describe a table's inputs as they were fitted.

    `digests` are equal for identical examples, and give an order that no file name affects.
    `inputs` are what the encoders take, and `skipped` counts the examples that could not be read.
    """

    name: str
    modality: "Modality"
    items: Any
    label_texts: Sequence[str | None]
    names: Sequence[str] | None = None
    files: tuple[Path, ...] = ()
    tables: tuple[dict[str, Any], ...] = ()
    about: Mapping[str, np.ndarray] = field(default_factory=dict)
    beside: Mapping[str, np.ndarray] = field(default_factory=dict)
    schema: Schema = field(default_factory=Schema)
    columns: tuple[dict[str, Any], ...] = ()
    warnings: tuple[str, ...] = ()  # about how it was read
    digests: np.ndarray = field(default_factory=lambda: np.empty(0))
    inputs: Any = None
    white_level: int = 0
    skipped: int = 0
    _decoding: Decoding | None = None
    _features: dict[tuple[str, ImageTransport], np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.label_texts)

    def name_of(self, row: int) -> str:
        return str(row) if self.names is None else self.names[row]

    @property
    def all_names(self) -> list[str]:
        return list(map(str, range(len(self))) if self.names is None else self.names)

    def fact(self, key: str, row: int) -> Any:
        return self.about[key][row] if key in self.about else None

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """Return how much these labelled rows count, which is 1 on average."""
        if "weight" not in self.about or not len(rows):
            return np.ones(len(rows))
        weights = self.about["weight"][rows].astype(float)
        return weights / weights.mean()

    def title_of(self, role: str) -> str | None:
        """Return the title of the column that has this role, in the first table with one."""
        if role in ("id", "group", "time"):
            return next(filter(None, map(self.title_like, self.schema.titles(role))), None)
        return next((one["titles"][role] for one in self.tables if role in one["titles"]), None)

    @cached_property
    def titles(self) -> list[str]:
        """Those of a table's own columns, and of the columns beside the examples."""
        return [*(self.items.columns if self.modality.has_columns else ()), *self.beside]

    @cached_property
    def table_columns(self) -> dict[str, Any]:
        """A table's own columns, from which a cell is far quicker to take than from its frame."""
        return {title: cells.array for title, cells in self.items.items()}

    def title_like(self, name: str) -> str | None:
        """Titles match whatever their letter case and punctuation, unless that makes two alike."""
        if name in (titles := self.titles):
            return name
        alike = [title for title in titles if plain(title) == plain(name)]
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str) -> np.ndarray | None:
        """Return a column's cells, or None if there is no such column."""
        if (title := self.title_like(name)) is None:
            return None
        return self.beside[title] if title in self.beside else self.items[title].to_numpy(object)

    def cell(self, title: str, row: int) -> Any:
        return self.beside[title][row] if title in self.beside else self.table_columns[title][row]

    def place_of(self, row: int, line: int | None = None) -> str:
        """Return where a person finds the example, which may have moved to another `line`."""
        name, index = self.name_of(row), self.fact("index", row)
        line = line or self.fact("line", row)
        if not name.isdecimal():
            return name
        place = f"line {line}" if line else f"row {name}" if index is None else f"index {index}"
        if not is_gap(identifier := self.fact("id", row)):
            place += f" ({self.title_of('id') or 'id'} {identifier})"
        return f"{Path(self.fact('file', row) or self.name).name}, {place}"

    @property
    def paths(self) -> list[Path]:
        """Every file that the examples come from."""
        listed = self.items if isinstance(self.items, list) else ()
        return [*self.files, *(item for item in listed if isinstance(item, Path))]

    def identified(self) -> dict[str, Any]:
        """Return the fields by which predictions can be joined to these examples."""
        named = map(self.title_like, [*self.schema.titles("id"), *self.schema.titles("group")])
        found = {title: self.column(title) for title in named if title}
        columns = {title: list(map(_plain, c)) for title, c in found.items() if c is not None}
        index = self.about.get("index")
        return {
            "texts": self.modality.texts(self),
            "identifiers": columns,
            "ids": next(iter(columns.values()), None),
            "id_column": next(iter(columns), None),
            "index": None if index is None else index.tolist(),
        }

    def with_warnings(self, warnings: Iterable[str]) -> Self:
        return replace(self, warnings=(*self.warnings, *warnings))

    def without_labels(self) -> Self:
        return replace(self, label_texts=[None] * len(self))

    def with_labels(self, texts: Mapping[int, str | None]) -> Self:
        """Return a copy with these rows labelled anew. The two share their features."""
        given = [texts.get(row, text) for row, text in enumerate(self.label_texts)]
        return replace(self, label_texts=given)

    def with_features(self, encoder: Encoder, features: np.ndarray) -> Self:
        return replace(self, _features={**self._features, (encoder.key, IDENTITY): features})

    def with_outcome(self, outcome: "Outcome") -> Self:
        schema = replace(self.schema, outcome=outcome.name)
        return replace(self, schema=schema, _decoding=replace(self.decoding, outcome=outcome))

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        rows, items = np.asarray(rows, int), self.items
        return replace(
            self,
            items=[items[row] for row in rows] if isinstance(items, list) else items.take(rows, 0),
            label_texts=[self.label_texts[row] for row in rows],
            names=[self.name_of(row) for row in rows],
            about={key: cells[rows] for key, cells in self.about.items()},
            beside={title: cells[rows] for title, cells in self.beside.items()},
            digests=self.digests[rows] if len(self.digests) else self.digests,
            inputs=None if self.inputs is None else Subset(self.inputs, rows),
            _features={},
        )

    def decoded(self, decoding: Decoding) -> "Dataset":
        """Return the examples that can be read, so that a bad one shows before any long work."""
        fresh = replace(self, warnings=(), inputs=None, _decoding=decoding, _features={})
        return self.modality.decode(fresh)

    @property
    def decoding(self) -> Decoding:
        assert self._decoding is not None
        return self._decoding

    @property
    def outcome(self) -> "Outcome":
        return self.decoding.outcome

    @cached_property
    def answers(self) -> list[str | None]:
        """The labels' texts, less those that set an example aside."""
        return [None if text in NO_CLASS else text for text in self.label_texts]

    @cached_property
    def _numbered(self) -> tuple[np.ndarray, tuple[str, ...]]:
        try:
            return self.outcome.encode(self.answers, self.decoding.settings.class_map)
        except BadRow as error:
            raise InputError(f"{self.place_of(error.row)}: {error}") from None

    @property
    def labels(self) -> np.ndarray:
        """Each example's place in `classes`, or -1."""
        return self._numbered[0]

    @property
    def classes(self) -> tuple[str, ...]:
        return self._numbered[1]

    @cached_property
    def values(self) -> np.ndarray:
        """Each example's label as a number, or NaN."""
        return label_values(self.answers)

    def rows_labelled(self, *texts: str) -> np.ndarray:
        return np.flatnonzero([text in texts for text in self.label_texts])

    @cached_property
    def is_distinctive(self) -> bool:
        """Whether equal examples are copies. Rows of a few plain columns are equal by chance."""
        if not hasattr(self.items, "shape"):
            return True
        distinct = len(np.unique(self.digests))
        some = np.asarray(self.items.take(spaced(np.arange(len(self)), 500), axis=0))
        rich = sum(
            len(set(map(str, cells))) > min(distinct, len(some)) / 2 for cells in some.T[:99]
        )
        return distinct >= _LEAST_DISTINCT and rich > 1

    @property
    def pixels(self) -> Any:
        """The resized images, or None for other examples."""
        return self.inputs if self.modality.has_pixels else None

    def features(self, encoder: Encoder, transport: ImageTransport = IDENTITY) -> np.ndarray:
        if not self.modality.takes(encoder):
            raise InputError(
                f"{self.name} holds {self.modality.name}, but the source or model takes "
                f"{encoder.modality}. Give one kind of data."
            )
        if (key := (encoder.key, transport)) not in self._features:
            self._features[key] = self.modality.encode(self, encoder, transport)
        return self._features[key]

    def joined(
        self,
        encoders: Sequence[Encoder],
        transport: ImageTransport = IDENTITY,
        rows: np.ndarray | slice = slice(None),
    ) -> np.ndarray:
        """Return several encoders' features side by side."""
        parts = [self.features(encoder, transport)[rows] for encoder in encoders]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def examples(
        self, encoders: Sequence[Encoder], transport: ImageTransport = IDENTITY
    ) -> Examples:
        """Return the plain arrays that the paper's mathematics takes."""
        return Examples(self.joined(encoders, transport), self.labels, self.classes, self.digests)


def _cells_or_gaps(data: Dataset, title: str) -> np.ndarray:
    cells = data.column(title)
    return np.full(len(data), None) if cells is None else cells


def join(name: str, parts: Sequence[Dataset]) -> Dataset:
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
    titles = {plain(title): title for part in reversed(parts) for title in part.beside}
    inputs = {plain(title) for title in first.titles if title not in first.beside}
    beside = {
        title: np.concatenate([_cells_or_gaps(part, title) for part in parts])
        for key, title in titles.items()
        if key not in inputs
    }
    return Dataset(
        name,
        first.modality,
        about=about,
        beside=beside,
        items=first.modality.concatenate([part.items for part in parts]),
        label_texts=[label for part in parts for label in part.label_texts],
        names=names,
        tables=tuple(table for part in parts for table in part.tables),
        files=tuple(file for part in parts for file in part.files),
        warnings=tuple(warning for part in parts for warning in part.warnings),
    )


def domains_of(data: Dataset) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's place among the domains that the table names, or -1, and their names."""
    names = [
        None if cell is None or cell != cell else str(cell).removesuffix(".0").strip()
        for cell in data.about["domain"]
    ]
    return encode_labels([name or None for name in names])


def split_by_domain(
    whole: Dataset, chosen: ColumnSettings
) -> tuple[np.ndarray, dict[str, Dataset]]:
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
    places, found = domains_of(whole)
    [ours] = positions([chosen.target_domain], found)
    if ours < 0:
        raise InputError(
            f"No row of {whole.name} has the {chosen.domain} {chosen.target_domain!r}. Choose "
            f"--target-domain from {some_of(list(found))}."
        )
    labelled = np.array([label is not None for label in whole.label_texts])
    rows = {
        name: np.flatnonzero(labelled & (places == n)) for n, name in enumerate(found) if n != ours
    }
    others = {
        name: replace(whole.take(some), name=name) for name, some in rows.items() if len(some)
    }
    return np.isin(places, [ours, -1]), others
