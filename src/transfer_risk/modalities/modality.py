"""All that depends on the kind of example. `reading.py` lists the kinds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.core.settings import ColumnSettings, Settings
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.label_files import LabelFile
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.modalities.dataset import Dataset, Reader
from transfer_risk.modalities.images.transports import ImageTransport


def as_points(ours: Sequence[object], theirs: Sequence[object]) -> tuple[np.ndarray, np.ndarray]:
    """Return a column for each side, in which unequal values lie further apart than 1."""
    numbers: dict[object, int] = {}
    codes = 2.0 * np.array([numbers.setdefault(value, len(numbers)) for value in (*ours, *theirs)])
    return codes[: len(ours), None], codes[len(ours) :, None]


class Modality(ABC):
    name: str
    role: str  # of the label file's column that holds such examples
    has_pixels = False
    comes_in_blocks = False  # whether a model can answer a part of a file without the rest
    has_columns = False  # whether each feature has a meaning and a scale of its own
    most_conflicts = 1.0  # the share of examples that may have a twin with another label

    @abstractmethod
    def from_file(self, file: LabelFile) -> Dataset:
        """Return the examples that a label file lists."""

    def _listed(self, file: LabelFile, items: Any) -> Dataset:
        data = Dataset(file.path.stem, self, items, file.labels, file.row_names)
        return replace(data, about=file.about, beside=file.beside)

    def from_files(self, files: Sequence[Path]) -> tuple[list[Path], Any, list[str]]:
        """Return those of a folder's files that each hold an example, their items, and warnings."""
        return [], [], []

    @abstractmethod
    def from_memory(self, name: str, data: Any) -> Any:
        """Return the items of a Python object, or None if it holds another kind of example."""

    def as_examples(self, data: Any) -> Any:
        """Return what was given to a model of this modality, in a form that cannot be misread."""
        return data

    def conform(self, domain: Dataset, like: Dataset) -> Dataset:
        """Return `domain` in the form that `like` has, or say why the two do not go together."""
        if domain.modality is not self:
            raise InputError(
                f"{domain.name} holds {domain.modality.name}, but {like.name} holds {self.name}. "
                "Give one kind of data."
            )
        return domain

    def columns_for(self, encoder: Encoder, given: ColumnSettings) -> ColumnSettings:
        """Return how to read a file for a model that has this encoder."""
        return given

    def conform_to(self, domain: Dataset, encoder: Encoder) -> Dataset:
        """Return `domain` in the form that a model's encoder takes, where that can be done."""
        return domain

    def concatenate(self, parts: Sequence[Any]) -> Any:
        return [item for part in parts for item in part]

    def fingerprints(self, domain: Dataset) -> list[str]:
        """Return a digest of each example as it is stored, without decoding it."""
        return [fingerprint(item) for item in domain.items]

    def points(self, listed: Dataset, examples: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Return a point for each row. A listing lies within 1 of its example on every axis."""
        return as_points(self.fingerprints(listed), self.fingerprints(examples))

    @abstractmethod
    def decode(self, domain: Dataset) -> Dataset:
        """Return the examples that can be read, with their `digests` and `inputs`."""

    @abstractmethod
    def find_encoder(self, name: str, size: int, architecture: str | None = None) -> Encoder:
        """Return the encoder that a user named."""

    @abstractmethod
    def encoders(self, settings: Settings, domains: Sequence[Dataset]) -> tuple[Encoder, ...]:
        """Return the encoders that the settings name, or else the default ones for this data."""

    def takes(self, encoder: Encoder) -> bool:
        """Whether the encoder can read these examples, or a part of each."""
        return encoder.modality == self.name

    def can_be_guessed(self, domain: Dataset) -> bool:
        """Whether someone who knows most of an example could try every value of the rest."""
        return self.has_columns

    def paper_encoder(self, settings: Settings, domains: Sequence[Dataset]) -> Encoder:
        """Return the one encoder that the paper's framework works on."""
        return self.encoders(settings, domains)[0]

    @abstractmethod
    def encode(self, domain: Dataset, encoder: Encoder, transport: ImageTransport) -> np.ndarray:
        """Return float32 features, shaped (n, d)."""

    def encode_one(self, domain: Dataset, reader: Reader, settings: Settings) -> np.ndarray | None:
        """Return a single example's features without the cache, or None if that saves nothing."""
        return None

    def words(self, domain: Dataset, row: int) -> str | None:
        """Return the example as a person reads it, or None if it is not shown as text."""
        return None

    def picture(self, domain: Dataset, row: int) -> bytes | None:
        """Return the example as a JPEG in its own shape, or None if it is no picture."""
        return None

    def texts(self, domain: Dataset) -> list[str] | None:
        """Return the examples, if they are texts."""
        return None

    @abstractmethod
    def cells(self, domain: Dataset, row: int) -> dict[str, Any]:
        """Return the cells that stand for the example in a label file."""

    def export(self, reader: Reader) -> tuple[Graph, np.ndarray]:
        """Return a graph as far as the features, and the features of its probe."""
        probe = np.random.default_rng(0).normal(size=(3, reader.width)).astype(np.float32)
        return Graph.with_inputs({"features": probe}), probe
