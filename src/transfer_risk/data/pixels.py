"""Resized images on disk: raw bytes that can be memory-mapped, and an index."""

import hashlib
import logging
import warnings
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from transfer_risk.data.decoding import decode
from transfer_risk.data.listing import Listing
from transfer_risk.data.storage import Format, atomic, read_json, require_disk, write_json
from transfer_risk.errors import InputError
from transfer_risk.jobs.parallel import batches, map_jobs
from transfer_risk.jobs.progress import progress
from transfer_risk.settings import ResizeSettings

log = logging.getLogger(__name__)

PIXELS = Format("pixels", 1)
_IMAGES_PER_JOB = 16


@dataclass(frozen=True)
class ImageIndex:
    """What is known of each image. Equal digests mean equal resized pixels."""

    size: int
    names: list[str]
    labels: list[str | None]
    digests: list[str]
    skipped: int = 0

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return len(self.names), 3, self.size, self.size


def _report(failures: list[str], listing: Listing, skip: bool) -> None:
    report = "\n".join([f"{len(failures)} unreadable image(s) in {listing.origin}:", *failures])
    if len(failures) == len(listing.names):
        raise InputError(f"{report}\nThat leaves none. Fix or replace them.")
    if not skip:
        raise InputError(
            f"{report}\nFix them, or skip them with --skip-unreadable "
            "(resize.skip_unreadable in params.yaml)."
        )
    log.warning("Skipped %s", report)


def _decode_or_explain(size: int, paths: list[Path]) -> list[tuple[np.ndarray, str] | str]:
    results: list[tuple[np.ndarray, str] | str] = []
    for path in paths:
        try:
            pixels = decode(path, size)
            results.append((pixels, hashlib.sha256(pixels.data).hexdigest()[:32]))
        except InputError as error:
            results.append(f"  {path}: {error}")
    return results


def resize_into(
    file: IO[bytes], folder: Path, listing: Listing, settings: ResizeSettings
) -> ImageIndex:
    """Decode in parallel into `file`, which lies in `folder`. One error names all bad images."""

    require_disk(folder, len(listing.names) * 3 * settings.size**2, f"Resizing {listing.origin}")
    kept, digests, failures = [], [], []
    # Our own limit is lower than Pillow's, and reports the path.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        paths = listing.paths
        jobs = (paths[rows] for rows in batches(len(paths), _IMAGES_PER_JOB))
        results = chain.from_iterable(map_jobs(partial(_decode_or_explain, settings.size), jobs))
        label = f"Resizing {listing.origin.name}"
        for row, result in enumerate(progress(results, label, len(listing.names))):
            if isinstance(result, str):
                failures.append(result)
            else:
                file.write(result[0].data)
                kept.append(row)
                digests.append(result[1])
    if failures:
        _report(failures, listing, settings.skip_unreadable)
    names, labels = [listing.names[row] for row in kept], [listing.labels[row] for row in kept]
    return ImageIndex(settings.size, names, labels, digests, len(failures))


def write_store(listing: Listing, folder: Path, settings: ResizeSettings) -> ImageIndex:
    with atomic(folder / "pixels.u8") as unfinished, unfinished.open("wb") as file:
        index = resize_into(file, folder, listing, settings)
    write_json(folder / "index.json", PIXELS.stamp(asdict(index)))
    return index


def read_index(folder: Path) -> ImageIndex:
    return ImageIndex(**PIXELS.check(read_json(folder / "index.json"), folder / "index.json"))


class PixelFile:
    """Read-only uint8 images. The file is mapped anew for each read, so little stays resident."""

    dtype = np.dtype(np.uint8)

    def __init__(self, file: Path | IO[bytes], shape: tuple[int, ...]) -> None:
        self._file, self.shape = file, shape

    def __len__(self) -> int:
        return self.shape[0]

    def _map(self) -> np.ndarray:
        return np.asarray(np.memmap(self._file, self.dtype, "r", shape=self.shape))

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        if isinstance(rows, slice):
            return self._map()[rows]
        images = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for part in batches(len(rows), 128):
            images[part] = self._map()[rows[part]]
        return images


def read_pixels(folder: Path) -> PixelFile:
    """Open the store, whose shape is (images, 3, size, size)."""
    return PixelFile(folder / "pixels.u8", read_index(folder).shape)
