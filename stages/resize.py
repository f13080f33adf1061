"""Resize one domain's images."""

from stages.shared import layout
from stages.shared.run import run
from transfer_risk.data.listing import list_images
from transfer_risk.data.pixels import write_store
from transfer_risk.study.params import Params


def main(params: Params, domain: str) -> None:
    index = write_store(list_images(params.domains[domain]), layout.pixels(domain), params.resize)
    print(f"{domain}: {len(index.names)} images")


if __name__ == "__main__":
    run(main)
