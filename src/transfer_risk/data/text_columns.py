"""A long column of text in Arrow's memory, which needs no Python string for each cell.

pyarrow takes a tenth of a second to load, so it is imported where it is used.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from transfer_risk.data.cells import GAPS

_USUAL_GAPS = [*GAPS, *map(str.upper, GAPS), "NaN", "None"]


class TextColumn(Sequence[str]):
    """It reads as a list of strings does. `array` is Arrow's."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: Any) -> Any:
        cells = self.array[rows]
        return cells.to_pylist() if isinstance(rows, slice) else cells.as_py()

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    def tolist(self) -> list[str]:
        return self.array.to_numpy(zero_copy_only=False).tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        is_numeric = dtype is not None and np.dtype(dtype).kind == "f"
        numbers = plain_numbers(self.array) if is_numeric else None
        return np.array(self.tolist() if numbers is None else numbers, dtype or object)

    def mapped(self, change: Callable[[Sequence[str]], list[str]]) -> "TextColumn":
        """Return the column after a change to its distinct cells."""
        import pyarrow

        coded = self.array.dictionary_encode()
        changed = pyarrow.array(change(coded.dictionary.to_pylist()), self.array.type)
        return TextColumn(changed.take(coded.indices))


def joined_cells(parts: Sequence[Any]) -> Any:
    """Return the cells of one column's parts, one part after another."""
    if not any(isinstance(part, TextColumn) for part in parts):
        return [cell for part in parts for cell in part]
    import pyarrow

    arrays = [
        part.array if isinstance(part, TextColumn) else pyarrow.array(part, pyarrow.large_string())
        for part in parts
    ]
    return TextColumn(pyarrow.concat_arrays(arrays))


def plain_numbers(texts: Any) -> np.ndarray | None:
    """Return Arrow's strings as numbers, or None unless each is a plain number or a gap."""
    import pyarrow
    from pyarrow import compute

    def parsed(cells: Any) -> Any:
        try:
            return compute.cast(cells, pyarrow.float64())
        except pyarrow.ArrowInvalid:
            return None

    texts = pyarrow.array(texts) if not isinstance(texts, pyarrow.Array) else texts
    # A failure is slow, so the first cells show whether to look for gaps first.
    numbers = None if parsed(texts[:1000]) is None else parsed(texts)
    if numbers is None:
        is_gap = compute.is_in(texts, pyarrow.array(_USUAL_GAPS, texts.type))
        numbers = parsed(compute.if_else(is_gap, None, texts))
    if numbers is None or compute.any(compute.invert(compute.is_finite(numbers))).as_py():
        return None
    return numbers.to_numpy(zero_copy_only=False)
