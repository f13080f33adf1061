"""In a study only: record what DVC cannot see, so that a change to it reruns the right stages."""

from pathlib import Path

from stages.shared import layout
from stages.shared.run import run
from transfer_risk.data.storage import write_json
from transfer_risk.errors import InputError
from transfer_risk.study.definition import STAMPS, is_current
from transfer_risk.study.params import Params
from transfer_risk.study.stamps import images_stamp, library_stamp, weights_stamp


def main(params: Params) -> None:
    if not is_current(Path()):
        raise InputError(
            "This study's stages come from another release. Run `transfer-risk upgrade` in it."
        )
    write_json(STAMPS / "library.json", library_stamp())
    write_json(STAMPS / "weights.json", weights_stamp(params.features.weights))
    for name, location in params.domains.items():
        built_in = Path(location).is_relative_to(layout.DATASET)
        stamp = images_stamp(None if built_in else Path(location))
        write_json(STAMPS / "domains" / f"{name}.json", stamp)


if __name__ == "__main__":
    run(main)
