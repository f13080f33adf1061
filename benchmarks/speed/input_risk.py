"""The input risk of amazon and webcam, against POT's plain route and the limit."""

import numpy as np
import ot
import torch

from benchmarks.speed.rivals import operations_per_second
from benchmarks.support import fastest
from transfer_risk.modalities.images.pixels import read_pixels
from transfer_risk.paper.ot.exact import solve
from transfer_risk.paper.ot.pixels import int8_kernel, pixel_cost
from transfer_risk.paper.risk.input import input_risk
from transfer_risk.pipeline import layout

REFERENCE = 0.338732358  # float64 distances and POT's exact solver


def plain(a: np.ndarray, b: np.ndarray) -> float:
    x, y = (side.reshape(len(side), -1).astype(np.float32) / 255 for side in (a, b))
    cost = ot.dist(x, y, "euclidean").astype(np.float64) / np.sqrt(x.shape[1])
    return float(ot.emd2([], [], cost, numItermax=10**9))


def measure() -> dict:
    a, b = (read_pixels(layout.pixels(name))[:] for name in ("amazon", "webcam"))
    cost, dtype = pixel_cost(a, b), torch.int8 if int8_kernel() else torch.float32
    ours, risk = fastest(lambda: input_risk(a, b))
    theirs, value = fastest(lambda: plain(a, b), 2)
    limit = 2 * a.size * len(b) / operations_per_second(dtype) + fastest(lambda: solve(cost))[0]
    return {
        "seconds.ours": ours,
        "seconds.pot": theirs,
        "seconds.limit": limit,
        "times_faster_than_pot": theirs / ours,
        "times_the_limit": ours / limit,
        "error.ours": abs(risk.value - REFERENCE),
        "error.pot": abs(value - REFERENCE),
    }
