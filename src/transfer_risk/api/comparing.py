"""Compare two sets of examples: their input risk, and whether adaptation is viable."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from transfer_risk.core.arrays import as_numpy
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Settings, SettingsLike
from transfer_risk.engine.workspace import Workspace
from transfer_risk.modalities.images.transports import fit_transport
from transfer_risk.modalities.reading import Data
from transfer_risk.paper.interface import Viability, cached_input_risk, input_risk, viability


@dataclass(frozen=True)
class Distance:
    """The input risk, the number of images on each side, and how many were skipped.

    `method` is exact or estimate. An estimate is biased upward, beyond its standard error.
    """

    input_risk: float
    images: tuple[int, int]
    skipped: int = 0
    method: str = "exact"
    standard_error: float = 0.0


def distance(
    a: str | Path | np.ndarray, b: str | Path | np.ndarray, *, settings: SettingsLike = None
) -> Distance:
    """Return W1 between two sets of examples. For images, no model is loaded.

    Arrays are uint8 images of one shape, or rows of features. Text is compared by its features.
    The cost is always the root mean square difference, with pixels scaled to [0, 1].

    Args:
        a: One set, in any form that `train` takes.
        b: The other set.
        settings: Any sections of params.yaml.
    """
    workspace = Workspace(Settings.of(settings))
    method = workspace.settings.input_risk
    read = [
        isinstance(s, str | Path) or (isinstance(s, list) and str in map(type, s)) for s in (a, b)
    ]
    if not any(read):
        x, y = (np.atleast_1d(as_numpy(side)) for side in (a, b))
        risk = input_risk(x, y, method)
        return Distance(risk.value, (len(x), len(y)), 0, risk.method, risk.standard_error)
    if not all(read):
        raise InputError("Give both sides as files of one kind, or both as arrays.")
    sides = workspace.read_pair(a, b)
    first, second = workspace.load(sides)
    encoder = None
    if not first.modality.has_pixels:
        encoder = first.modality.paper_encoder(workspace.settings, sides)
    risk = cached_input_risk(first, second, method, workspace.cache, encoder)
    workspace.log_receipts()
    sizes, skipped = (len(first), len(second)), first.skipped + second.skipped
    return Distance(risk.value, sizes, skipped, risk.method, risk.standard_error)


def adapt(source: Data, target: Data, *, settings: SettingsLike = None) -> Viability:
    """Say whether a transport brings the target as near the source as one domain is to itself.

    Labels are not used. For images, the input transports in the settings are tried too.

    Args:
        source: The examples to move towards, in any form that `train` takes.
        target: The examples to move.
        settings: Any sections of params.yaml.
    """
    chosen = Settings.of(settings)
    workspace = Workspace(chosen)
    sides = workspace.read_pair(source, target)
    theirs, ours = workspace.load(sides)
    encoder = ours.modality.paper_encoder(chosen, sides)
    moved = {}
    for name in chosen.input_transports if ours.modality.has_pixels else ():
        moved[name] = ours.features(encoder, fit_transport(name, ours.pixels, theirs.pixels))
    found = viability(theirs.features(encoder), ours.features(encoder), moved)
    workspace.log_receipts()
    return found
