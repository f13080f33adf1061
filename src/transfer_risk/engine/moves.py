"""Find the mirrorings and turns that keep every class. A cell has all, and a digit has none."""

from collections.abc import Sequence

import numpy as np

from transfer_risk.encoders.encoder import GRADIENTS, Encoder
from transfer_risk.engine.parts import Part
from transfer_risk.modalities.images.transports import ImageTransport

_MOVES = ("flip", "rotate_180", "rotate_90")
_SOME_IMAGES = 200  # of a domain, on which a move is tried
_LEAST_SHARE = 0.1  # of a class, where half are brought nearer by a move that means nothing


def _brought_nearer(part: Part) -> np.ndarray:
    """For each move, mark the outlines that it brings nearer to an unrelated one of their class."""
    images = part.data.take(part.rows)
    plain = images.features(Encoder(GRADIENTS))
    is_peer = (part.targets[:, None] == part.targets) & (part.units[:, None] != part.units)

    def nearness(outlines: np.ndarray) -> np.ndarray:
        return np.where(is_peer, outlines @ plain.T, -np.inf).max(1)

    moved = [images.features(Encoder(GRADIENTS), ImageTransport(move)) for move in _MOVES]
    return np.array(list(map(nearness, moved))) > nearness(plain)


def harmless_moves(parts: Sequence[Part]) -> tuple[str, ...]:
    some = [part.some(_SOME_IMAGES) for part in parts]
    classes = np.unique(np.concatenate([part.targets for part in some]), return_inverse=True)[1]
    nearer = np.concatenate(list(map(_brought_nearer, some)), axis=1)
    least = _LEAST_SHARE * np.bincount(classes)
    return tuple(
        move
        for move, marks in zip(_MOVES, nearer, strict=True)
        if (np.bincount(classes, marks) >= least).all()
    )
