"""Turn users' data into examples and source models, paying once for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
import safetensors.numpy

from transfer_risk.data.cache import Cache
from transfer_risk.data.classes import encode_labels
from transfer_risk.data.examples import Examples, require_classes
from transfer_risk.data.input_transports import IDENTITY, ImageTransport
from transfer_risk.data.listing import Listing, list_images
from transfer_risk.data.names import MODEL_PREFIX, is_model_reference
from transfer_risk.data.storage import fingerprint, raw_header
from transfer_risk.encoders.cached import Extractor
from transfer_risk.encoders.runtime import resolve_runtime
from transfer_risk.encoders.weights import Backbone, find_backbone
from transfer_risk.engine.inputs import Data, ImageSet, Joined, as_features
from transfer_risk.errors import InputError
from transfer_risk.methods.fitting import new_head
from transfer_risk.methods.head import Head
from transfer_risk.methods.model import GIVEN_FEATURES, Model, load_model
from transfer_risk.methods.training import train_model
from transfer_risk.settings import Settings

SourceData = Data | Model


@dataclass(frozen=True)
class Domain:
    """Listed images, or features that the user computed."""

    name: str
    listings: tuple[Listing, ...] = ()
    features: np.ndarray | None = None
    labels: Sequence[str | None] = ()

    def classes(self) -> tuple[str, ...]:
        listed = (label for listing in self.listings for label in listing.labels)
        return encode_labels([*self.labels, *listed])[1]


@dataclass(frozen=True)
class Source:
    """A candidate's model and, unless it came without them, its data and their features."""

    name: str
    model: Model
    domain: Domain | None = None
    examples: Examples | None = None


def open_domain(name: str, labelled: Data | None, unlabelled: Data | None = None) -> Domain:
    """Join a set that may have labels and a set whose labels, if any, are ignored."""
    listings, arrays = [], []
    labels: list[str | None] = []
    for data, has_labels in ((labelled, True), (unlabelled, False)):
        if isinstance(data, str | Path):
            listings.append(list_images(data, has_labels))
        elif data is not None and (features := as_features(data)):
            values, names = features.checked(name)
            arrays.append(values)
            labels += names if has_labels else [None] * len(values)
    if (listings and arrays) or len({values.shape[1] for values in arrays}) > 1:
        raise InputError(f"Give both parts of {name} as images, or as features of one width.")
    return Domain(name, tuple(listings), np.concatenate(arrays) if arrays else None, labels)


class Workspace:
    """The settings, the cache and the loaded data of one command."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.cache = settings, Cache()
        self.runtime = resolve_runtime(settings.features)
        self._images: dict[tuple[Listing, int], ImageSet] = {}

    @cached_property
    def _pretrained(self) -> Backbone:
        return find_backbone(self.settings.features.weights, self.settings.features.architecture)

    def backbone_for(self, domain: Domain) -> Backbone:
        return self._pretrained if domain.listings else GIVEN_FEATURES

    @property
    def skipped(self) -> int:
        by_listing = {
            listing: images.index.skipped for (listing, _), images in self._images.items()
        }
        return sum(by_listing.values())

    def images(self, domain: Domain, size: int | None = None) -> list[ImageSet]:
        resize = self.settings.resize.model_copy(update={"size": size or self.settings.resize.size})
        for listing in domain.listings:
            if (listing, resize.size) not in self._images:
                self._images[listing, resize.size] = ImageSet(listing, resize, self.cache)
        return [self._images[listing, resize.size] for listing in domain.listings]

    def decode(self, data: Sequence[SourceData | Domain]) -> None:
        """Read all images before any long work, so that one error lists every bad file."""
        failures = []
        for domain in data:
            for listing in domain.listings if isinstance(domain, Domain) else ():
                try:
                    self.images(Domain("", (listing,)))
                except InputError as error:
                    failures.append(str(error))
        if failures:
            raise InputError("\n".join(dict.fromkeys(failures)))

    def pixels(self, domain: Domain) -> Joined:
        return Joined(self.images(domain))

    def examples(self, domain: Domain, model: Model | None = None) -> Examples:
        """Return the domain's features under the model's backbone, or the default one."""
        backbone = model.backbone if model else self.backbone_for(domain)
        if domain.features is not None:
            features, names = domain.features, domain.labels
            digests = [fingerprint(row)[:32] for row in features]
            if model and model.head.width != features.shape[1]:
                raise InputError(
                    f"{domain.name} has {features.shape[1]} features a row, and the model takes "
                    f"{model.head.width}. Compute all features with one backbone."
                )
        elif backbone == GIVEN_FEATURES:
            raise InputError(
                f"{domain.name} holds images, but the source or model has features only."
            )
        else:
            view = (model.size, model.input_transport) if model else (None, IDENTITY)
            features, names, digests = self.extract(domain, backbone, *view)
        labels, classes = encode_labels(names, self.settings.class_map)
        return Examples(features, labels, classes, np.array(digests))

    def extract(
        self,
        domain: Domain,
        backbone: Backbone,
        size: int | None,
        transport: ImageTransport = IDENTITY,
    ) -> tuple[np.ndarray, list[str | None], list[str]]:
        extractor, sets = Extractor(backbone, self.runtime, self.cache), self.images(domain, size)
        return (
            np.concatenate(
                [extractor.features(s.index.digests, s.pixels, transport) for s in sets]
            ),
            [label for images in sets for label in images.index.labels],
            [digest for images in sets for digest in images.index.digests],
        )

    def _source_head(self, start: Model, examples: Examples) -> Head:
        settings, rows = self.settings.source_model, examples.labelled_rows()
        data = (examples.features[rows], examples.labels[rows])
        key = "head/" + fingerprint(version("transfer-risk"), settings.model_dump(), *data)
        if known := self.cache.get(key):
            return Head.from_arrays(safetensors.numpy.load(known), examples.classes)
        head = train_model(start, examples, rows, settings, settings.seed).model.head
        self.cache.write({key: safetensors.numpy.save(head.arrays())})
        return head

    def untrained(self, domain: Domain, examples: Examples, seed: int) -> Model:
        """Return the default backbone with a new head for the domain's classes."""
        require_classes(domain.name, examples.classes)
        head = new_head(examples, self.settings.source_model, seed)
        return Model(self.backbone_for(domain), head, self.settings.resize.size)

    def source(self, name: str, data: SourceData | Domain, target: Domain) -> Source:
        """Train on a source's data, or load a source that is a model."""
        if isinstance(data, Domain):
            if self.settings.source_model.depth != "head":
                raise InputError(
                    "source_model.depth must be head here. To tune a source's backbone, run "
                    "`train --depth` with that source as the target, then give model:PATH."
                )
            if data.listings and not target.listings:
                raise InputError(f"{name} holds images, but the target is features. Give one kind.")
            examples = self.examples(data)
            start = self.untrained(data, examples, self.settings.source_model.seed)
            model = replace(start, head=self._source_head(start, examples))
            return Source(name, model, data, examples)
        model = data if isinstance(data, Model) else self._load(str(data), target)
        return Source(name, self._with_mapped_classes(model))

    def _load(self, reference: str, target: Domain) -> Model:
        origin, architecture = reference.removeprefix(MODEL_PREFIX), None
        if reference.startswith(MODEL_PREFIX):
            if "@" in origin and not Path(origin).expanduser().exists():
                origin, architecture = origin.rsplit("@", 1)
            if raw_header(Path(origin).expanduser()) is not None:
                return load_model(origin)
            if not architecture:
                raise InputError(
                    f"{origin} does not say what network it holds. Add the architecture, as in "
                    f"model:{origin}@resnet50."
                )
        if not target.listings:
            raise InputError(f"{reference} needs the target's images, not its features.")
        backbone = find_backbone(origin, architecture)
        width = self.extract(target, backbone, None)[0].shape[1]
        return Model(backbone, Head(width, None, ()), self.settings.resize.size)

    def _with_mapped_classes(self, model: Model) -> Model:
        if not model.head.classes:
            return model
        labels, classes = encode_labels(model.head.classes, self.settings.class_map)
        if len(classes) < len(labels):
            return model  # trained classes cannot be merged, so the last layer will be replaced
        arrays, rows = model.head.arrays(), np.argsort(labels)
        head = model.head.with_output(
            arrays["output.weight"][rows], arrays["output.bias"][rows], classes
        )
        return replace(model, head=head)


def open_source(name: str, data: SourceData) -> SourceData | Domain:
    """List a source's images, so that a mistake shows before any long work starts."""
    if isinstance(data, Model) or is_model_reference(data):
        return data
    domain = open_domain(name, data)
    require_classes(name, domain.classes())
    return domain
