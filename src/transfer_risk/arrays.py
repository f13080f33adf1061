"""Check arrays once, where they enter the library."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.errors import InputError


class Rows(Protocol):
    """An array, or something too large to be one that is read a few rows at a time."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray | slice, /) -> np.ndarray: ...


def as_finite(values: ArrayLike, name: str) -> np.ndarray:
    """Return a float64 array that has at least one value, and no NaN or infinite one."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise ValueError("it is complex")
        array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None
    if array.size == 0:
        raise InputError(f"{name} is empty. Give at least one value.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinite values. Remove or replace them.")
    return array


def as_points(values: ArrayLike, name: str) -> np.ndarray:
    """Return a sample as rows, shaped (n, d). A flat array is n points on a line."""
    array = np.atleast_1d(as_finite(values, name))
    return array.reshape(len(array), -1)
