"""Compute the targets' features under each input transport and each tuned source backbone."""

from transfer_risk.core.cache import Cache
from transfer_risk.core.storage import write_arrays
from transfer_risk.encoders.cached import Extractor
from transfer_risk.modalities.images.pixels import read_index, read_pixels
from transfer_risk.modalities.images.transports import IDENTITY, fit_transport
from transfer_risk.paper.replay.inputs import load_source_model, make_tuner
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params


def _write_views(params: Params, target: str, sources: list[str]) -> None:
    from transfer_risk.encoders.network import load_network  # torch takes seconds to load

    pixels, digests = read_pixels(layout.pixels(target)), read_index(layout.pixels(target)).digests
    depth, extractor = params.source_model.depth, Extractor(params.features, Cache())
    tuner = make_tuner(params, target, depth)
    for source in sources:
        [encoder] = load_source_model(source).encoders
        for name in params.input_transports:
            transport = fit_transport(name, pixels, read_pixels(layout.pixels(source)))
            if transport == IDENTITY and tuner is None:
                continue
            if transport == IDENTITY and tuner and depth == "last_block":
                features = tuner.features(load_network(encoder))  # shares the frozen part's work
            else:
                features = extractor.features(
                    encoder, transport.digests(digests), transport(pixels)
                )
            path = layout.view(source, target, name)
            write_arrays(path, layout.FEATURES, {"features": features}, {})


def write_views(params: Params) -> None:
    layout.write_placeholder(layout.VIEWS, "A pair with no file here uses the shared features.")
    if params.source_model.depth != "head" or params.input_transports != ["identity"]:
        for target, sources in params.sources_by_target().items():
            _write_views(params, target, sources)
