"""Images, as folders and label files list them, encoded by pretrained networks."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from transfer_risk.core.arrays import as_numpy
from transfer_risk.core.errors import InputError, require_installed
from transfer_risk.core.graph import Graph
from transfer_risk.core.settings import ResizeSettings, Settings
from transfer_risk.data.cells import is_gap
from transfer_risk.data.folders import find_images, is_image
from transfer_risk.data.label_files import LabelFile
from transfer_risk.data.labelling_tools import file_name
from transfer_risk.encoders.cached import encode_images
from transfer_risk.encoders.encoder import Encoder, distinct, find_backbone, find_image_encoder
from transfer_risk.encoders.runtime import resolve_runtime
from transfer_risk.modalities.dataset import Dataset, Reader
from transfer_risk.modalities.images.decoding import decode, upright
from transfer_risk.modalities.images.pixels import ImageSet, stored_digest
from transfer_risk.modalities.images.transports import ImageTransport
from transfer_risk.modalities.modality import Modality, as_points

_LARGEST_SHOWN = 1280
QUICK_ENCODERS = (
    "hf:timm/vit_small_patch14_dinov2.lvd142m:126",
    "hf:timm/resnet18.a1_in1k:64:spatial",
    "gradients",
)
# The shape encoders cost little beside it, and see what a text-image encoder misses.
STANDARD_ENCODERS = ("hf:google/siglip-base-patch16-224:224", *QUICK_ENCODERS[1:])


def listed_paths(names: list[str], file: Path, others: list[Path]) -> list[Path]:
    """Find images beside the file, in other folders, one folder up, or by name beside it."""
    for root in (file.parent, *others, file.absolute().parent.parent):
        if any(_is_file(root / name) for name in names):
            return [root / name for name in names]

    @cache
    def by_name(folder: Path) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in find_images(folder) if folder.is_dir() else ():
            for key in {path.name, path.stem}:
                found.setdefault(key, []).append(path)
        return found

    def search(name: str) -> Path:
        matches = by_name(file.with_suffix("")).get(name) or by_name(file.parent).get(name, [])
        if len(matches) > 1:
            raise InputError(
                f"{file}: {name} could be {matches[0]} or {matches[1]}. Write its whole path."
            )
        return matches[0] if matches else file.parent / name

    return [file.parent / name if "/" in name else search(name) for name in names]


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a cell that is too long to be a name
        return False


def rows_by_name(file: LabelFile) -> dict[str, int]:
    """Return each listed image's row. An image may be listed twice, but with one label."""
    found: dict[str, int] = {}
    for row, (cell, label) in enumerate(zip(file.cells, file.labels, strict=True)):
        path = "" if is_gap(cell) else file_name(str(cell), file.path.parent)
        place = f"{file.path}, {file.records.place(row)}"
        if not path and label is None:
            continue
        if not path:
            raise InputError(f"{place}: the label {label!r} has no path. Add it.")
        if re.search(r"[\n\0]", path + (label or "")):
            raise InputError(f"{place}: a cell spans lines. Check its quotes.")
        if re.match(r"(https?|s3|gs)://", path):
            raise InputError(f"{place}: {path} is an address. Download it, and list the file.")
        name = Path(path.replace("\\", "/")).as_posix()
        earlier = file.labels[found[name]] if name in found else None
        if label is not None and earlier not in (None, label):
            raise InputError(
                f"{place}: {path} is labelled both {earlier!r} and {label!r}. Keep one of the rows."
            )
        if earlier is None:
            found[name] = row
    if not found:
        raise InputError(f"{file.path} holds no images. Add a row for each.")
    return found


def stored_pictures(file: LabelFile) -> list[Path | bytes]:
    """Hugging Face stores an image as its `bytes`, or else its `path`."""
    pictures = []
    for row, cell in enumerate(file.cells):
        parts = cell if isinstance(cell, dict) else {"bytes": cell}
        if not (isinstance(parts.get("bytes"), bytes) or isinstance(parts.get("path"), str)):
            raise InputError(f"{file.path}, {file.records.place(row)} has no image. Remove it.")
        pictures.append(parts.get("bytes") or file.path.parent / parts["path"])
    return pictures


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
        paths = listed_paths(
            list(listed), file.path, [] if made_in is None else [Path(str(made_in[0]))]
        )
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
        return [stored_digest(picture) or "" for picture in domain.items]

    def points(self, listed: Dataset, examples: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Two files with the same picture are two examples."""
        sides = listed.items, examples.items
        return as_points(*([path.parent.resolve() / path.name for path in one] for one in sides))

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
