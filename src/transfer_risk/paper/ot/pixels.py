"""Exact distances between two sets of images.

The squared distances come from |a|² + |b|² − 2a·b in whole numbers, so nothing is rounded
before the final square root.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from transfer_risk.core.arrays import Rows, batches
from transfer_risk.core.errors import InputError
from transfer_risk.core.jobs import progress
from transfer_risk.paper.ot.exact import check_size

_WORTH_IMPORTING_TORCH = 10**11  # multiplications
_NORM_BLOCK = 64
_BLOCK_BYTES = 2**29


@dataclass(frozen=True)
class Product:
    """An exact product a·bᵀ of int8 matrices with at most `columns` columns."""

    multiply: Callable[[np.ndarray, np.ndarray], np.ndarray]
    columns: int


def _float32_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a.astype(np.float32) @ b.astype(np.float32).T


# 1,024 products of at most 128² sum to at most 2²⁴, below which float32 holds every integer.
FLOAT32 = Product(_float32_product, 1024)


@cache
def int8_kernel() -> Product | None:
    """Return the int8 kernel if this processor runs it fast and it proves exact here."""
    import torch

    if not (hasattr(torch.cpu, "get_capabilities") and hasattr(torch, "_int_mm")):
        return None
    if not torch.cpu.get_capabilities().get("avx512_vnni"):
        return None

    def multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return torch._int_mm(torch.from_numpy(a), torch.from_numpy(b).T).numpy()

    kernel = Product(multiply, 16384)
    # Extreme values, which saturate any kernel that sums in 16 bits.
    probe = np.random.default_rng(0).choice(np.array([-128, 127], np.int8), (48, kernel.columns))
    probe[0], probe[1] = -128, 127
    wide = probe.astype(np.float64)
    return kernel if np.array_equal(multiply(probe, probe), wide @ wide.T) else None


def _centred(pixels: np.ndarray, start: int, columns: int) -> np.ndarray:
    return (pixels[:, start : start + columns] ^ 0x80).view(np.int8)  # subtracts 128


def _squared_norms(rows: np.ndarray, kernel: Product) -> np.ndarray:
    # Even with its wasted off-diagonal, the kernel beats widening and squaring each byte.
    blocks = np.split(rows, range(_NORM_BLOCK, len(rows), _NORM_BLOCK))
    return np.concatenate([kernel.multiply(block, block).diagonal() for block in blocks])


def _squared_distances(a: np.ndarray, b: np.ndarray, kernel: Product) -> np.ndarray:
    a, b = (np.asarray(side).reshape(len(side), -1) for side in (a, b))
    products = np.zeros((len(a), len(b)))
    norms_a, norms_b = np.zeros(len(a)), np.zeros(len(b))
    for start in range(0, a.shape[1], kernel.columns):
        part_a, part_b = _centred(a, start, kernel.columns), _centred(b, start, kernel.columns)
        products += kernel.multiply(part_a, part_b)
        norms_a += _squared_norms(part_a, kernel)
        norms_b += _squared_norms(part_b, kernel)
    return norms_a[:, None] + norms_b - 2 * products


def pixel_cost(a: Rows, b: Rows, kernel: Product | None = None) -> np.ndarray:
    """Return the (n, m) root mean square differences of uint8 images, scaled to [0, 1]."""
    if a.dtype != np.uint8 or b.dtype != np.uint8:
        raise InputError(f"Images must be uint8 arrays, not {a.dtype} and {b.dtype}.")
    if a.shape[1:] != b.shape[1:] or len(a.shape) < 2 or 0 in a.shape + b.shape:
        raise InputError(
            f"The sets have shapes {a.shape} and {b.shape}. Give at least one image in each, "
            "all of one size."
        )
    check_size(len(a), len(b))
    values = math.prod(a.shape[1:])
    large = len(a) * len(b) * values > _WORTH_IMPORTING_TORCH
    if kernel is None and (large or "torch" in sys.modules):
        kernel = int8_kernel()
    squares, block = np.empty((len(a), len(b))), max(1, _BLOCK_BYTES // values)
    for rows in progress(batches(len(a), block), "Pixel distances"):
        part = a[rows]
        for columns in batches(len(b), block):
            squares[rows, columns] = _squared_distances(part, b[columns], kernel or FLOAT32)
    return np.sqrt(squares / values) / 255
