"""The input risk between two sets of images."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from transfer_risk.advice.inputs import ImageSet
from transfer_risk.core.cache import Cache
from transfer_risk.core.settings import Settings, SettingsLike
from transfer_risk.core.storage import fingerprint
from transfer_risk.images.listing import list_images


@dataclass(frozen=True)
class Distance:
    """The input risk, the number of images on each side, and how many were skipped."""

    input_risk: float
    images: tuple[int, int]
    skipped: int = 0


def _pixels(sets: Sequence[ImageSet]) -> np.ndarray:
    return sets[0].pixels() if len(sets) == 1 else np.concatenate([s.pixels() for s in sets])


def cached_input_risk(a: Sequence[ImageSet], b: Sequence[ImageSet], cache: Cache) -> float:
    """Return the input risk between the union of `a` and the union of `b`."""
    sides = [sorted(digest for part in side for digest in part.index.digests) for side in (a, b)]
    key = "input_risk/" + fingerprint(sorted(sides))
    if known := cache.get(key):
        return float(json.loads(known))
    from transfer_risk.transport.pixels import input_risk  # POT takes seconds to load

    first, second = (a, b) if sides[0] <= sides[1] else (b, a)  # symmetric to the last bit
    risk = input_risk(_pixels(first), _pixels(second))
    cache.write({key: json.dumps(risk).encode()})
    return risk


def distance(
    a: str | Path | np.ndarray, b: str | Path | np.ndarray, *, settings: SettingsLike = None
) -> Distance:
    """Return W1 between two folders or manifests of images. No model is loaded.

    Arrays are uint8 images of one shape, or rows of features. Either way the cost is the root
    mean square difference, with pixels scaled to [0, 1].
    """
    resize = Settings.of(settings).resize
    if isinstance(a, str | Path) and isinstance(b, str | Path):
        cache, listings = Cache(), [list_images(side, labelled=False) for side in (a, b)]
        first, second = (ImageSet(listing, resize, cache) for listing in listings)
        return Distance(
            cached_input_risk([first], [second], cache),
            (len(first.index.names), len(second.index.names)),
            first.index.skipped + second.index.skipped,
        )
    from transfer_risk.transport.pixels import input_risk
    from transfer_risk.transport.samples import wasserstein

    a, b = np.asarray(a), np.asarray(b)
    if a.dtype == b.dtype == np.uint8:
        return Distance(input_risk(a, b), (len(a), len(b)))
    return Distance(wasserstein(a, b).value / float(np.sqrt(a[0].size)), (len(a), len(b)))
