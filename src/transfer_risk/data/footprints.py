"""What a model keeps of its training set: enough to notice a test set that overlaps with it.

A hash of a row would confirm a guess about one of its cells. So each row only adds 1 or -1 to a
bucket that it shares with others, as in a count sketch (Charikar, Chen and Farach-Colton, 2002).
One row is lost in that noise, and many stand out.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

ROWS_PER_BUCKET = 2  # more would hide a row better, and miss a larger overlap
GROUPS_PER_BUCKET = 1  # a name has no cell to give away, and a test set has few of them
_BEYOND_NOISE = 3.0  # deviations, which chance passes in one test set of 700


def name_hashes(names: Iterable[str]) -> np.ndarray:
    encoded = (name.encode(errors="replace") for name in names)
    return np.frombuffer(b"".join(hashlib.sha256(one).digest()[:8] for one in encoded), "<u8")


def _marks(hashes: np.ndarray, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the bucket and the sign of each distinct hash."""
    rest, bits = np.divmod(np.unique(hashes), np.uint64(2))
    return (rest % np.uint64(buckets)).astype(int), 2 * bits.astype(int) - 1


def sketch_of(hashes: np.ndarray, per_bucket: int) -> np.ndarray:
    buckets = 1 + len(np.unique(hashes)) // per_bucket
    return np.bincount(*_marks(hashes, buckets), buckets).astype(np.int8)


@dataclass(frozen=True)
class Shared:
    """About how many of `total` distinct things a sketch holds, and the deviation of that."""

    count: float
    noise: float
    total: int

    @property
    def is_clear(self) -> bool:
        return self.count > _BEYOND_NOISE * self.noise

    @property
    def is_likely(self) -> bool:
        """Whether it is likelier that all of them are held than that none is."""
        return self.is_clear or self.count > self.total / 2


def shared_with(sketch: np.ndarray, hashes: np.ndarray) -> Shared:
    places, signs = _marks(hashes, len(sketch))
    ours = np.bincount(places, signs, len(sketch))
    noise = np.sqrt(np.mean(sketch.astype(float) ** 2) * len(signs))
    return Shared(float(np.clip(ours @ sketch, 0, len(signs))), float(noise), len(signs))
