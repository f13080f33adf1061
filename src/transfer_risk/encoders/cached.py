"""Features that are computed once per image, backbone and precision."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from transfer_risk.arrays import Rows
from transfer_risk.data.cache import Cache
from transfer_risk.data.input_transports import IDENTITY, ImageTransport
from transfer_risk.data.storage import fingerprint
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.encoders.weights import Backbone
from transfer_risk.jobs.parallel import batches, map_jobs
from transfer_risk.jobs.progress import progress

_IMAGES_PER_JOB = 128


class Extractor:
    """Loads the network only when an image is missing from the cache.

    Features are written as they come, so a killed run resumes where it stopped.
    """

    def __init__(self, backbone: Backbone, runtime: Runtime, cache: Cache) -> None:
        self.backbone, self.runtime, self.cache = backbone, runtime, cache

    @property
    def key(self) -> str:
        return fingerprint(self.backbone.key, self.runtime.device, self.runtime.precision)[:24]

    def _compute(self, missing: dict[str, int], pixels: Rows) -> None:
        from transfer_risk.encoders.extraction import features_job  # timm takes seconds to load

        keys, rows = list(missing), np.array(list(missing.values()))
        parts = batches(len(keys), _IMAGES_PER_JOB)
        job, gpu = partial(features_job, self.backbone, self.runtime), self.runtime.device == "cuda"
        results = map_jobs(job, (pixels[rows[part]] for part in parts), workers=1, gpu=gpu)
        for part, outputs in progress(zip(parts, results, strict=True), "Features", len(parts)):
            self.cache.write(dict(zip(keys[part], map(bytes, outputs.astype("<f4")), strict=True)))

    def features(
        self,
        digests: Sequence[str],
        pixels: Callable[[], Rows],
        transport: ImageTransport = IDENTITY,
    ) -> np.ndarray:
        """Return (n, d) features. `pixels` is called only if some must be computed."""
        prefix = f"features/{self.key}/"
        keys = [prefix + digest for digest in transport.digests(digests)]
        found = [value is not None for value in self.cache.read(keys)]
        if missing := {key: row for row, key in enumerate(keys) if not found[row]}:
            self._compute(missing, transport(pixels()))
        values = bytearray()
        for value in self.cache.read(keys):
            assert value is not None
            values += value
        return np.frombuffer(values, "<f4").reshape(len(keys), -1)
