"""Turn users' data into features, paying once for each example."""

import hashlib
import logging
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from transfer_risk.arrays import Rows
from transfer_risk.data.cache import Cache
from transfer_risk.data.classes import UNLABELLED, encode_labels, report_merged_classes
from transfer_risk.data.domain import Domain, Kind
from transfer_risk.data.examples import Examples
from transfer_risk.data.input_transports import IDENTITY, ImageTransport
from transfer_risk.data.pixels import ImageSet
from transfer_risk.data.reading import Data, read_domain
from transfer_risk.encoders.cached import Extractor
from transfer_risk.encoders.encoder import DEFAULTS, Encoder, find_encoder
from transfer_risk.encoders.weights import GIVEN_FEATURES, find_backbone
from transfer_risk.errors import InputError
from transfer_risk.jobs.parallel import batches
from transfer_risk.methods.model import Model
from transfer_risk.settings import FeatureSettings, ResizeSettings, Settings

log = logging.getLogger(__name__)

_MOST_CONFLICTS = 0.25  # of the labelled examples


def _row_digests(features: np.ndarray) -> np.ndarray:
    """A fixed projection. Unlike a hash, it sorts rows alike after rounding or rescaling."""
    direction = np.random.default_rng(0).normal(size=features.shape[1])
    return np.concatenate([(features[p] * direction).sum(1) for p in batches(len(features), 2048)])


class Dataset:
    """A domain's readable examples, with numbered labels. `rows` are their places in it."""

    def __init__(
        self, workspace: "Workspace", domain: Domain, size: int, white_level: int | None = None
    ) -> None:
        self._extractor, self.name, self.kind = workspace.extractor, domain.name, domain.kind
        self._features: dict[tuple[str, ImageTransport], np.ndarray] = {}
        self.domain, self.rows, self.images = domain, np.arange(len(domain)), None
        if domain.kind == "images":
            resize = workspace.settings.resize.model_copy(update={"size": size})
            self.images = ImageSet(domain, resize, workspace.cache, white_level)
            self.domain, self.rows = domain.take(self.images.rows), self.images.rows
        self.skipped = len(domain) - len(self.rows)
        self.labels, self.classes = encode_labels(self.domain.labels, workspace.settings.class_map)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def pixels(self) -> Rows:
        assert self.images is not None
        return self.images

    @cached_property
    def digests(self) -> np.ndarray:
        """Equal for identical examples. They give an order that no file name affects."""
        if self.kind == "features":
            return _row_digests(self.domain.items)
        if self.images is not None:
            return np.array(self.images.digests)
        texts = (text.encode(errors="replace") for text in self.domain.items)
        return np.array([hashlib.sha256(text).hexdigest()[:32] for text in texts])

    def features(self, encoder: Encoder, transport: ImageTransport = IDENTITY) -> np.ndarray:
        if encoder.kind != self.kind:
            raise InputError(
                f"{self.name} holds {self.kind}, but the source or model takes {encoder.kind}. "
                "Give one kind of data."
            )
        if self.kind == "features":
            return np.asarray(self.domain.items)
        if (key := (encoder.key, transport)) not in self._features:
            inputs = transport(self.images) if self.images else np.array(self.domain.items, object)
            digests = transport.digests(self.digests.tolist())
            self._features[key] = self._extractor.features(encoder, digests, inputs)
        return self._features[key]

    def joined(
        self,
        encoders: Sequence[Encoder],
        transport: ImageTransport = IDENTITY,
        rows: np.ndarray | slice = slice(None),
    ) -> np.ndarray:
        parts = [self.features(encoder, transport)[rows] for encoder in encoders]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def seen_by(self, model: Model) -> np.ndarray:
        """Return the features that the model's head takes."""
        features = self.joined(model.encoders, model.input_transport)
        if model.head.width != features.shape[1]:
            raise InputError(
                f"{self.name} has {features.shape[1]} features a row, and the model takes "
                f"{model.head.width}. Compute all features with one backbone."
            )
        return features

    def examples(
        self, encoders: Sequence[Encoder], transport: ImageTransport = IDENTITY
    ) -> Examples:
        return Examples(self.joined(encoders, transport), self.labels, self.classes, self.digests)

    def report_conflicts(self) -> None:
        """Name identical examples that have different labels."""
        rows = np.flatnonzero(self.labels != UNLABELLED)
        rows = rows[np.lexsort((self.labels[rows], self.digests[rows]))]
        digests, labels = self.digests[rows], self.labels[rows]
        clashes = np.flatnonzero((digests[1:] == digests[:-1]) & (labels[1:] != labels[:-1]))
        if len(clashes):
            first, second = (
                f"{self.domain.name_of(row)} ({self.classes[self.labels[row]]})"
                for row in rows[clashes[0] :][:2]
            )
            message = (
                f"{self.name} has {len(clashes)} identical pair(s) of examples with two labels, "
                f"such as {first} and {second}. Remove the wrong copies."
            )
            if self.kind == "images" and len(clashes) > _MOST_CONFLICTS * len(rows):
                raise InputError(message)
            log.warning("%s", message)


class Workspace:
    """The settings and the cache of one command."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.cache = settings, Cache()
        self.extractor = Extractor(settings.features, self.cache)

    def read(self, name: str, data: Data, labelled: bool = True) -> Domain:
        return read_domain(name, data, self.settings.columns, labelled)

    def load(self, domains: Sequence[Domain]) -> list[Dataset]:
        """Read all images before any long work, so that one error lists every bad file."""
        loaded, failures = [], []
        for domain in domains:
            try:
                report_merged_classes(domain.name, domain.labels, self.settings.class_map)
                loaded.append(Dataset(self, domain, self.settings.resize.size))
                if loaded[-1].classes:
                    loaded[-1].report_conflicts()
            except InputError as error:
                failures.append(str(error))
        if failures:
            raise InputError("\n".join(dict.fromkeys(failures)))
        return loaded

    def load_for(self, model: Model, domain: Domain) -> Dataset:
        return Dataset(self, domain, model.size, model.white_level)

    @cached_property
    def paper_encoder(self) -> Encoder:
        """The backbone that `features.weights` names."""
        features = self.settings.features
        backbone = find_backbone(features.weights, features.architecture)
        return Encoder(backbone, self.settings.resize.size)

    @property
    def has_own_encoders(self) -> bool:
        """Whether the user has chosen the encoders."""
        settings = self.settings
        return bool(settings.plan.encoders) or "weights" in settings.features.model_fields_set

    def encoders(self, kind: Kind) -> tuple[Encoder, ...]:
        """Return the encoders that the settings name, or else the default ones."""
        settings, size = self.settings, self.settings.resize.size
        if kind == "features":
            return (Encoder(GIVEN_FEATURES),)
        names, architecture = settings.plan.encoders, settings.features.architecture
        if not names and kind == "images" and (self.has_own_encoders or settings.method == "head"):
            return (self.paper_encoder,)
        if not names and settings.features.weights != FeatureSettings().weights:
            names = [settings.features.weights]
        if not names:
            names, architecture = list(DEFAULTS[kind]), None
            if kind == "images" and size != ResizeSettings().size:
                names[0] = names[0].rpartition(":")[0]
        found = (find_encoder(name, kind, size, architecture) for name in names)
        return tuple({encoder.key: encoder for encoder in found}.values())
