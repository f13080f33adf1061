"""Run the pretrained backbone over one domain."""

from dataclasses import asdict

from stages.shared import layout
from stages.shared.run import checkpoints, run
from transfer_risk.data.cache import Cache
from transfer_risk.data.pixels import read_index, read_pixels
from transfer_risk.data.storage import write_arrays
from transfer_risk.encoders.cached import Extractor
from transfer_risk.encoders.runtime import resolve_runtime
from transfer_risk.encoders.weights import find_backbone
from transfer_risk.study.params import Params


def main(params: Params, domain: str) -> None:
    runtime = resolve_runtime(params.features)
    backbone = find_backbone(params.features.weights, params.features.architecture)
    index = read_index(layout.pixels(domain))
    with checkpoints(f"features-{domain}") as folder:
        extractor = Extractor(backbone, runtime, Cache(folder))
        features = extractor.features(index.digests, lambda: read_pixels(layout.pixels(domain)))
        header = asdict(index) | {"backbone": backbone.describe(), "runtime": asdict(runtime)}
        write_arrays(layout.features(domain), layout.FEATURES, {"features": features}, header)
    print(f"{domain}: {features.shape[1]} features an image, {runtime.device}, {runtime.precision}")


if __name__ == "__main__":
    run(main)
