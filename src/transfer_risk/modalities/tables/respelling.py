"""Compare a table with a copy that a spreadsheet has saved, in its own spelling and precision."""

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.modality import as_points
from transfer_risk.modalities.tables.columns import Column, Date, Number, restore
from transfer_risk.modalities.tables.spelling import Cells
from transfer_risk.modalities.tables.values import cells_of, values_of

_MINUTES = 24 * 60  # Excel saves a time without its seconds
_PRECISION = 1e-5  # and a number with as few as six digits
_SMALLEST = 1e-12
_GAP = 1e12


def _in_tolerances(column: Number, values: np.ndarray) -> np.ndarray:
    if isinstance(column, Date):
        return np.nan_to_num(values * _MINUTES, nan=_GAP)
    return np.nan_to_num(np.arcsinh(values / _SMALLEST) / _PRECISION, nan=_GAP)


def _respelt(column: Number, cells: Cells, known: np.ndarray) -> np.ndarray:
    """Read the cells in the spelling under which more of them are among the `known` values."""

    def fit(values: np.ndarray) -> tuple[int, int]:
        return np.isin(np.floor(values), np.floor(known)).sum(), np.isfinite(values).sum()

    usual = column.read(cells, column.spelling)
    if fit(usual)[0] < len(usual):
        usual = max(usual, column.read(cells, not column.spelling), key=fit)
    return cells.spread(usual)


def _pair(column: Column, cells: Cells, examples: Dataset) -> tuple[np.ndarray, np.ndarray]:
    known = values_of(column, examples)
    if not isinstance(column, Number):
        return as_points(cells.names().tolist(), known.tolist())
    values = _respelt(column, cells, known)
    return _in_tolerances(column, values)[:, None], _in_tolerances(column, known)[:, None]


def table_points(listed: Dataset, examples: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return both tables' inputs, in units of what a spreadsheet may round away."""
    pairs = []
    for column in restore(examples.columns):
        cells = cells_of(listed, column.title)
        if cells is None:
            raise InputError(f"The label file has lost its column {column.title!r}. Put it back.")
        pairs.append(_pair(column, cells, examples))
    ours, theirs = zip(*pairs, strict=True)
    return np.hstack(ours), np.hstack(theirs)
