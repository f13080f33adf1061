"""Run the paper's backbone over a domain."""

from dataclasses import asdict

from transfer_risk.core.cache import Cache
from transfer_risk.core.storage import write_arrays
from transfer_risk.encoders.cached import Extractor
from transfer_risk.encoders.encoder import Encoder, find_backbone
from transfer_risk.modalities.images.pixels import read_index, read_pixels
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params


def write_features(params: Params, domain: str) -> None:
    """Features go through the user's cache, so new labels or images encode only what is new."""
    index, extractor = read_index(layout.pixels(domain)), Extractor(params.features, Cache())
    backbone = find_backbone(params.features.weights, params.features.architecture)
    pixels = read_pixels(layout.pixels(domain))
    features = extractor.features(Encoder(backbone, index.size), index.digests, pixels)
    runtime = extractor.runtime
    facts = {
        "backbone": backbone.describe(),
        "encoder_size": index.size,
        "runtime": asdict(runtime),
    }
    write_arrays(
        layout.features(domain), layout.FEATURES, {"features": features}, asdict(index) | facts
    )
    print(f"{domain}: {features.shape[1]} features an image, {runtime.device}, {runtime.precision}")
