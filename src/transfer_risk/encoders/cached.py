"""Features that are computed once per example, encoder and precision."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple
from functools import cached_property, partial
from typing import Any

import numpy as np

from transfer_risk.core.arrays import batches
from transfer_risk.core.cache import Cache
from transfer_risk.core.jobs import map_jobs, progress
from transfer_risk.core.settings import FeatureSettings
from transfer_risk.core.storage import fingerprint
from transfer_risk.core.wording import counted
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.encoders.runtime import Runtime, resolve_runtime, runtime_key

log = logging.getLogger(__name__)
# Raise these when a change to the code changes any encoder's features.
FEATURES_VERSION, TEXT_FEATURES_VERSION = 2, 3
_ENCODING = threading.Lock()
_EXAMPLES_PER_JOB = 32
_EXAMPLES_PER_GPU_JOB = 128
_WORTH_SAYING = 15  # seconds
Job = Callable[[Encoder, Runtime, Any], np.ndarray]


def encode_images(encoder: Encoder, runtime: Runtime, pixels: np.ndarray) -> np.ndarray:
    from transfer_risk.encoders.extraction import features_job  # torch takes seconds to load

    return features_job(encoder, runtime, pixels)


def _in_turn(job: Callable[[Any], np.ndarray], batch: Any) -> np.ndarray:
    """Two threads that run a network at once abort the process on some devices."""
    with _ENCODING:
        return job(batch)


def _prefix(encoder: Encoder, runtime: Runtime) -> str:
    version = TEXT_FEATURES_VERSION if encoder.modality == "text" else FEATURES_VERSION
    return f"features/{fingerprint(version, encoder.key, *astuple(runtime))[:24]}/"


def _announce(encoder: Encoder, examples: int, seconds: float) -> None:
    rounded = (math.ceil(seconds / 60), "minute") if seconds > 90 else (round(seconds), "second")
    cure = " --effort quick is several times faster, and less accurate."
    log.info(
        f"Encoding {examples:,} more examples takes about {counted(*rounded)} at this rate, and is "
        f"needed only once.{cure * (encoder.reads_class_names and seconds > 90)}"
    )


class Extractor:
    """Loads torch and the network only when an example is missing from the cache.

    Features are written as they come, so a killed run resumes where it stopped.
    """

    def __init__(self, settings: FeatureSettings, cache: Cache) -> None:
        self.settings, self.cache = settings, cache
        self._seconds: dict[str, float] = {}  # that an example last took, by the encoder's key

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

    def _known(self, encoder: Encoder, digests: Sequence[str]) -> dict[str, bytes]:
        prefix, wanted = _prefix(encoder, self.runtime), list(dict.fromkeys(digests))
        values = list(self.cache.read(prefix + digest for digest in wanted))
        return {digest: value for digest, value in zip(wanted, values, strict=True) if value}

    def features(
        self, encoder: Encoder, digests: Sequence[str], inputs: Any, job: Job = encode_images
    ) -> np.ndarray:
        """Return (n, d) features. `job` encodes a batch of `inputs`, which are read only then."""
        remembered = self.runtime
        known = self._known(encoder, digests)
        if len(known) < len(set(digests)):
            if self.resolve() != remembered:
                known = self._known(encoder, digests)
            missing = {digest: row for row, digest in enumerate(digests) if digest not in known}
            prefix = _prefix(encoder, self.runtime)
            for computed in self._compute(encoder, job, missing, inputs):
                self.cache.write({prefix + digest: value for digest, value in computed.items()})
                known |= computed
        values = bytearray().join(known[digest] for digest in digests)
        return np.frombuffer(values, "<f4").reshape(len(digests), -1)

    def _compute(
        self, encoder: Encoder, job: Job, missing: dict[str, int], inputs: Any
    ) -> Iterator[dict[str, bytes]]:
        keys, rows = list(missing), np.array(list(missing.values()))
        gpu = self.runtime.device.startswith("cuda")
        parts = batches(len(keys), _EXAMPLES_PER_GPU_JOB if gpu else _EXAMPLES_PER_JOB)
        work = partial(_in_turn, partial(job, encoder, self.runtime))
        results = map_jobs(work, (inputs[rows[part]] for part in parts), workers=1, gpu=gpu)
        is_said = False
        for part in progress(parts, "Features"):
            left = len(keys) - part.start
            seconds = left * self._seconds.get(encoder.key, 0)
            if seconds > _WORTH_SAYING and not is_said:
                _announce(encoder, left, seconds)
                is_said = True
            start, outputs = time.monotonic(), next(results)
            # The first job also loads the network, so it says nothing of the rate.
            is_loaded = encoder.key in self._seconds
            self._seconds[encoder.key] = is_loaded * (time.monotonic() - start) / len(outputs)
            yield dict(zip(keys[part], map(bytes, outputs.astype("<f4")), strict=True))
