"""Features that are computed once per example, encoder and precision."""

import re
from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import cached_property, partial
from typing import Any

import numpy as np

from transfer_risk.data.cache import Cache
from transfer_risk.data.storage import fingerprint
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.encoders.runtime import Runtime, resolve_runtime, runtime_key
from transfer_risk.jobs.parallel import batches, map_jobs
from transfer_risk.jobs.progress import progress
from transfer_risk.settings import FeatureSettings

FEATURES_VERSION = 2  # raise it when a change to the code changes any encoder's features
_EXAMPLES_PER_JOB = 128


def _prefixes(encoder: Encoder, runtime: Runtime, size: int | None) -> list[str]:
    """Return the key prefix, then that of version 1 where its features are still right."""
    backbone, keys = (
        encoder.backbone,
        [fingerprint(FEATURES_VERSION, encoder.key, *astuple(runtime))],
    )
    plain = re.fullmatch(r"(torchvision:)?resnet\d+", backbone.architecture)
    if plain and encoder.size in (None, size) and not encoder.spatial:
        keys.append(fingerprint(backbone.key, *astuple(runtime)))
    return [f"features/{key[:24]}/" for key in keys]


class Extractor:
    """Loads torch and the network only when an example is missing from the cache.

    Features are written as they come, so a killed run resumes where it stopped.
    """

    def __init__(self, settings: FeatureSettings, cache: Cache) -> None:
        self.settings, self.cache = settings, cache

    @cached_property
    def runtime(self) -> Runtime:
        """What the settings resolved to when this machine last computed features."""
        key = runtime_key(self.settings)
        return self.cache.remember(key, Runtime, partial(resolve_runtime, self.settings))

    def resolve(self) -> Runtime:
        """Look at the hardware, before any work that uses it."""
        if (runtime := resolve_runtime(self.settings)) != self.runtime:
            self.runtime = runtime
            self.cache.store(runtime_key(self.settings), runtime)
        return runtime

    def _known(
        self, encoder: Encoder, digests: Sequence[str], size: int | None
    ) -> dict[str, bytes]:
        known: dict[str, bytes] = {}
        for prefix in _prefixes(encoder, self.runtime, size):
            wanted = [digest for digest in dict.fromkeys(digests) if digest not in known]
            values = list(self.cache.read(prefix + digest for digest in wanted))
            known |= {digest: value for digest, value in zip(wanted, values, strict=True) if value}
        return known

    def features(self, encoder: Encoder, digests: Sequence[str], inputs: Any) -> np.ndarray:
        """Return (n, d) features. `inputs`, pixels or texts, are read only where need be."""
        size = inputs.shape[-1] if encoder.kind == "images" else None
        known, remembered = self._known(encoder, digests, size), self.runtime
        if len(known) < len(set(digests)):
            if self.resolve() != remembered:
                known = self._known(encoder, digests, size)
            missing = {digest: row for row, digest in enumerate(digests) if digest not in known}
            prefix = _prefixes(encoder, self.runtime, size)[0]
            for computed in self._compute(encoder, missing, inputs):
                self.cache.write({prefix + digest: value for digest, value in computed.items()})
                known |= computed
        values = bytearray().join(known[digest] for digest in digests)
        return np.frombuffer(values, "<f4").reshape(len(digests), -1)

    def _compute(self, encoder: Encoder, missing: dict[str, int], inputs: Any) -> Any:
        keys, rows = list(missing), np.array(list(missing.values()))
        parts = batches(len(keys), _EXAMPLES_PER_JOB)
        job = partial(job_for(encoder), encoder, self.runtime)
        gpu = self.runtime.device.startswith("cuda")
        results = map_jobs(job, (inputs[rows[part]] for part in parts), workers=1, gpu=gpu)
        for part, outputs in progress(zip(parts, results, strict=True), "Features", len(parts)):
            yield dict(zip(keys[part], map(bytes, outputs.astype("<f4")), strict=True))


def job_for(encoder: Encoder) -> Callable[[Encoder, Runtime, Any], np.ndarray]:
    """Return the function that encodes a batch. Its libraries take seconds to load."""
    if encoder.kind == "text":
        from transfer_risk.encoders.text import text_job

        return text_job
    from transfer_risk.encoders.extraction import features_job

    return features_job
