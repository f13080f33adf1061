"""Check the GPU's features and training against the CPU's, and time it beside eager torchvision."""

from functools import partial

import numpy as np

from benchmarks.speed import rivals
from benchmarks.support import fastest
from transfer_risk import predict, train
from transfer_risk.core.settings import FeatureSettings
from transfer_risk.encoders.extraction import features_job
from transfer_risk.encoders.runtime import Runtime, resolve_runtime
from transfer_risk.modalities.images.pixels import read_pixels
from transfer_risk.pipeline import layout


def measure() -> dict:
    runtime = resolve_runtime(FeatureSettings())
    if runtime.device == "cpu":
        raise SystemExit("error: this machine has no CUDA or MPS device.")
    pixels, encoder = read_pixels(layout.pixels("webcam"))[:512], rivals.encoder()
    ours, features = rivals.rate(partial(features_job, encoder, runtime), pixels)
    cosine = rivals.least_cosine(features, features_job(encoder, Runtime("cpu", "fp32"), pixels))
    folder = layout.DATASET / "dslr"
    tuning_all = {"transfer": {"depth": "all", "backbone_epochs": 1}}
    model = train(folder, method="head", settings=tuning_all)
    labels = [
        predict(model, folder, settings={"features": {"device": device}}).labels
        for device in (runtime.device, "cpu")
    ]
    agreement = float(np.mean(np.equal(*labels)))
    if cosine < 0.995 or agreement < 0.98:
        raise SystemExit(f"error: the GPU differs: cosine {cosine}, agreement {agreement}.")
    thorough = {"effort": "thorough"}
    tuning, tuned = fastest(lambda: train(folder, layout.DATASET / "webcam", **thorough), 1)
    return {
        "thorough_seconds": tuning,
        "thorough_expected_accuracy": tuned.provenance["expected_accuracy"],
        "runtime": f"{runtime.device}, {runtime.precision}",
        "images_per_second": ours,
        "over_eager_fp32": ours / rivals.rate(rivals.eager(runtime.device), pixels)[0],
        "least_cosine_to_cpu": cosine,
        "tuned_labels_agreeing_with_cpu": agreement,
    }
