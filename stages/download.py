"""Download or draw the built-in data set."""

from stages.run import run
from transfer_risk.datasets.install import install_dataset
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params


def main(params: Params) -> None:
    install_dataset(params.download.dataset, layout.DATASET)


if __name__ == "__main__":
    run(main)
