"""Read the features that earlier stages wrote."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stages.shared import layout
from transfer_risk.data.classes import UNLABELLED, encode_labels
from transfer_risk.data.examples import Examples, require_classes
from transfer_risk.data.input_transports import IDENTITY, ImageTransport
from transfer_risk.data.pixels import read_pixels
from transfer_risk.data.storage import read_arrays, read_header
from transfer_risk.encoders.weights import Backbone
from transfer_risk.errors import InputError
from transfer_risk.settings import Depth
from transfer_risk.study.params import Params

if TYPE_CHECKING:
    from pathlib import Path

    from transfer_risk.methods.tuning import Tuner


def load_labels(params: Params, domain: str) -> Examples:
    """Return the domain's examples with no features."""
    header = read_header(layout.features(domain), layout.FEATURES)
    labels, classes = encode_labels(header["labels"], params.class_map)
    require_classes(f"The domain {domain}", classes)
    if (labels == UNLABELLED).any():
        raise InputError(
            f"The domain {domain} has {(labels == UNLABELLED).sum()} image(s) with no class, "
            f"such as {header['names'][labels.argmin()]}. The pipeline measures accuracy, so "
            "label them or leave them out. `transfer-risk rank` can use unlabelled images."
        )
    return Examples(np.empty((len(labels), 0)), labels, classes, np.array(header["digests"]))


def load_examples(params: Params, domain: str) -> Examples:
    features = read_arrays(layout.features(domain))["features"]
    return replace(load_labels(params, domain), features=features)


def load_winners() -> dict[tuple[str, str, int], ImageTransport]:
    """Return the input transport with the lowest risk, by source, target and seed."""
    return {
        (row["source"], row["target"], row["seed"]): ImageTransport(**row["transport"])
        for row in layout.read_results("transports")
    }


def load_backbone(domain: str) -> Backbone:
    return Backbone(**read_header(layout.features(domain), layout.FEATURES)["backbone"])


def as_seen_by(source: str, target: str, transport: str, examples: Examples) -> Examples:
    """Return the target's examples with the features that the source's backbone gives."""
    if load_backbone(source).key != load_backbone(target).key:
        raise InputError(
            f"The features of {source} and {target} come from different weights. "
            "Run `dvc repro --force --single-item features`, then `dvc repro`."
        )
    path = layout.view(source, target, transport)
    return replace(examples, features=read_arrays(path)["features"]) if path.exists() else examples


def make_tuner(
    params: Params,
    domain: str,
    depth: Depth,
    checkpoints: "Path | None" = None,
    transport: ImageTransport = IDENTITY,
) -> "Tuner | None":
    if depth == "head":
        return None
    from transfer_risk.encoders.runtime import resolve_runtime
    from transfer_risk.methods.tuning import Tuner

    pixels = transport(read_pixels(layout.pixels(domain)))
    return Tuner(pixels, depth, resolve_runtime(params.features), checkpoints)
