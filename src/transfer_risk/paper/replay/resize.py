"""Resize one domain's images into the store that the later stages read."""

from transfer_risk.core.errors import InputError
from transfer_risk.modalities.images.pixels import write_store
from transfer_risk.modalities.reading import read_domain
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params
from transfer_risk.pipeline.paths import locate


def write_pixels(params: Params, name: str) -> None:
    domain = read_domain(name, locate(params.domains[name]), params.columns)
    if not domain.modality.has_pixels:
        raise InputError(
            f"{name} holds {domain.modality.name}, and the paper's experiment needs images. Start "
            "a study for it with `transfer-risk init`."
        )
    index = write_store(domain, layout.pixels(name), params.resize)
    print(f"{name}: {len(index.names)} images")
