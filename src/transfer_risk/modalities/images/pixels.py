"""Resized images on disk: raw bytes that can be memory-mapped, and an index."""

import hashlib
import json
import tempfile
import threading
import warnings
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import PIL
from PIL import Image

from transfer_risk.core.arrays import batches
from transfer_risk.core.cache import Cache
from transfer_risk.core.errors import InputError, log_warnings
from transfer_risk.core.jobs import map_jobs, progress
from transfer_risk.core.settings import ResizeSettings
from transfer_risk.core.storage import (
    Format,
    atomic,
    file_digest,
    read_json,
    require_disk,
    write_json,
)
from transfer_risk.core.wording import counted
from transfer_risk.data.cells import key_of
from transfer_risk.data.examples import split_keys
from transfer_risk.data.units import joined_by, numbered
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.images.decoding import DECODING_VERSION, WHITE_LEVELS, Picture, decode

PIXELS = Format("pixels", 1)
_IMAGES_PER_JOB = 16
_MOST_FAILURES_SHOWN = 50

Decoded = tuple[np.ndarray, str, int] | str


@dataclass(frozen=True)
class ImageIndex:
    """What is known of each image. Equal digests mean equal resized pixels."""

    size: int
    names: list[str]
    labels: list[str | None]
    digests: list[str]
    skipped: int = 0
    split_keys: list[int] | None = None

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return len(self.names), 3, self.size, self.size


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


def _decode_or_explain(size: int, least_white: int, pictures: list[Picture]) -> list[Decoded]:
    results: list[Decoded] = []
    for picture in pictures:
        try:
            pixels, white = decode(picture, size, least_white)
            results.append((pixels, hashlib.sha256(pixels.data).hexdigest()[:32], white))
        except InputError as error:
            results.append(f"  {picture if isinstance(picture, Path) else 'an image'}: {error}")
    return results


def stored_digest(picture: Picture) -> str | None:
    if isinstance(picture, bytes):
        return hashlib.sha256(picture).hexdigest()
    try:
        return file_digest(picture) if isinstance(picture, Path) else None
    except OSError:
        return None  # decoding reports it, together with any others


def _skipped(failures: list[str], domain: Dataset, skip: bool) -> str:
    title = f"{counted(len(failures), 'unreadable image')} in {domain.name}:"
    report = "\n".join([title, *failures[:_MOST_FAILURES_SHOWN]])
    if len(failures) == len(domain):
        raise InputError(f"{report}\nThat leaves none. Fix or replace them.")
    if not skip:
        raise InputError(
            f"{report}\nFix them, or skip them with --skip-unreadable "
            "(resize.skip_unreadable in params.yaml)."
        )
    return f"Skipped {report}"


class ImageSet:
    """A domain's images at one size. A file that was seen before is decoded only if it is read.

    `rows` are the domain's readable images. Deep images share one `white_level`, so that a dark
    one stays dark. Given a model's level, no image depends on the others.
    """

    dtype = np.dtype(np.uint8)

    def __init__(
        self,
        domain: Dataset,
        settings: ResizeSettings,
        cache: Cache,
        white_level: int | None = None,
    ) -> None:
        self._domain, self._size, self._cache = domain, settings.size, cache
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._stored = np.zeros(len(domain), bool)
        self._contents = [stored_digest(picture) for picture in domain.items]
        self.white_level = white_level or 0
        self.warnings: list[str] = []
        found = self._identify(range(len(domain)))
        if white_level is None:
            levels = {row: one[1] for row, one in found.items() if not isinstance(one, str)}
            self.white_level = max(levels.values(), default=0)
            dim = [row for row, level in levels.items() if 0 < level < self.white_level]
            self._stored[dim] = False
            found |= self._identify(dim)
            if 0 < self.white_level < WHITE_LEVELS[-1]:
                self.warnings.append(
                    f"The deep images of {domain.name} do not say how many bits they use. No value "
                    f"exceeds {self.white_level}, so that is taken as white. If it is not, save "
                    "them with 8 bits."
                )
        if failures := [one for _, one in sorted(found.items()) if isinstance(one, str)]:
            self.warnings.append(_skipped(failures, domain, settings.skip_unreadable))
        self.rows = np.array(sorted(row for row, one in found.items() if not isinstance(one, str)))
        self.digests = [found[row][0] for row in self.rows.tolist()]
        self.skipped = len(failures)
        self.shape = (len(self.rows), 3, self._size, self._size)

    def _identify(self, rows: Sequence[int]) -> dict[int, tuple[str, int] | str]:
        """Return each image's digest and white level, or the reason why it cannot be read."""
        prefix = f"digests/{DECODING_VERSION}/{PIL.__version__}/{self._size}/{self.white_level}/"
        keys = {row: prefix + content for row in rows if (content := self._contents[row])}
        known = zip(keys, list(self._cache.read(keys.values())), strict=True)
        found = {row: json.loads(value) for row, value in known if value}
        fresh = dict(self._decode([row for row in rows if row not in found]))
        self._cache.write(
            {
                keys[row]: json.dumps(one).encode()
                for row, one in fresh.items()
                if row in keys and not isinstance(one, str)
            }
        )
        return found | fresh

    def _decode(self, rows: list[int]) -> Iterator[tuple[int, tuple[str, int] | str]]:
        if not rows:
            return
        length, label = 3 * self._size**2, f"Resizing {self._domain.name}"
        require_disk(self._cache.folder, len(rows) * length, label)
        if self._file is None:
            # A nameless file vanishes even if the process is killed, and is not held in memory.
            self._file = tempfile.TemporaryFile(dir=self._cache.folder)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._file.truncate(len(self._domain) * length)
        items = self._domain.items
        jobs = ([items[row] for row in rows[part]] for part in batches(len(rows), _IMAGES_PER_JOB))
        work = partial(_decode_or_explain, self._size, self.white_level)
        # Our own limit is lower than Pillow's, and reports the path.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            results = progress(chain.from_iterable(map_jobs(work, jobs)), label, len(rows))
            for row, result in zip(rows, results, strict=True):
                if not isinstance(result, str):
                    self._store(row, result[0])
                    self._stored[row] = True
                yield row, result if isinstance(result, str) else result[1:]

    def _store(self, row: int, pixels: np.ndarray) -> None:
        assert self._file is not None
        try:
            self._file.seek(row * pixels.nbytes)
            self._file.write(pixels.data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot write in {self._cache.folder} ({error.strerror}). Free some space."
            ) from None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, places: np.ndarray | slice) -> np.ndarray:
        rows = self.rows[places]
        with self._lock:
            for row, result in self._decode(np.unique(rows[~self._stored[rows]]).tolist()):
                if result[0] != self.digests[np.searchsorted(self.rows, row)]:
                    name = self._domain.name_of(row)
                    raise InputError(f"{name} changed while it was read. Run again.")
            assert self._file is not None
            return PixelFile(self._file, (len(self._domain), *self.shape[1:]))[rows]


def write_store(
    domain: Dataset, folder: Path, settings: ResizeSettings, group: str | None = None
) -> ImageIndex:
    """The images of one value of the column `group` stay on one side of a split."""
    images = ImageSet(domain, settings, Cache())
    log_warnings([*domain.warnings, *images.warnings])
    with atomic(folder / "pixels.u8") as unfinished, unfinished.open("wb") as file:
        require_disk(folder, len(images) * 3 * settings.size**2, f"Resizing {domain.name}")
        for part in batches(len(images), 1024):
            file.write(images[part].data)
    kept = domain.take(images.rows)
    cells = kept.column(group) if group else None
    groups = None if cells is None else joined_by(len(kept), [numbered(map(key_of, cells))])
    index = ImageIndex(
        settings.size,
        list(kept.names or ()),
        list(kept.label_texts),
        images.digests,
        images.skipped,
        split_keys(np.array(images.digests), True, groups).tolist(),
    )
    write_json(folder / "index.json", PIXELS.stamp(asdict(index)))
    return index


def read_index(folder: Path) -> ImageIndex:
    return ImageIndex(**PIXELS.check(read_json(folder / "index.json"), folder / "index.json"))


def read_pixels(folder: Path) -> PixelFile:
    """Open the store, whose shape is (images, 3, size, size)."""
    return PixelFile(folder / "pixels.u8", read_index(folder).shape)
