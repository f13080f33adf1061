"""Compute the targets' features under each input transport and each tuned source backbone."""

from pathlib import Path

from stages.shared import layout
from stages.shared.run import checkpoints, run
from transfer_risk.data.storage import write_arrays
from transfer_risk.study.params import Params


def write_views(params: Params, target: str, sources: list[str], folder: Path) -> None:
    from stages.inputs import make_tuner
    from transfer_risk.data.cache import Cache
    from transfer_risk.data.input_transports import IDENTITY, fit_transport
    from transfer_risk.data.pixels import read_index, read_pixels
    from transfer_risk.encoders.cached import Extractor
    from transfer_risk.encoders.network import load_network
    from transfer_risk.encoders.runtime import resolve_runtime
    from transfer_risk.methods.model import load_model

    pixels, digests = read_pixels(layout.pixels(target)), read_index(layout.pixels(target)).digests
    depth, runtime = params.source_model.depth, resolve_runtime(params.features)
    tuner = make_tuner(params, target, depth)
    for source in sources:
        backbone = load_model(layout.source_model(source)).backbone
        for name in params.input_transports:
            transport = fit_transport(name, pixels, read_pixels(layout.pixels(source)))
            if transport == IDENTITY and tuner is None:
                continue
            if transport == IDENTITY and tuner and depth == "last_block":
                features = tuner.features(load_network(backbone))  # shares the frozen part's work
            else:
                extractor = Extractor(backbone, runtime, Cache(folder))
                features = extractor.features(digests, lambda: pixels, transport)
            path = layout.view(source, target, name)
            write_arrays(path, layout.FEATURES, {"features": features}, {})


def main(params: Params) -> None:
    layout.write_placeholder(layout.VIEWS, "A pair with no file here uses the shared features.")
    if params.source_model.depth != "head" or params.input_transports != ["identity"]:
        with checkpoints("views") as folder:
            for target, sources in params.sources_by_target().items():
                write_views(params, target, sources, folder)


if __name__ == "__main__":
    run(main)
