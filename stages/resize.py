"""Resize one domain's images."""

from stages.shared import layout
from stages.shared.run import run
from transfer_risk.core.params import Params
from transfer_risk.images.listing import list_images
from transfer_risk.images.store import write_store


def main(params: Params, domain: str) -> None:
    index = write_store(list_images(params.domains[domain]), layout.pixels(domain), params.resize)
    print(f"{domain}: {len(index.names)} images")


if __name__ == "__main__":
    run(main)
