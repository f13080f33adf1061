"""Resize one domain's images into the store that the later stages read."""

from dataclasses import replace

from transfer_risk.core.errors import InputError
from transfer_risk.modalities.files import FileReader, OtherModality
from transfer_risk.modalities.images.modality import IMAGES
from transfer_risk.modalities.images.pixels import write_store
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.layout import locate
from transfer_risk.pipeline.params import Params


def write_pixels(params: Params, name: str) -> None:
    try:
        data = FileReader([IMAGES], params.columns).path(locate(params.domains[name]))
    except OtherModality:
        raise InputError(
            f"{name} holds no images, and the paper's experiment needs images. For text or tables, "
            "start a study with `transfer-risk init`."
        ) from None
    data = replace(data, name=name)
    index = write_store(data, layout.pixels(name), params.resize, params.columns.group)
    print(f"{name}: {len(index.names)} images")
