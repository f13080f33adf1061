"""All that depends on the kind of example. `registry.py` lists the kinds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.arrays import Rows
from transfer_risk.core.cache import Cache
from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.core.settings import ColumnSettings, ResizeSettings, Settings
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.label_files import LabelFile
from transfer_risk.encoders.cached import Extractor
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.modalities.domain import Domain
from transfer_risk.modalities.images.transports import ImageTransport


@dataclass(frozen=True)
class Content:
    """A domain's readable examples, in the form that encoders take.

    `rows` are their places in the domain. `digests` are equal for identical examples, and give an
    order that no file name affects. Examples with `pixels` can be transported and tuned on.
    """

    inputs: Any
    rows: np.ndarray
    digests: np.ndarray
    pixels: Rows | None = None
    white_level: int = 0
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Decoding:
    """What decoding may need. `encoders` is called only if it is, since it may download."""

    resize: ResizeSettings
    cache: Cache
    white_level: int | None
    encoders: Callable[[], tuple[Encoder, ...]]
    is_training: bool = True


@dataclass(frozen=True)
class Reader:
    """How a model turns an example into features."""

    encoders: tuple[Encoder, ...]
    size: int
    transport: ImageTransport
    width: int


class Modality(ABC):
    name: str
    role: str  # of the label file's column that holds such examples
    architecture = ""  # that of its encoders, if they all have one
    has_pixels = False
    has_columns = False  # whether each feature has a meaning and a scale of its own
    most_conflicts = 1.0  # the share of examples that may have a twin with another label

    @abstractmethod
    def from_file(self, file: LabelFile) -> Domain:
        """Return the examples that a label file lists."""

    def from_files(self, files: Sequence[Path]) -> tuple[list[Path], Any, list[str]]:
        """Return those of a folder's files that each hold an example, their items, and warnings."""
        return [], [], []

    @abstractmethod
    def from_memory(self, name: str, data: Any) -> Any:
        """Return the items of a Python object, or None if it holds another kind of example."""

    def as_examples(self, data: Any) -> Any:
        """Return what was given to a model of this modality, in a form that cannot be misread."""
        return data

    def conform(self, domain: Domain, like: Domain) -> Domain:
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

    def conform_to(self, domain: Domain, encoder: Encoder) -> Domain:
        """Return `domain` in the form that a model's encoder takes, where that can be done."""
        return domain

    def concatenate(self, parts: Sequence[Any]) -> Any:
        return [item for part in parts for item in part]

    def fingerprints(self, domain: Domain) -> list[str]:
        """Return a digest of each example as it is stored, without decoding it."""
        return [fingerprint(item) for item in domain.items]

    @abstractmethod
    def decode(self, domain: Domain, decoding: Decoding) -> Content:
        """Read every example, so that a bad one shows before any long work."""

    @abstractmethod
    def find_encoder(self, name: str, size: int, architecture: str | None = None) -> Encoder:
        """Return the encoder that a user named."""

    @abstractmethod
    def encoders(self, settings: Settings, domains: Sequence[Domain]) -> tuple[Encoder, ...]:
        """Return the encoders that the settings name, or else the default ones for this data."""

    def takes(self, encoder: Encoder) -> bool:
        """Whether an encoder of another modality can read a part of these examples."""
        return False

    def paper_encoder(self, settings: Settings, domains: Sequence[Domain]) -> Encoder:
        """Return the one encoder that the paper's framework works on."""
        return self.encoders(settings, domains)[0]

    def check_encoder(self, content: Content, encoder: Encoder) -> list[str]:
        """Refuse an encoder that cannot read the examples, and warn if it cannot read a few."""
        return []

    @abstractmethod
    def encode(
        self, content: Content, encoder: Encoder, transport: ImageTransport, extractor: Extractor
    ) -> np.ndarray:
        """Return float32 features, shaped (n, d)."""

    def encode_one(
        self, domain: Domain, reader: Reader, white_level: int, settings: Settings
    ) -> np.ndarray | None:
        """Return a single example's features without the cache, or None if that saves nothing."""
        return None

    def feature_titles(self, encoder: Encoder) -> list[str]:
        """Return the title of the column behind each feature, if there are columns."""
        return []

    def columns_of_kind(self, domain: Domain, encoder: Encoder, kind: str) -> dict[str, np.ndarray]:
        """Return each column of numbers or of dates in its own unit, by its title."""
        return {}

    def words(self, domain: Domain, row: int) -> str | None:
        """Return the example as a person reads it, or None if it is not shown as text."""
        return None

    def picture(self, domain: Domain, row: int, white_level: int) -> bytes | None:
        """Return the example as a JPEG in its own shape, or None if it is no picture."""
        return None

    def texts(self, domain: Domain) -> list[str] | None:
        """Return the examples, if they are texts."""
        return None

    @abstractmethod
    def cells(self, domain: Domain, row: int) -> dict[str, Any]:
        """Return the cells that stand for the example in a label file."""

    def export(self, reader: Reader) -> tuple[Graph, np.ndarray]:
        """Return a graph as far as the features, and the features of its probe."""
        probe = np.random.default_rng(0).normal(size=(3, reader.width)).astype(np.float32)
        return Graph.with_inputs({"features": probe}), probe
