"""Find the mirrorings and turns that keep every class. A cell has all, and a digit has none."""

from collections.abc import Sequence

import numpy as np

from transfer_risk.encoders.encoder import GRADIENTS, Encoder
from transfer_risk.engine.parts import Part
from transfer_risk.modalities.images.transports import ImageTransport

_MOVES = ("flip", "rotate_180", "rotate_90")
_SOME_IMAGES = 200  # of a domain, on which a move is tried
_LEAST_SHARE = 0.1  # of a class, where half are brought nearer by a move that means nothing


def _brought_nearer(part: Part, move: str) -> np.ndarray:
    """Mark the images whose outline, once moved, is nearer to an unrelated one of their class."""
    images = part.data.take(part.rows)
    plain = images.features(Encoder(GRADIENTS))
    moved = images.features(Encoder(GRADIENTS), ImageTransport(move))
    is_peer = (part.targets[:, None] == part.targets) & (part.units[:, None] != part.units)
    before, after = (np.where(is_peer, rows @ plain.T, -np.inf).max(1) for rows in (plain, moved))
    return after > before


def harmless_moves(parts: Sequence[Part]) -> tuple[str, ...]:
    some = [part.some(_SOME_IMAGES) for part in parts]
    classes = np.unique(np.concatenate([part.targets for part in some]), return_inverse=True)[1]

    def is_harmless(move: str) -> bool:
        nearer = np.concatenate([_brought_nearer(part, move) for part in some])
        return bool((np.bincount(classes, nearer) >= _LEAST_SHARE * np.bincount(classes)).all())

    return tuple(filter(is_harmless, _MOVES))
