"""Our features against eager torchvision, ONNX Runtime, torch.compile and the limit."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed import rivals
from benchmarks.support import fastest
from transfer_risk.core.jobs import map_in_threads
from transfer_risk.core.settings import FeatureSettings
from transfer_risk.encoders.extraction import features_job
from transfer_risk.encoders.runtime import Runtime, resolve_runtime
from transfer_risk.modalities.images.decoding import decode
from transfer_risk.pipeline import layout

IMAGES = 64


def measure() -> dict:
    files = np.random.default_rng(0).choice(sorted(layout.DATASET.glob("*/*/*.jpg")), IMAGES, False)
    decoding, images = fastest(lambda: list(map_in_threads(partial(decode, size=244), files)))
    pixels = np.stack([image for image, _ in images])
    best = resolve_runtime(FeatureSettings(device="cpu"))
    rates = {}
    rates["eager_fp32"], reference = rivals.rate(rivals.eager(), pixels)
    with tempfile.TemporaryDirectory() as folder:
        onnx = rivals.onnx_runtime(rivals.export(Path(folder, "network.onnx")))
        rates["onnx_runtime_fp32"] = rivals.rate(onnx, pixels)[0]
        del onnx
    ratios = {}
    for precision in dict.fromkeys(("fp32", best.precision)):
        runtime = Runtime("cpu", precision)
        rates[f"compile_{precision}"] = rivals.rate(rivals.compiled(precision), pixels)[0]
        ours, features = rivals.rate(partial(features_job, rivals.encoder(), runtime), pixels)
        for name in [name for name in rates if name.endswith(precision) or name == "eager_fp32"]:
            ratios[f"ours_{precision}_over_{name}"] = ours / rates[name]
        limit = rivals.images_limit(runtime.dtype)
        rates |= {f"ours_{precision}": ours, f"limit_{precision}": limit}
        ratios[f"ours_{precision}_over_limit"] = ours / limit
        ratios[f"least_cosine_{precision}"] = rivals.least_cosine(features, reference)
    rates["decoding"] = IMAGES / decoding
    ratios["with_decoding_over_limit"] = 1 / (1 / ours + decoding / IMAGES) / limit
    return {f"images_per_second.{name}": value for name, value in rates.items()} | ratios
