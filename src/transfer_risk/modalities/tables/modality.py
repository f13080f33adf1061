"""Rows of a table. pandas takes half a second to load, so it is imported where it is used."""

import json
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.core.settings import ColumnSettings, RememberedColumns, Settings
from transfer_risk.core.storage import fingerprint
from transfer_risk.core.tally import Tally
from transfer_risk.core.wording import counted
from transfer_risk.data.cells import is_gap
from transfer_risk.data.headers import plain
from transfer_risk.data.label_files import LabelFile
from transfer_risk.data.text_columns import TextColumn
from transfer_risk.data.totals import total_rows
from transfer_risk.encoders.encoder import TABLE, Backbone, Encoder
from transfer_risk.modalities.dataset import Dataset, Reader
from transfer_risk.modalities.features import row_digests
from transfer_risk.modalities.modality import Modality
from transfer_risk.modalities.text import TEXT, text_digests


def _columns(encoder: Encoder) -> list[Any]:
    from transfer_risk.modalities.tables.columns import restore

    return restore(encoder.backbone.arguments["columns"])


def _values(domain: Dataset, column: Any) -> np.ndarray:
    from transfer_risk.modalities.tables.values import values_of

    return values_of(column, domain)


def _encoded(domain: Dataset, encoder: Encoder, tally: Tally) -> tuple[np.ndarray, list[str]]:
    """Return the columns' features, and any doubts about rows that are new to a model."""
    from transfer_risk.modalities.tables.new_rows import read_new_rows

    if domain.decoding.reader:
        parts, warnings = read_new_rows(_columns(encoder), domain, tally)
    else:
        parts, warnings = [one.encode(_values(domain, one)) for one in _columns(encoder)], []
    return np.hstack(parts or [np.zeros((len(domain), 1))], dtype=np.float32), warnings


def column_places(encoder: Encoder) -> dict[str, np.ndarray]:
    """Return the features of each column, by its title."""
    columns = _columns(encoder)
    ends = np.cumsum([column.width for column in columns], dtype=int)
    return {
        one.title: np.arange(end - one.width, end) for one, end in zip(columns, ends, strict=True)
    }


def category_spans(encoder: Encoder) -> list[slice]:
    """Return the features of each category, of which a row has at most one set."""
    described = encoder.backbone.arguments["columns"]
    pairs = zip(described, column_places(encoder).values(), strict=True)
    return [slice(own[0], own[-1] + 1) for one, own in pairs if one["kind"] == "category"]


def date_features(encoder: Encoder) -> list[int]:
    """Return the places of the features that go on growing as time passes."""
    kinds = [column["kind"] for column in encoder.backbone.arguments["columns"]]
    columns = _columns(encoder)
    starts = np.cumsum([0, *(column.width for column in columns)]).tolist()
    return [
        start
        for start, kind, column in zip(starts, kinds, columns, strict=False)
        if kind == "date" or getattr(column, "is_time", False)
    ]


def columns_of_kind(domain: Dataset, encoder: Encoder, kind: str) -> dict[str, np.ndarray]:
    """Return each column of numbers or of dates in its own unit, by its title."""
    kinds = [column["kind"] for column in encoder.backbone.arguments["columns"]]
    pairs = zip(_columns(encoder), kinds, strict=True)
    return {one.title: _values(domain, one) for one, own in pairs if own == kind}


def readings_of(domain: Dataset, encoder: Encoder) -> list[Any]:
    """Return each column's values, and which of them are blank."""
    from transfer_risk.modalities.tables.new_rows import new_values
    from transfer_risk.modalities.tables.statistics import Reading
    from transfer_risk.modalities.tables.values import cells_of, gaps_for, values_of

    readings = []
    for column in _columns(encoder):
        cells = cells_of(domain, column.title) or gaps_for(domain)
        if domain.decoding.reader:
            values = new_values(column, domain, cells, Tally())
        else:
            values = values_of(column, domain, cells)
        readings.append(Reading(column, values, cells.codes < 0))
    return readings


def with_blanks(domain: Dataset, encoder: Encoder) -> tuple[Dataset, list[str]]:
    """Return a table with a blank column for each that a model needs and it lacks, and those."""
    if not (domain.modality.has_columns and encoder.modality == TABLES.name):
        return domain, []
    present = set(map(plain, domain.items.columns))
    missing = [title for title in _needed(encoder) if plain(title) not in present]
    items = domain.items.reindex(columns=[*domain.items.columns, *missing])
    return replace(domain, items=items), missing


def _needed(encoder: Encoder) -> list[str]:
    """Return the titles of the columns that a model reads."""
    facts = encoder.backbone.arguments
    return [column["title"] for column in facts["columns"]] + facts.get("texts", [])


def _as_text(domain: Dataset, titles: Sequence[str]) -> Dataset:
    """Return each row's free text, with a line for each column."""
    ours = {plain(title): title for title in domain.items.columns}
    columns = [domain.items[ours[plain(title)]] for title in titles if plain(title) in ours]
    texts = [""] * len(domain)
    for cells in columns:
        texts = [
            text if is_gap(cell) else f"{text}\n{cell}".strip()
            for text, cell in zip(texts, cells, strict=True)
        ]
    return replace(domain, modality=TEXT, items=texts)


def _frame(columns: dict[str, Any]) -> Any:
    import pandas as pd

    def series(cells: Any) -> Any:
        if isinstance(cells, TextColumn):
            return pd.Series(pd.arrays.ArrowStringArray(cells.array))
        typed = isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "fiubMm"
        return pd.Series(cells) if typed else pd.Series(list(cells), dtype=object)

    return pd.DataFrame({title: series(cells) for title, cells in columns.items()})


class Tables(Modality):
    name = "a table"
    role = "inputs"
    has_columns = True
    comes_in_blocks = True

    def from_file(self, file: LabelFile) -> Dataset:
        titles = [file.records.header[place] for place in file.places]
        if len(set(titles)) < len(titles):
            twice = next(title for title in titles if titles.count(title) > 1)
            raise InputError(f"{file.path} has two columns named {twice}. Rename one of them.")
        if not file.labels:
            raise InputError(f"{file.path} holds no rows. Add one for each example.")
        cells = (file.records.columns[place] for place in file.places)
        domain = self._listed(file, _frame(dict(zip(titles, cells, strict=True))))
        if not (totals := total_rows(file.records)):
            return domain
        return domain.take(np.setdiff1d(np.arange(len(domain)), totals)).with_warnings(
            f"{file.path}, {file.records.place(row)}: left out a row that is the total of others."
            for row in totals
        )

    def from_memory(self, name: str, data: Any) -> None:
        """A data frame is read as a file is."""

    def _with_titles(self, domain: Dataset, titles: Sequence[str]) -> Dataset:
        """An array has no titles, so its columns go by position."""
        if getattr(domain.items, "shape", ())[1:] != (len(titles),) or domain.modality is self:
            return domain
        frame = _frame(dict(zip(titles, domain.items.T, strict=True)))
        return replace(domain, modality=self, items=frame)

    def conform(self, domain: Dataset, like: Dataset) -> Dataset:
        titles = list(like.items.columns)
        domain = super().conform(self._with_titles(domain, titles), like)
        ours = {plain(title): title for title in titles}
        if not ours.keys() & set(map(plain, domain.items.columns)):
            raise InputError(f"{domain.name} has no column of {like.name}. Name them alike.")
        renames = {t: ours.get(plain(t), t) for t in domain.items.columns if t not in titles}
        return replace(domain, items=domain.items.rename(columns=renames))

    def columns_for(self, encoder: Encoder, given: ColumnSettings) -> ColumnSettings:
        """A column that the model needs is an input, whatever its title suggests."""
        facts = encoder.backbone.arguments
        inputs = {"inputs": _needed(encoder), "ignore": []}
        if given.label:
            return given.model_copy(update=inputs)
        return RememberedColumns.parse(given.model_dump() | inputs | {"label": facts["label"]})

    def conform_to(self, domain: Dataset, encoder: Encoder) -> Dataset:
        titles, needed = encoder.backbone.arguments["titles"], _needed(encoder)
        domain = self._with_titles(domain, titles)
        domain = self._with_titles(domain, [title for title in titles if title in needed])
        if domain.modality is self:
            present = set(map(plain, domain.items.columns))
            if missing := [title for title in needed if plain(title) not in present]:
                raise InputError(
                    f"{domain.name} lacks {counted(len(missing), 'column')} that the "
                    f"model needs: {', '.join(map(repr, missing))}. Add them, with blank cells "
                    "if the values are not known."
                )
        return domain

    def concatenate(self, parts: Sequence[Any]) -> Any:
        import pandas as pd

        whole = pd.concat(parts, ignore_index=True)[parts[0].columns]
        # Where a part lacks a column, Arrow's strings would get a gap that cannot be compared.
        long = [title for title, kind in whole.dtypes.items() if kind == "string[pyarrow]"]
        return whole.fillna(dict.fromkeys(long, ""))

    def fingerprints(self, domain: Dataset) -> list[str]:
        frame = domain.items[sorted(domain.items.columns)]
        return [fingerprint(list(map(str, row))) for row in frame.itertuples(index=False)]

    def points(self, listed: Dataset, examples: Dataset) -> tuple[np.ndarray, np.ndarray]:
        from transfer_risk.modalities.tables.respelling import table_points

        return table_points(listed, examples)

    def decode(self, domain: Dataset) -> Dataset:
        """The `inputs` are each row's free text, if it has any."""
        encoder = domain.decoding.encoders()[0]
        features, warnings = _encoded(domain, encoder, domain.decoding.tally)
        domain = domain.with_features(encoder, features).with_warnings(warnings)
        digests, texts = row_digests(features), None
        if titles := encoder.backbone.arguments.get("texts"):
            texts = np.array(_as_text(domain, titles).items, object)
            digests += [int(digest[:12], 16) / 16**12 for digest in text_digests(texts)]
        return replace(domain, inputs=texts, digests=digests)

    def takes(self, encoder: Encoder) -> bool:
        return encoder.modality in (self.name, TEXT.name)

    def find_encoder(self, name: str, size: int, architecture: str | None = None) -> Encoder:
        raise InputError(
            f"{name} encodes images or text, and the table has no free text. Leave it out."
        )

    def encoders(self, settings: Settings, domains: Sequence[Dataset]) -> tuple[Encoder, ...]:
        """Free text goes through the text encoder, where that is installed."""
        columns, warnings = domains[0].columns, []
        texts = [column["title"] for column in columns if column["kind"] == "text"]
        if texts and not (find_spec("torch") and find_spec("sentence_transformers")):
            warnings.append(
                f"The light install has no text encoder, so only the common words of {texts[0]!r} "
                "are used. The whole install would be more accurate."
            )
            texts = []
        if settings.plan.encoders and not texts:
            self.find_encoder(settings.plan.encoders[0], 0)
        facts = {
            "columns": [column for column in columns if column["title"] not in texts],
            "texts": texts,
            "titles": list(domains[0].items.columns),
            "label": settings.columns.label,
        }
        own = Encoder(Backbone(TABLE, "columns", "", arguments=facts), warnings=warnings)
        if not texts:
            return (own,)
        return own, *TEXT.encoders(settings, [_as_text(domain, texts) for domain in domains])

    def encode(self, domain: Dataset, encoder: Encoder, *_: Any) -> np.ndarray:
        if encoder.modality == TEXT.name:
            return TEXT.encode(domain, encoder)
        return _encoded(domain, encoder, Tally())[0]

    def words(self, domain: Dataset, row: int) -> str:
        return "\n".join(f"{title}: {cell}" for title, cell in self.cells(domain, row).items())

    def cells(self, domain: Dataset, row: int) -> dict[str, Any]:
        names = set(map(domain.title_like, domain.schema.titles("id", "group")))
        cells = {
            title: one[row] for title, one in domain.table_columns.items() if title not in names
        }
        return {
            title: "" if is_gap(cell) and not isinstance(cell, str) else str(cell)
            for title, cell in cells.items()
        }

    def export(self, reader: Reader) -> tuple[Graph, np.ndarray]:
        from transfer_risk.modalities.tables.export import export_columns

        own, *others = reader.encoders
        facts, text = own.backbone.arguments, None
        if others:
            text = TEXT.export(replace(reader, encoders=tuple(others)))
            text[0].facts["texts"] = json.dumps(facts["texts"])
        return export_columns(_columns(own), facts["titles"], text)


TABLES = Tables()
