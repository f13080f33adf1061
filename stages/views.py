"""Compute the targets' features under each source's own backbone, if it was tuned."""

from stages.inputs import make_tuner
from stages.shared import layout
from stages.shared.run import run
from transfer_risk.core.params import Params
from transfer_risk.core.storage import write_arrays


def main(params: Params) -> None:
    layout.write_placeholder(layout.VIEWS, "A pair with no file here uses the shared features.")
    for target, sources in params.sources_by_target().items():
        tuner = make_tuner(params, target, params.source_model.depth)
        if tuner is None:
            continue

        from transfer_risk.backbones.network import load_network
        from transfer_risk.learning.model import load_model

        for source in sources:
            network = load_network(load_model(layout.source_model(source)).backbone)
            arrays = {"features": tuner.features(network)}
            write_arrays(layout.view(source, target), layout.FEATURES, arrays, {})


if __name__ == "__main__":
    run(main)
