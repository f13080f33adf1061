"""Users' data as the API takes it: folders, manifests or arrays."""

import json
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL
from numpy.typing import ArrayLike

from transfer_risk.arrays import as_finite
from transfer_risk.data.cache import Cache
from transfer_risk.data.listing import Listing
from transfer_risk.data.pixels import PIXELS, ImageIndex, PixelFile, resize_into
from transfer_risk.data.storage import file_digest, fingerprint
from transfer_risk.errors import InputError
from transfer_risk.jobs.parallel import map_in_threads
from transfer_risk.settings import ResizeSettings


@dataclass(frozen=True)
class Features:
    """Features shaped (n, d) and, if known, n labels. An unlabelled row has the label None."""

    values: ArrayLike
    labels: Sequence[Any] | np.ndarray | None = None

    def checked(self, name: str) -> tuple[np.ndarray, list[str | None]]:
        """Return float32 features and labels as text."""
        values = as_finite(self.values, f"The feature array of {name}")
        if values.ndim != 2:
            raise InputError(f"The features of {name} have shape {values.shape}. Give (n, d).")
        if np.abs(values).max() > 1e15:  # their squares would overflow in training
            raise InputError(f"The features of {name} exceed 1e15. Scale them down.")
        values = values.astype(np.float32, order="C")
        labels = np.asarray([None] * len(values) if self.labels is None else self.labels, object)
        if labels.shape != (len(values),):
            raise InputError(
                f"{name} has {len(values)} rows of features, but labels of shape {labels.shape}. "
                "Give one label per row."
            )
        return values, [_label_text(label) for label in labels]


def _label_text(label: Any) -> str | None:
    if isinstance(label, float | np.floating):  # as in a column with gaps, where 3 becomes 3.0
        return None if np.isnan(label) else str(label).removesuffix(".0")
    return None if label is None else str(label)


Data = str | Path | Features | tuple[ArrayLike, Any] | np.ndarray


def as_features(data: Any) -> Features | None:
    """Return arrays as Features, and None for a path."""
    if isinstance(data, str | Path):
        return None
    if isinstance(data, Features):
        return data
    return Features(*data) if isinstance(data, tuple) and len(data) == 2 else Features(data)


class ImageSet:
    """Listed images at one size. Files that were seen before are decoded only if need be."""

    def __init__(self, listing: Listing, settings: ResizeSettings, cache: Cache) -> None:
        self._listing, self._settings, self._cache = listing, settings, cache
        self._pixels: PixelFile | None = None
        contents = list(map_in_threads(_content, listing.paths))
        key = "digests/" + fingerprint(PIXELS.version, PIL.__version__, settings.size, contents)
        if known := cache.get(key):
            names, labels = list(listing.names), list(listing.labels)
            self.index = ImageIndex(settings.size, names, labels, json.loads(known))
        else:
            self.index = self._decode()
            if not self.index.skipped:
                cache.write({key: json.dumps(self.index.digests).encode()})

    def _decode(self) -> ImageIndex:
        # A nameless file vanishes even if the process is killed, and is not held in memory.
        file = tempfile.TemporaryFile(dir=self._cache.folder)  # noqa: SIM115
        weakref.finalize(self, file.close)
        index = resize_into(file, self._cache.folder, self._listing, self._settings)
        file.flush()
        self._pixels = PixelFile(file, index.shape)
        return index

    def pixels(self) -> PixelFile:
        if self._pixels is None and self._decode() != self.index:
            raise InputError(f"{self._listing.origin} changed while it was read. Run again.")
        assert self._pixels is not None
        return self._pixels


class Joined:
    """The images of several sets as one array, which is decoded only if it is read.

    By default its order follows the images' content, so that file names affect no result.
    """

    dtype = np.dtype(np.uint8)

    def __init__(self, sets: Sequence[ImageSet], by_content: bool = True) -> None:
        entries = [
            (digest, name, number, row)
            for number, images in enumerate(sets)
            for row, (digest, name) in enumerate(
                zip(images.index.digests, images.index.names, strict=True)
            )
        ]
        self.digests, self.names, *places = zip(
            *(sorted(entries) if by_content else entries), strict=True
        )
        self._sets, self._places = sets, np.array(places)
        self.shape = (len(entries), *sets[0].index.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        numbers, places = self._places[:, rows]
        if len(self._sets) == 1:
            return self._sets[0].pixels()[places]
        images = np.empty((len(places), *self.shape[1:]), self.dtype)
        for number in np.unique(numbers):
            images[numbers == number] = self._sets[number].pixels()[places[numbers == number]]
        return images


def _content(path: Path) -> str | None:
    try:
        return file_digest(path)
    except OSError:
        return None  # decoding reports it, together with any others
