"""Link the rows of all domains that share a group, an identifier or their cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from transfer_risk.data.cells import key_of
from transfer_risk.data.schema import Schema
from transfer_risk.data.units import joined_by, numbered
from transfer_risk.modalities.dataset import Dataset


def _keys(data: Dataset, title: str) -> list[str | None]:
    cells = data.column(title)
    return [None] * len(data) if cells is None else list(map(key_of, cells))


def _numbers_anew(target: Dataset, source: Dataset, title: str, is_named: bool) -> bool:
    """Whether a source's identifiers match the target's only since each file counts from one."""
    ours = {key: row for row, key in enumerate(_keys(target, title)) if key is not None}
    pairs = [(ours[key], row) for row, key in enumerate(_keys(source, title)) if key in ours]
    if 2 * len(pairs) <= min(len(ours), len(source)):
        return False
    if not target.modality.has_columns:
        return not is_named
    from transfer_risk.modalities.tables.likeness import are_alike  # this loads pandas

    first, second = np.array(pairs).T
    return not are_alike(target.take(first), source.take(second), title)


def _identifiers(domains: Sequence[Dataset], title: str, is_named: bool) -> np.ndarray:
    keys: list[object] = []
    for place, data in enumerate(domains):
        is_apart = bool(place) and _numbers_anew(domains[0], data, title, is_named)
        keys += [key and (key, place * is_apart) for key in _keys(data, title)]
    return numbered(keys)


def _groups(domains: Sequence[Dataset], schema: Schema) -> list[np.ndarray]:
    titles = schema.titles("group")
    return [numbered([key for data in domains for key in _keys(data, one)]) for one in titles]


def linked(
    domains: Sequence[Dataset], schema: Schema, copies: np.ndarray | None, named_id: str | None
) -> list[Dataset]:
    """Give each row its `case`, which identifiers and `copies` share, and its `unit`.

    A unit is all that a case or a group joins.
    """
    count = sum(map(len, domains))
    keys = [_identifiers(domains, title, title == named_id) for title in schema.titles("id")]
    cases = joined_by(count, keys if copies is None else [*keys, copies])
    units = joined_by(count, [cases, *_groups(domains, schema)])
    ends = np.cumsum([len(data) for data in domains])[:-1]
    parts = zip(domains, np.split(cases, ends), np.split(units, ends), strict=True)
    return [replace(data, about={**data.about, "case": a, "unit": b}) for data, a, b in parts]


def copy_numbers(data: Dataset) -> np.ndarray:
    """Return a number that only an example's exact copies share.

    A table's equal rows are no copies if chance would make them equal, or their identifiers differ.
    """
    contents = np.unique(data.digests, return_inverse=True)[1]
    if not data.modality.has_columns:
        return contents if data.is_distinctive else np.arange(len(data))
    if contents.max() + 1 == len(data):
        return contents
    names = [numbered(_keys(data, title)) for title in data.schema.titles("id")]
    keys = np.column_stack([contents, data.about["case"], *names])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def group_numbers(data: Dataset) -> np.ndarray | None:
    """Return a number for each example's group. An example with none is a group of its own."""
    if "group" not in data.about:
        return None
    return joined_by(len(data), _groups([data], data.schema))


def group_names(data: Dataset) -> list[str]:
    """Return the name of each group that has a labelled example."""
    pairs = zip(data.about.get("group", ()), data.label_texts, strict=False)
    keys = {key_of(cell) for cell, label in pairs if label is not None}
    return sorted(key for key in keys if key is not None)
