"""Features that the user has computed."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from transfer_risk.core.arrays import as_feature_rows
from transfer_risk.core.errors import InputError
from transfer_risk.core.parallel import batches
from transfer_risk.core.settings import Settings
from transfer_risk.data.label_files import LabelFile
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.encoders.weights import GIVEN_FEATURES
from transfer_risk.modalities.domain import Domain
from transfer_risk.modalities.modality import Content, Modality


def _rows(file: LabelFile) -> np.ndarray:
    columns = [file.records.columns[place] for place in file.places]
    if len(columns) > 1:
        return np.stack(columns, 1)
    rows = columns[0]
    if not (isinstance(rows, np.ndarray) and rows.ndim > 1):
        rows = np.array([json.loads(row) if isinstance(row, str) else row for row in rows])
    return rows[:, None] if rows.ndim == 1 else rows


def row_digests(features: np.ndarray) -> np.ndarray:
    """A fixed projection. Unlike a hash, it sorts rows alike after rounding or rescaling."""
    direction = np.random.default_rng(0).normal(size=features.shape[1])
    parts = batches(len(features), 2048)
    return np.concatenate([(features[part] * direction).sum(1) for part in parts])


class GivenFeatures(Modality):
    name = "features"
    role = "features"
    architecture = GIVEN_FEATURES.architecture

    def from_file(self, file: LabelFile) -> Domain:
        try:
            rows = _rows(file)
            if rows.dtype.kind in "UO":
                rows = rows.astype(np.float64)
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(
                f"{file.path} has no column of paths or text, and its features are not rows of "
                f"numbers of one length ({error!s:.80}). Name the column with --path-column or "
                "--text-column."
            ) from None
        rows = as_feature_rows(rows, str(file.path))
        return Domain(file.path.stem, self, rows, file.labels, None, (file.path,))

    def from_memory(self, name: str, data: Any) -> np.ndarray:
        return as_feature_rows(data, name)

    def conform(self, domain: Domain, like: Domain) -> Domain:
        domain = super().conform(domain, like)
        if domain.items.shape[1] != like.items.shape[1]:
            raise InputError(
                f"{domain.name} has {domain.items.shape[1]} features a row, and {like.name} has "
                f"{like.items.shape[1]}. Compute all features with one backbone."
            )
        return domain

    def concatenate(self, parts: Sequence[Any]) -> np.ndarray:
        return np.concatenate(parts)

    def decode(self, domain: Domain, *_: Any) -> Content:
        return Content(domain.items, np.arange(len(domain)), row_digests(domain.items))

    def find_encoder(self, name: str, size: int, architecture: str | None = None) -> Encoder:
        raise InputError(f"{name} needs the target's images, not its features.")

    def encoders(self, settings: Settings, domains: Sequence[Domain]) -> tuple[Encoder, ...]:
        return (Encoder(GIVEN_FEATURES),)

    def encode(self, content: Content, *_: Any) -> np.ndarray:
        return np.asarray(content.inputs)

    def cells(self, domain: Domain, row: int) -> dict[str, Any]:
        return {"features": json.dumps(domain.items[row].tolist())}


FEATURES = GivenFeatures()
