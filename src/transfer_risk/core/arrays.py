"""Check arrays once, where they enter the library."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.core.errors import InputError

EXTREME = 50  # in the unit of `distances_from_bulk`, which is about a deviation
TINY = 1e-12  # keeps a division or a logarithm finite
_FAR = 10
_LEAST_ROWS = 10
_MOST_RAW_COLUMNS = 256
_CACHED_CELLS = 100_000


class Rows(Protocol):
    """An array, or something too large to be one that is read a few rows at a time."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray | slice, /) -> np.ndarray: ...


class Subset:
    """Chosen rows of other rows, which are read only when they are asked for."""

    def __init__(self, whole: Rows, rows: np.ndarray) -> None:
        self._whole, self._rows = whole, rows
        self.shape, self.dtype = (len(rows), *whole.shape[1:]), whole.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return self._whole[self._rows[rows]]


def as_numpy(values: Any) -> np.ndarray:
    """Return an array from NumPy, pandas, SciPy or torch, without a copy where possible."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().to_dense()
        values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    elif hasattr(values, "toarray"):
        values = values.toarray()
    elif np.ma.is_masked(values):
        values = values.astype(np.float64).filled(np.nan)
    return np.asarray(values)


def as_feature_rows(values: Any, name: str) -> np.ndarray:
    """Return checked float32 features, shaped (n, d). A memory-mapped array stays on disk."""
    try:
        rows = as_numpy(values)
    except ValueError as error:
        raise InputError(f"The features of {name} must be rows of one length: {error}") from None
    if rows.ndim != 2 or 0 in rows.shape:
        raise InputError(f"The features of {name} have shape {rows.shape}. Give (n, d).")
    if rows.dtype.kind not in "fiub":
        rows = as_finite(rows, f"The feature array of {name}")
    ends = as_finite([rows.min(), rows.max()], f"The feature array of {name}")
    if np.abs(ends).max() > 1e15:  # their squares would overflow in training
        raise InputError(f"The features of {name} exceed 1e15. Scale them down.")
    return np.ascontiguousarray(rows, np.float32)


def as_finite(values: ArrayLike, name: str) -> np.ndarray:
    """Return a float64 array that has at least one value, and no NaN or infinite one."""
    try:
        array = as_numpy(values)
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


def distances_from_bulk(values: np.ndarray) -> np.ndarray:
    """Return how far each value lies from most others, in a unit that no outlier affects.

    Each distinct value counts once, so a common code such as -999 is far too.
    """
    distinct = np.unique(values).astype(np.float64)
    centre = np.median(distinct)
    spread = np.quantile(np.abs(distinct - centre), 0.75, method="lower")
    return np.abs(values - centre) / (spread or 1.0)


def robust_moments(values: np.ndarray) -> tuple[float, float]:
    """Return the mean and the deviation, with far values drawn in and extreme ones left out."""
    distances = distances_from_bulk(values)
    near = values[distances <= _FAR]
    kept = values[distances <= EXTREME].clip(near.min(), near.max()).astype(np.float64)
    return float(kept.mean()), float(kept.std())


def column_units(rows: np.ndarray) -> np.ndarray | None:
    """Return each column's deviation if they seem to be in different units, as no embedding is."""
    if rows.shape[1] > _MOST_RAW_COLUMNS:
        return None
    deviations = rows.std(0, dtype=np.float64)
    varying = deviations[deviations > 0]
    if not len(varying) or varying.max() < 10 * np.quantile(varying, 0.5, method="lower"):
        return None
    return np.where(deviations > 0, deviations, varying.max()).astype(np.float32)


def without_extremes(rows: np.ndarray) -> np.ndarray:
    """Draw the extreme cells of raw columns in, since one would set its whole column's scale."""
    if rows.shape[1] > _MOST_RAW_COLUMNS or len(rows) < _LEAST_ROWS:
        return rows
    some = rows[:: 1 + len(rows) // 2000]
    low, high = np.full((2, rows.shape[1]), [[-np.inf], [np.inf]], rows.dtype)
    for column, (least, most) in enumerate(zip(rows.min(0), rows.max(0), strict=True)):
        values = np.r_[some[:, column], least, most]
        distances = distances_from_bulk(values)
        if distances.max() > EXTREME:
            near = values[distances <= EXTREME]
            low[column], high[column] = near.min(), near.max()
    return rows.clip(low, high) if np.isfinite(low).any() else rows


def spaced(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def batches(count: int, size: int = 2048) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def cached_batches(rows: Rows) -> list[slice]:
    """Return batches that stay in the processor's cache, however wide the rows are."""
    return batches(len(rows), max(64, _CACHED_CELLS // rows.shape[1]))


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(TINY))


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    return (labels[:, None] == np.arange(classes)).astype(np.float32)
