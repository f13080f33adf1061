"""Features that the user has computed, and files of them."""

import io
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.arrays import as_feature_rows, cached_batches, spaced, without_extremes
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Settings
from transfer_risk.core.storage import write_bytes
from transfer_risk.data.label_files import LabelFile
from transfer_risk.data.writing import TABLE_FORMATS, require_table_format, write_table
from transfer_risk.encoders.encoder import GIVEN_FEATURES, Encoder
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.modality import Modality


def _vector(cell: Any) -> np.ndarray:
    """A CSV holds an array as JSON, or as NumPy or torch printed it."""
    if isinstance(cell, str):
        inner = cell[cell.find("[") + 1 : cell.rfind("]")] if "[" in cell else cell
        cell = re.findall(r"[^][,\s]+", inner)
    values = np.asarray(cell, np.float64).ravel()
    if not (len(values) and np.isfinite(values).all()):
        raise ValueError
    return values


def _parse(columns: dict[str, Any], place: Callable[[int], str]) -> np.ndarray:
    """Return the columns side by side, or name the first cell that holds no numbers."""
    parts = []
    for title, cells in columns.items():
        try:
            values = np.asarray(cells, np.float32)
            readable = values.ndim > 1 or bool(np.isfinite(values).all())
        except (ValueError, TypeError):
            readable = False
        if not readable:
            values = _parse_cells(title, cells, place, single=len(columns) > 1)
        if values.ndim > 2 and values.shape[1] > 1:
            raise InputError(f"{place(0)}: {title!r} has the shape {values.shape[1:]}. Give (d,).")
        parts.append(values.reshape(len(values), -1) if len(values) else values)
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _parse_cells(title: str, cells: Any, place: Callable[[int], str], single: bool) -> np.ndarray:
    rows: list[np.ndarray] = []
    for row, cell in enumerate(cells):
        try:
            rows.append(_vector(cell))
            if len(rows[-1]) != (1 if single else len(rows[0])):
                raise ValueError
        except (ValueError, TypeError):
            wanted = "a number" if single else "a whole list of numbers, as long as the others"
            raise InputError(
                f"{place(row)}: {cell!r:.40} in the column {title!r} is not {wanted}. Correct it, "
                "with a point before any decimals, or remove the row."
            ) from None
    return np.array(rows)


def row_digests(features: np.ndarray) -> np.ndarray:
    """A fixed projection. Unlike a hash, it sorts rows alike after rounding or rescaling."""
    direction = np.random.default_rng(0).normal(size=features.shape[1])
    parts = cached_batches(features)
    return np.concatenate([(features[part] * direction).sum(1) for part in parts])


class GivenFeatures(Modality):
    name = "features"
    role = "features"
    comes_in_blocks = True

    def from_file(self, file: LabelFile) -> Dataset:
        records = file.records
        columns = {records.header[place]: records.columns[place] for place in file.places}
        rows = _parse(columns, lambda row: f"{file.path}, {records.place(row)}")
        return self._listed(file, as_feature_rows(rows, str(file.path)))

    def from_memory(self, name: str, data: Any) -> np.ndarray:
        return as_feature_rows(data[:, 0] if getattr(data, "ndim", 0) == 3 else data, name)

    def conform_to(self, domain: Dataset, encoder: Encoder | None = None) -> Dataset:
        """Features have no titles, so a table's columns go by position."""
        if not domain.modality.has_columns:
            return domain
        columns = dict(domain.items.items())
        rows = _parse(columns, domain.place_of)
        return replace(domain, modality=self, items=as_feature_rows(rows, domain.name))

    def conform(self, domain: Dataset, like: Dataset) -> Dataset:
        domain = super().conform(self.conform_to(domain), like)
        if domain.items.shape[1] != like.items.shape[1]:
            raise InputError(
                f"{domain.name} has {domain.items.shape[1]} features a row, and {like.name} has "
                f"{like.items.shape[1]}. Compute all features with one backbone."
            )
        return domain

    def concatenate(self, parts: Sequence[Any]) -> np.ndarray:
        return np.concatenate(parts)

    def decode(self, domain: Dataset) -> Dataset:
        features = domain.items if domain.decoding.reader else without_extremes(domain.items)
        return replace(domain, inputs=features, digests=row_digests(domain.items))

    def can_be_guessed(self, domain: Dataset) -> bool:
        """Raw columns have values of a few digits, as no embedding has."""
        some = spaced(domain.items, 100).astype(np.float64)
        is_short = np.isclose(some, some.round(3), rtol=1e-6, atol=0).all(0)
        return bool(np.any(is_short & (np.ptp(some, axis=0) > 0)))

    def find_encoder(self, name: str, size: int, architecture: str | None = None) -> Encoder:
        raise InputError(f"{name} needs the target's images, not its features.")

    def encoders(self, settings: Settings, domains: Sequence[Dataset]) -> tuple[Encoder, ...]:
        return (Encoder(GIVEN_FEATURES),)

    def encode(self, domain: Dataset, *_: Any) -> np.ndarray:
        return np.asarray(domain.inputs[:])

    def cells(self, domain: Dataset, row: int) -> dict[str, Any]:
        return {"features": json.dumps(domain.items[row].tolist())}


FEATURES = GivenFeatures()


def write_feature_file(path: Path, features: np.ndarray, domain: Dataset) -> None:
    names = [domain.name_of(row) for row in range(len(domain))]
    labels, content = [label or "" for label in domain.label_texts], io.BytesIO()
    if path.suffix not in (".npz", ".npy"):
        columns = ["name", "label", *(f"f{number}" for number in range(features.shape[1]))]
        cells = ([n, k, *row] for n, k, row in zip(names, labels, features, strict=True))
        return write_table(path, [dict(zip(columns, c, strict=True)) for c in cells], columns)
    if path.suffix == ".npz":
        np.savez(content, features=features, label=labels, name=names)
    else:
        np.save(content, features)
    return write_bytes(path, content.getvalue())


def require_feature_format(path: Path) -> None:
    """Check the suffix before the work. A .npy file holds the features alone."""
    if path.suffix in TABLE_FORMATS:
        require_table_format(path)
    elif path.suffix not in (".npz", ".npy"):
        raise InputError(f"Cannot tell a format from {path}. End it with .npz, .npy or .csv.")
