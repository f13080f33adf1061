"""The output risk of 100,000 simulated rows of 2,048 features in 345 classes."""

import resource

import numpy as np

from benchmarks.support import fastest
from transfer_risk.core.settings import Settings
from transfer_risk.data.examples import Examples
from transfer_risk.methods.training import tuned_head
from transfer_risk.paper.sources.output_risk import output_risk

IMAGES, CLASSES, WIDTH = 100_000, 345, 2048


def measure() -> dict:
    rng, settings = np.random.default_rng(0), Settings()
    centres = rng.standard_normal((CLASSES, WIDTH), np.float32)

    def examples(labels: np.ndarray, signal: float) -> Examples:
        features = rng.standard_normal((len(labels), WIDTH), np.float32)
        for label, centre in enumerate(centres):
            features[labels == label] += signal * centre
        names = tuple(f"{label:03}" for label in range(CLASSES))
        return Examples(features, labels, names, np.arange(len(labels)).astype(str))

    source = tuned_head(None, examples(np.arange(20 * CLASSES) % CLASSES, 0.5), settings)
    labelled = np.arange(3 * CLASSES) % CLASSES
    rest = rng.choice(CLASSES, IMAGES - len(labelled), p=rng.dirichlet(np.full(CLASSES, 4)))
    pool = examples(np.r_[labelled, rest], 0.25)
    shares, accuracy = pool.class_counts(), source.accuracy(pool)
    pool.labels[len(labelled) :] = -1
    seconds, risk = fastest(lambda: output_risk(source, pool, shares, settings.output_risk), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return {"seconds": seconds, "peak_gb": peak, "risk": risk.value, "source_accuracy": accuracy}
