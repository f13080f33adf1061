"""Images, encoded by pretrained networks."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from transfer_risk.core.arrays import as_numpy
from transfer_risk.core.errors import InputError, require_installed
from transfer_risk.core.graph import Graph
from transfer_risk.core.settings import ResizeSettings, Settings
from transfer_risk.data.image_names import is_image
from transfer_risk.data.label_files import LabelFile
from transfer_risk.encoders.cached import encode_images
from transfer_risk.encoders.encoder import Encoder, distinct, find_image_encoder
from transfer_risk.encoders.runtime import resolve_runtime
from transfer_risk.encoders.weights import find_backbone
from transfer_risk.modalities.dataset import Dataset, Reader
from transfer_risk.modalities.images.decoding import decode, upright
from transfer_risk.modalities.images.listing import locate, rows_by_name, stored_pictures
from transfer_risk.modalities.images.pixels import ImageSet, content_digest
from transfer_risk.modalities.images.transports import ImageTransport
from transfer_risk.modalities.modality import Modality

_LARGEST_SHOWN = 1280
QUICK_ENCODERS = (
    "hf:timm/vit_small_patch14_dinov2.lvd142m:126",
    "hf:timm/resnet18.a1_in1k:64:spatial",
    "gradients",
)


# The shape encoders cost little beside it, and see what a text-image encoder misses.
STANDARD_ENCODERS = ("hf:google/siglip-base-patch16-224:224", *QUICK_ENCODERS[1:])


def _pictures(array: np.ndarray) -> list[np.ndarray]:
    """Return (height, width, bands) arrays, from one image or a batch in either layout."""
    batch = array[None] if array.ndim == 3 and {array.shape[0], array.shape[2]} & {3, 4} else array
    if batch.ndim == 4 and batch.shape[3] > 4 >= batch.shape[1]:
        batch = batch.transpose(0, 2, 3, 1)
    return list(batch)


def _picture(item: Any) -> Any:
    if isinstance(item, Image.Image):
        return item
    return _pictures(np.atleast_3d(as_numpy(item))[None])[0]


def _named_backbone(settings: Settings) -> Encoder:
    backbone = find_backbone(settings.features.weights, settings.features.architecture)
    return Encoder(backbone, settings.resize.size)


class Images(Modality):
    name = "images"
    role = "path"
    has_pixels = True
    most_conflicts = 0.25  # more than this comes from folders that were copied into each other

    def from_file(self, file: LabelFile) -> Dataset:
        if any(isinstance(cell, dict | bytes) for cell in file.cells[:1]):
            return replace(self._listed(file, stored_pictures(file)), names=None)
        listed, made_in = rows_by_name(file), file.column("madein")
        paths = locate(list(listed), file.path, [] if made_in is None else [Path(str(made_in[0]))])
        kept = self._listed(file, list(file.cells)).take(list(listed.values()))
        return replace(kept, items=paths, names=list(listed))

    def from_files(self, files: Sequence[Path]) -> tuple[list[Path], Any, list[str]]:
        images = list(filter(is_image, files))
        return images, images, []

    def from_memory(self, name: str, data: Any) -> list[Any] | None:
        if isinstance(data, Image.Image):
            return [data]
        if getattr(data, "ndim", 0) == 3 and data.shape[1] == 1:
            return None  # embeddings that were made one at a time, and stacked
        if getattr(data, "ndim", 0) in (3, 4):
            return _pictures(as_numpy(data))
        if not (isinstance(data, list | tuple) and data):
            return None
        if all(isinstance(item, Image.Image) or getattr(item, "ndim", 0) > 1 for item in data):
            return [_picture(item) for item in data]
        return None

    def fingerprints(self, domain: Dataset) -> list[str]:
        return [content_digest(picture) or "" for picture in domain.items]

    def decode(self, domain: Dataset) -> Dataset:
        require_installed("Reading images", "torch", "timm")
        resize, reader = domain.decoding.settings.resize, domain.decoding.reader
        resize = resize.model_copy(update={"size": reader.size}) if reader else resize
        white_level = reader.white_level if reader else None
        images = ImageSet(domain, resize, domain.decoding.extractor.cache, white_level)
        return replace(
            domain.take(images.rows) if images.skipped else domain,
            inputs=images,
            digests=np.array(images.digests),
            white_level=images.white_level,
            skipped=images.skipped,
            warnings=tuple(images.warnings),
        )

    def find_encoder(self, name: str, size: int, architecture: str | None = None) -> Encoder:
        return find_image_encoder(name, size, architecture)

    def encoders(self, settings: Settings, domains: Sequence[Dataset]) -> tuple[Encoder, ...]:
        require_installed("Encoding images", "torch", "timm")
        size = settings.resize.size
        if names := settings.plan.encoders:
            architecture = settings.features.architecture
            return distinct(find_image_encoder(name, size, architecture) for name in names)
        if settings.plan.method == "head":
            return (_named_backbone(settings),)
        names = list(QUICK_ENCODERS if settings.plan.effort == "quick" else STANDARD_ENCODERS)
        if size != ResizeSettings().size:  # a size that the user chose reaches the main encoder
            names[0] = names[0].rpartition(":")[0]
        return distinct(find_image_encoder(name, size) for name in names)

    def paper_encoder(self, settings: Settings, domains: Sequence[Dataset]) -> Encoder:
        if settings.plan.encoders:
            return super().paper_encoder(settings, domains)
        return _named_backbone(settings)

    def encode(self, domain: Dataset, encoder: Encoder, transport: ImageTransport) -> np.ndarray:
        digests = transport.digests(domain.digests.tolist())
        return domain.decoding.extractor.features(encoder, digests, transport(domain.inputs))

    def encode_one(self, domain: Dataset, reader: Reader, settings: Settings) -> np.ndarray:
        """A service labels one image at a time, and has no use for the cache."""
        try:
            pixels, _ = decode(domain.items[0], reader.size, reader.white_level)
        except InputError as error:
            raise InputError(f"Cannot read {domain.name_of(0)}: {error}.") from None
        batch = reader.transport(pixels[None])[:]
        runtime = resolve_runtime(settings.features)
        return np.hstack([encode_images(encoder, runtime, batch) for encoder in reader.encoders])

    def picture(self, domain: Dataset, row: int) -> bytes:
        image, _ = upright(domain.items[row], domain.white_level)
        image = image.copy()  # it may be the user's own
        image.thumbnail((_LARGEST_SHOWN, _LARGEST_SHOWN))
        saved = io.BytesIO()
        image.save(saved, "JPEG", quality=90)
        return saved.getvalue()

    def cells(self, domain: Dataset, row: int) -> dict[str, Any]:
        if not isinstance(domain.items[row], Path):
            raise InputError("A label file can only name images that are files. Save them first.")
        return {"path": domain.items[row]}

    def export(self, reader: Reader) -> tuple[Graph, np.ndarray]:
        from transfer_risk.modalities.images.export import export_encoders  # this loads torch

        return export_encoders(reader)


IMAGES = Images()
