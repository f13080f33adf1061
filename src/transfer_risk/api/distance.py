"""The input risk between two sets of images."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from transfer_risk.data.cache import Cache
from transfer_risk.data.input_transports import IDENTITY, ImageTransport
from transfer_risk.data.listing import list_images
from transfer_risk.data.storage import fingerprint
from transfer_risk.engine.inputs import ImageSet, Joined
from transfer_risk.errors import InputError
from transfer_risk.risk.input import InputRisk, input_risk, settings_for
from transfer_risk.settings import InputRiskSettings, Settings, SettingsLike


@dataclass(frozen=True)
class Distance:
    """The input risk, the number of images on each side, and how many were skipped.

    `method` is exact or estimate. An estimate is biased upward, beyond its standard error.
    """

    input_risk: float
    images: tuple[int, int]
    skipped: int = 0
    method: str = "exact"
    standard_error: float = 0.0


def cached_input_risk(
    source: Joined,
    target: Joined,
    settings: InputRiskSettings,
    cache: Cache,
    transport: ImageTransport = IDENTITY,
) -> InputRisk:
    if transport == IDENTITY and target.digests < source.digests:  # symmetric to the last bit
        return cached_input_risk(target, source, settings, cache).swapped()
    settings = settings_for(settings, len(target), [len(source)])
    content = (source.digests, transport.digests(target.digests), settings.model_dump())
    key = "input_risk/" + fingerprint(*content)
    if known := cache.get(key):
        return InputRisk(**json.loads(known))
    risk = input_risk(source, transport(target), settings)
    cache.write({key: json.dumps(asdict(risk)).encode()})
    return risk


def distance(
    a: str | Path | np.ndarray, b: str | Path | np.ndarray, *, settings: SettingsLike = None
) -> Distance:
    """Return W1 between two folders or manifests of images. No model is loaded.

    Arrays are uint8 images of one shape, or rows of features. Either way the cost is the root
    mean square difference, with pixels scaled to [0, 1].
    """
    chosen, skipped = Settings.of(settings), 0
    if isinstance(a, str | Path) and isinstance(b, str | Path):
        cache, listings = Cache(), [list_images(side, labelled=False) for side in (a, b)]
        sets = [ImageSet(listing, chosen.resize, cache) for listing in listings]
        first, second = (Joined([images]) for images in sets)
        risk = cached_input_risk(first, second, chosen.input_risk, cache)
        sizes, skipped = (len(first), len(second)), sum(images.index.skipped for images in sets)
    elif isinstance(a, str | Path) or isinstance(b, str | Path):
        raise InputError("Give both sides as folders or manifests, or both as arrays.")
    else:
        x, y = np.atleast_1d(a), np.atleast_1d(b)
        risk, sizes = input_risk(x, y, chosen.input_risk), (len(x), len(y))
    return Distance(risk.value, sizes, skipped, risk.method, risk.standard_error)
