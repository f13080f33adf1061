"""Read the features that earlier stages wrote."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Depth
from transfer_risk.core.storage import read_arrays, read_header
from transfer_risk.data.classes import encode_labels
from transfer_risk.data.examples import Examples, Split, require_classes, split_examples
from transfer_risk.encoders.encoder import Backbone, Encoder
from transfer_risk.methods.head import Head
from transfer_risk.methods.model import Model, read_model
from transfer_risk.modalities.images.pixels import read_pixels
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params

if TYPE_CHECKING:
    from transfer_risk.methods.tuning import Tuner


def load_labels(params: Params, domain: str) -> Examples:
    """Return the domain's examples with no features. Unlabelled ones take no part in a split."""
    header = read_header(layout.features(domain), layout.FEATURES)
    labels, classes = encode_labels(header["labels"], params.class_map)
    require_classes(f"The domain {domain}", classes)
    return Examples(np.empty((len(labels), 0)), labels, classes, np.array(header["digests"]))


def load_split(params: Params, target: str, seed: int) -> Split:
    keys = read_header(layout.features(target), layout.FEATURES).get("split_keys")
    labels = load_labels(params, target)
    keyed = replace(labels, digests=np.array(keys)) if keys else labels
    return split_examples(keyed, params.split, seed)


def load_examples(params: Params, domain: str) -> Examples:
    features = read_arrays(layout.features(domain))["features"]
    return replace(load_labels(params, domain), features=features)


def load_winners() -> dict[tuple[str, str, int], ImageTransport]:
    """Return the input transport with the lowest risk, by source, target and seed."""
    return {
        (row["source"], row["target"], row["seed"]): ImageTransport(**row["transport"])
        for row in layout.read_results("transports")
    }


def load_encoder(domain: str) -> Encoder:
    header = read_header(layout.features(domain), layout.FEATURES)
    return Encoder(Backbone(**header["backbone"]), header.get("encoder_size"))


def load_source_model(source: str) -> Model:
    return read_model(layout.source_model(source), lambda *head: Head.from_arrays(*head[:2]))


def as_seen_by(source: str, target: str, transport: str, examples: Examples) -> Examples:
    """Return the target's examples with the features that the source's backbone gives."""
    if load_encoder(source).key != load_encoder(target).key:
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
    checkpoints: Path | None = None,
    transport: ImageTransport = IDENTITY,
) -> "Tuner | None":
    if depth == "head":
        return None
    from transfer_risk.encoders.runtime import resolve_runtime
    from transfer_risk.methods.tuning import Tuner

    pixels = transport(read_pixels(layout.pixels(domain)))
    return Tuner(pixels, depth, resolve_runtime(params.features), checkpoints)
