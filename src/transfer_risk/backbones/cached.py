"""Features that are computed once per image, backbone and precision."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from transfer_risk.backbones.runtime import Runtime
from transfer_risk.backbones.weights import Backbone
from transfer_risk.core.cache import Cache
from transfer_risk.core.storage import fingerprint

if TYPE_CHECKING:
    from transfer_risk.backbones.network import Network

_IMAGES_PER_WRITE = 128


class Extractor:
    """Loads the network only when an image is missing from the cache.

    Features are written as they come, so a killed run resumes where it stopped.
    """

    def __init__(self, backbone: Backbone, runtime: Runtime, cache: Cache) -> None:
        self.backbone, self.runtime, self.cache = backbone, runtime, cache

    @cached_property
    def network(self) -> "Network":
        from transfer_risk.backbones.network import load_network  # timm takes seconds to load

        return load_network(self.backbone)

    @property
    def key(self) -> str:
        return fingerprint(self.backbone.key, self.runtime.device, self.runtime.precision)[:24]

    def _compute(self, missing: dict[str, int], pixels: np.ndarray) -> None:
        from transfer_risk.backbones.extraction import stream_features

        rows = np.array(list(missing.values()))
        pending: dict[str, bytes] = {}
        outputs = stream_features(self.network, pixels, self.runtime, rows)
        for key, output in zip(missing, outputs, strict=True):
            pending[key] = output.astype("<f4").tobytes()
            if len(pending) == _IMAGES_PER_WRITE:
                self.cache.write(pending)
                pending.clear()
        self.cache.write(pending)

    def features(self, digests: Sequence[str], pixels: Callable[[], np.ndarray]) -> np.ndarray:
        """Return (n, d) features. `pixels` is called only if some must be computed."""
        prefix = f"features/{self.key}/"
        keys = [prefix + digest for digest in digests]
        found = [value is not None for value in self.cache.read(keys)]
        if missing := {key: row for row, key in enumerate(keys) if not found[row]}:
            self._compute(missing, pixels())
        values = bytearray()
        for value in self.cache.read(keys):
            assert value is not None
            values += value
        return np.frombuffer(values, "<f4").reshape(len(keys), -1)
