"""Resize one domain's images into the store that the later stages read."""

from transfer_risk.data.pixels import write_store
from transfer_risk.data.reading import read_domain
from transfer_risk.errors import InputError
from transfer_risk.study import layout
from transfer_risk.study.params import Params
from transfer_risk.study.paths import locate


def write_pixels(params: Params, name: str) -> None:
    domain = read_domain(name, locate(params.domains[name]), params.columns)
    if domain.kind != "images":
        raise InputError(
            f"{name} holds {domain.kind}, and the paper's experiment needs images. Start a study "
            "for it with `transfer-risk init`."
        )
    index = write_store(domain, layout.pixels(name), params.resize)
    print(f"{name}: {len(index.names)} images")
